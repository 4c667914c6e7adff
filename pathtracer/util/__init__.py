"""What any part may need: the folders of data and caches, safe writing, the rules for reading, and timing."""
