"""The review page: its server, and the static files that the browser runs."""
