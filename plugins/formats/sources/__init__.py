"""Readers and writers of raw tables, one for each kind of source."""
