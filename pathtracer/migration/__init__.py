"""Recognises what releases 0.1 and 0.2 stored, whose hashes have version 1. Nothing here runs for a newer file."""
