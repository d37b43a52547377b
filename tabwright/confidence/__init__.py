"""How likely each cell is to be right."""
