"""Reads USD. The modules that import `pxr` run in a child process, and hand plain `records` to the others."""
