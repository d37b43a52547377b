"""Runs over a collection: plan one, read its documents, audit and commit them."""
