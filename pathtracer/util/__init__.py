"""What any part may need: folders, safe writing, the rules for reading, child processes, memory and timing."""
