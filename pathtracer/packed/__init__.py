"""A scene packed into flat arrays, and what kernels read from them."""
