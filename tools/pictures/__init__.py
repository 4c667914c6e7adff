"""Makes the manual's pictures: `python -m tools.pictures [NAME ...]`."""
