"""Word, PowerPoint and Excel files, and the older and open formats that are turned into them."""
