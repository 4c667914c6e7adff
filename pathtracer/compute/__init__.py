"""How kernels are written and run: Taichi's types, lanes, records, elementary functions, devices and native code."""
