"""Maps a graph of shading nodes, from a MaterialX document or a UsdShade network, to a material and its textures."""
