"""What outlives a database: schema templates, error patterns and labelled examples, found by similarity."""
