"""`Renderer`, and the way from its options to an image. `pathtracer.render` is a function, hence this name."""
