"""Reads OpenVDB files. That library has no wheel, and tinyvdb, which has, leaves out tiles."""
