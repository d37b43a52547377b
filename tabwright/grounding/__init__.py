"""The record of one document, and the finding, typing and checking of its values."""
