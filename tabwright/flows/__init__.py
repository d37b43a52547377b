"""Runs over a collection. Prefect lives only here."""
