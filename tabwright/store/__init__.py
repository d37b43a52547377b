"""The DuckDB file and its exports."""
