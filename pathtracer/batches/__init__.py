"""Renders many frames of one scene. The package is not called `batch`, since `pathtracer.batch` is a function."""
