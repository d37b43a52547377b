"""Labelled examples, metrics and reports."""
