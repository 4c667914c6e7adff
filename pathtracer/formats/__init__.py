"""Reads scenes and images from files, and writes them. Nothing here needs Taichi."""
