"""The base classes and data types that plugins build on."""
