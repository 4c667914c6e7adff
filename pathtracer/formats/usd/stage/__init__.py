"""Holds what runs in the child process, and alone imports `pxr`. `service` has the functions that the parent calls."""
