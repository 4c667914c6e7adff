"""`pathtracer selftest`: checks and times a device, in a child process."""
