"""The review page: its server, and what corrections teach."""
