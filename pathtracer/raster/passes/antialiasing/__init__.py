"""Passes over whole frames, which are premultiplied RGBA of shape (height, width, 4)."""
