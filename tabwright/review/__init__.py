"""The review page: its server, and what a person sees and decides there."""
