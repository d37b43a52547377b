"""A person's decisions: how they are stored, applied and found again after a rerun."""
