"""Reads Autodesk FBX files through ufbx."""
