"""PDF files: what each page shows, from its text layer, its drawing, its annotations and its pictures."""
