"""The mistakes that the rasterizer can make on purpose, so that a frame can be compared with them.

They are numbers in one record, so one kernel makes them all. Only kernels with `passes.faulty` read it.
"""

from collections import namedtuple
from typing import Any

import numpy as np

from pathtracer.bsdf import fresnel
from pathtracer.bsdf.types import MODEL_CODES, Response
from pathtracer.compute.types import AnglesRef, MaterialRef, Ref, ResponseRef, SceneRef, ti, vec3
from pathtracer.compute.vectors import PI, largest
from pathtracer.scene.materials import CookTorrance

# Each with its right value.
RIGHT = {
    "roughness_exponent": 1,
    "least_roughness": 0,
    "diffuse_gain": 1,
    "specular_gain": 1,
    "metal_diffuse": 0,  # the share of the diffuse lobe that a metal keeps
    "diffuse_fresnel": 1,  # the share of the Fresnel term that is taken from the diffuse lobe
    "mixed_fresnel": 0,  # 1: that term includes the metal's
    "grazing": 1,  # the share of Schlick's rise toward the horizon
    "view_fresnel": 0,  # 1: it takes the angle of the view to the normal, not to the half vector
    "f0_gain": 1,  # of dielectrics
    "full_fresnel": 0,  # 1: dielectrics reflect everything; 2: metals too
    "metal_f0": 1,  # 0: metals have the dielectric's
    "short_normals": 0,  # 1: as they are interpolated
    "scale_exponent": 0,  # their length is multiplied by this power of the object's scale
    "plain_normals": 0,  # 1: the triangle's own normal has no say, as in most engines
    "ignores_handedness": 0,
    "falloff_exponent": 0,  # the light of near lamps is multiplied by this power of their distance
    "falloff_offset": 0,  # this is added to the square of that distance
    "cone_exponent": 0,  # the light of a spot is multiplied by this power of its ramp
    "cone_smoothstep": 0,  # 1: that ramp is smoothstep
}
FAULTS = np.dtype([(name, "f4") for name in RIGHT])


_RIGHT: Any = namedtuple("_RIGHT", RIGHT)(**RIGHT)


@ti.func
def _base(faults: Ref, material: MaterialRef, angles: AnglesRef) -> Response:
    """glTF's, without its layers."""
    color, metallic = material.base_color, material.metallic
    rise = (
        fresnel.schlick_weight(ti.select(faults.view_fresnel != 0, angles.view, angles.half)) * faults.grazing
    )
    f0 = ti.min(fresnel.normal_reflectance(material.ior) * material.specular_color, 1) * material.specular
    f0 = ti.min(f0 * faults.f0_gain, 1)
    dielectric = f0 + (material.specular - f0) * rise
    metal = f0 + (color - f0) * faults.metal_f0
    metal += (1 - metal) * rise
    mixed = dielectric + (metal - dielectric) * metallic
    taken = ti.select(faults.mixed_fresnel != 0, mixed, vec3(largest(dielectric))) * faults.diffuse_fresnel
    reflection = ti.select(faults.full_fresnel == 1, 1 + (metal - 1) * metallic, mixed)
    return Response(
        diffuse=(1 - metallic * (1 - faults.metal_diffuse)) * (1 - taken) * color * (1 / PI),
        reflection=ti.select(faults.full_fresnel == 2, 1.0, reflection),
    )


@ti.func
def alter(scene: SceneRef, material: MaterialRef, angles: AnglesRef, response: ResponseRef) -> None:
    if ti.static(CookTorrance in scene.features.bsdf.models):
        if material.model == MODEL_CODES["cook-torrance"]:
            wrong, right = _base(scene.faults, material, angles), _base(_RIGHT, material, angles)
            response.diffuse += (wrong.diffuse - right.diffuse) * (1 - material.transmission)
            response.reflection += wrong.reflection - right.reflection
    response.diffuse *= scene.faults.diffuse_gain
    response.reflection *= scene.faults.specular_gain
