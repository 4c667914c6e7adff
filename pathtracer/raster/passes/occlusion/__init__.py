"""Ambient occlusion from what the screen shows. Each method's `openness` has the same arguments."""
