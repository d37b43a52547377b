"""The Prefect flow that fans a run out, and its server. Prefect lives only here."""
