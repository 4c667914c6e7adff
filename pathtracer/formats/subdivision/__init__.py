"""Subdivision surfaces, by the rules of OpenSubdiv and with the terms of UsdGeomMesh."""
