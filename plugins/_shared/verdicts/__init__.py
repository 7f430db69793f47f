"""The verdicts of an audit directory. Both the audit and the review use them."""
