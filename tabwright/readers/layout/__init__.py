"""From words and rules on a page to text in reading order, with its tables."""
