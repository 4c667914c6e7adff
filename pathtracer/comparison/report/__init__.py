"""Presents a comparison as text, and as one HTML page that holds its own images, style and script."""
