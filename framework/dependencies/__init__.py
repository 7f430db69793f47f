"""The dependencies of a result: traced while it is computed, and compared before it is reused."""
