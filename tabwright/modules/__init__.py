"""The DSPy programs. They know neither the store nor Prefect."""
