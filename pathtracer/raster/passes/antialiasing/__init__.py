"""Anti-aliasing of finished frames, which are premultiplied RGBA of shape (height, width, 4)."""
