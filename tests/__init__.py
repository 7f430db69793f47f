"""A regular package, so that `tests.support` is not shadowed by the `tests` that wittgenstein installs."""
