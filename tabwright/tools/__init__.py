"""What the extractor and its agent can do with a document besides reading it through."""
