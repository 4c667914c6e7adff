"""Many frames of one scene. `pathtracer.batch` is a function, hence this name."""
