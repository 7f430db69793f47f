"""Merging of one store's sweeps into another."""
