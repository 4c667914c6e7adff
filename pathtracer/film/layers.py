"""The names of the extra layers, and their channels in an EXR file."""

# Each is filtered like the image, and together they add up to it.
LIGHT_LAYERS = ("emission", "direct_diffuse", "direct_specular", "indirect_diffuse", "indirect_specular")
