"""Rules that tie a model's claims to the source and type them."""
