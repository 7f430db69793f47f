"""The built-in sections. Each is omitted from a report to which it does not apply."""
