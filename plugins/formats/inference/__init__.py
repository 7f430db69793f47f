"""The inference of types and roles, which converts the raw table of any format to a Dataset."""
