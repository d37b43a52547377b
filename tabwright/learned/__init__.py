"""Extractors that are learned from records and need no model: layout rules, known values and a tagger."""
