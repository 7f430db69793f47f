"""Speed and agreement against the peer tools. Not part of the installed package."""
