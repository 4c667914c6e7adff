"""The kernel code of the material models, a file each. `KERNEL_CODE` pairs each with its class in `scene.materials`.

A model says how much of each shared lobe it has, and `scattering` evaluates and samples those. Its functions are:

- `lobe_weights`, how often to sample each lobe, and `response`, what each lobe is multiplied by;
- `set_widths`, if the widths of its microfacet lobe are not `microfacet.widths`;
- `glass_reflectance`, if it has a glass lobe: how often that reflects, at a facet with a given cosine;
- `sample` and `lobe`, if it has a lobe of its own in place of the microfacet one;
- `sample_coat`, `coat_lobe` and `coat_alpha`, if it has a coat other than glTF's;
- `sample_base` and `base_lobe`, if the microfacet lobe is its coat's, and what lies below takes the coat's place;
- `layer_lobes`, `sample_layers` and `coat_widths`, if it has a coat and a sheen of its own, in the places of glTF's;
- `derive`, if some parameters follow from others, and `measure`, if it finds albedos at each point. Both set fields of
  the material, and so run in scalar steps;
- `facet_albedos`, if it has `measure`: what turns its mean response into the albedos of reflection and transmission;
- `color`, if its layer of albedo is not `base_color`;
- `radiance`, if it shows that and scatters nothing;
- `needed_tables`, which runs on the host, if it reads tables of albedos.
"""

from typing import Any

from pathtracer.bsdf.models import (
    coated_conductor,
    conductor,
    cook_torrance,
    diffuse_transmission,
    disney,
    disney_thin,
    glass,
    lambert,
    open_pbr,
    phong,
    plastic,
    unlit,
)
from pathtracer.bsdf.models.custom import custom_model
from pathtracer.bsdf.types import model_code
from pathtracer.compute.types import Constant, FeaturesRef, MaterialRef, Spectrum, i32, ti
from pathtracer.scene import materials

KERNEL_CODE: dict[type, Any] = {
    materials.Lambert: lambert,
    materials.CookTorrance: cook_torrance,
    materials.Disney: disney,
    materials.DisneyThin: disney_thin,
    materials.Conductor: conductor,
    materials.CoatedConductor: coated_conductor,
    materials.Glass: glass,
    materials.Plastic: plastic,
    materials.DiffuseTransmission: diffuse_transmission,
    materials.Phong: phong,
    materials.BlinnPhong: phong,
    materials.Unlit: unlit,
    materials.OpenPBR: open_pbr,
    materials.Mix: None,  # `packed.material` chooses one of its parts at each hit.
}


def models_with(features: Any, function: str) -> list[tuple[int, Any]]:
    """Returns the code and the module of each of the scene's models that has a function of that name."""
    custom = features.bsdf.custom_models
    modules = {
        model_code(kind, custom): custom_model(kind, custom.index(kind))
        if kind in custom
        else KERNEL_CODE[kind]
        for kind in features.bsdf.models
    }
    return [(code, module) for code, module in modules.items() if hasattr(module, function)]


@ti.func
def has(features: FeaturesRef, material: MaterialRef, function: Constant) -> i32:
    """Tells whether the material's model has a function of that name."""
    found = False
    for code, _ in ti.static(models_with(features, function)):
        found = found or material.model == code
    return found


@ti.func
def unlit_radiance(features: FeaturesRef, material: MaterialRef) -> Spectrum:
    """Returns the radiance that an unlit surface shows whatever the light, or 0 for any other."""
    radiance = Spectrum(0)
    for code, model in ti.static(models_with(features, "radiance")):
        if material.model == code:
            radiance = model.radiance(material)
    return radiance


@ti.func
def derive(features: FeaturesRef, material: MaterialRef) -> None:
    """Sets the parameters that follow from others. It runs once, after the textures are applied."""
    for code, model in ti.static(models_with(features, "derive")):
        if material.model == code:
            model.derive(material)


@ti.func
def color_of(features: FeaturesRef, material: MaterialRef) -> Spectrum:
    """Returns the colour that the layer of albedo and a denoiser's guide show."""
    color = material.base_color
    for code, model in ti.static(models_with(features, "color")):
        if material.model == code:
            color = model.color(material)
    return color
