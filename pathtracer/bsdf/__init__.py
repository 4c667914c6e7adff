"""Scattering at one point, shared by every renderer.

Directions are unit vectors in the shading frame, and both point away from the surface: `outgoing` to the
viewer, with z > 0, and `incoming` to the light. Values include the cosine of `incoming`. Densities are
per solid angle.

A model is a module in `scene.materials`. It says how much of each shared lobe it has, and `scattering` evaluates and
samples those. Its functions are:

- `lobe_weights`, the chance of sampling each lobe, and `response`, what each lobe is multiplied by;
- `set_widths`, if the widths of its microfacet lobe are not `microfacet.widths`;
- `reflected_share`, if it has a glass lobe: how often that reflects, at a facet with a given cosine;
- `sample` and `lobe`, if its reflection is a lobe of its own and not the microfacet one;
- `sample_coat`, `coat_lobe` and `coat_alpha`, if it has a coat other than glTF's;
- `sample_base` and `base_lobe`, if the microfacet lobe is its coat's, and what lies below takes the coat's chance;
- `radiance`, if it shows that and scatters nothing.
"""
