"""Models that a provider or a server runs."""
