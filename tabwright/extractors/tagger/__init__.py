"""A small encoder that marks values in prose."""
