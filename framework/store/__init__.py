"""The results directory, whose SQLite database records every sweep and cell."""
