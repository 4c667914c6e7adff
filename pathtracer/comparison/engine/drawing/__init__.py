"""Draws the frame's view many times over, as an engine might."""
