"""Turns samples into the image that users get, and saves, reads and merges such images."""
