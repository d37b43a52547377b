"""Run what a model wrote, in a process that can reach nothing but the data it is given."""
