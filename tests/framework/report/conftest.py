from synthetic_results import write_tables  # noqa: F401
