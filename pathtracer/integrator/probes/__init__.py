"""Kernels that trace single rays, for layers, mattes and users' queries."""
