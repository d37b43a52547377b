"""Files and copies that are made from a database."""
