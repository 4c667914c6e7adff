"""Leads from a scene and options to an image. It is not called `render`, since `pathtracer.render` is a function."""
