"""Conversion of a command line, or of keywords from Python, to the jobs of a sweep."""
