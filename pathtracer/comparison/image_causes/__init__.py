"""Names the mistakes of a whole image, such as a flip or a gain, that explain a difference."""
