"""From a question in English to the queries that it could mean, for a model too small to write its own."""
