"""Rules for documents that share a template."""
