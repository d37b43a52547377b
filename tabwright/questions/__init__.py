"""The runs that answer questions over tables."""
