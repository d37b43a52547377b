"""What surrounds a model's query: the tables as it sees them, and the checks of what it wrote."""
