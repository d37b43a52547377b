"""Language models, embedded and hosted, behind DSPy."""
