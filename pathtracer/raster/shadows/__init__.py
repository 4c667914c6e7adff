"""Shadow maps and their filters, shadow volumes, and the shadows of panes.

Each filter's `lit_fraction` has the same arguments, and gives 1 where nothing hides the lamp.
"""
