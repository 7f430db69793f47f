"""The stacked model of `robust_stack` and the audit."""
