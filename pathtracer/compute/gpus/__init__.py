"""Protection from a GPU that does not work. Nothing here imports Taichi or starts a device."""
