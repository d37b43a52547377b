"""Evaluation, optimizers and learning: the runs that work on labelled examples."""
