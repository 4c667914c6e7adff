"""The relative index at the surface of a solid, so that glass within glass refracts by the right amount."""

from pathtracer.bsdf.scattering import set_eta
from pathtracer.compute.types import Lane, WaveRef, ti
from pathtracer.geometry.ray import NONE
from pathtracer.integrator.core.interior import Interior, interior_at, level_left, surroundings
from pathtracer.integrator.core.state import Boundary
from pathtracer.integrator.glass.dispersion import disperse


@ti.func
def interior_at_vertex(wave: WaveRef, lane: Lane) -> Interior:
    """Textures and dispersion at the vertex decide the solid behind it. One with `relative_ior` is not tracked."""
    here, material = wave.interactions[lane], wave.materials[lane]
    interior = interior_at(wave, wave.scene.objects[here.coords.object].interior)
    if ti.static(wave.features.bsdf.transmissive):
        interior.material = ti.select(here.solid and not material.relative_ior, here.material_address, 0)
        interior.ior, interior.absorption = material.ior, material.absorption
    return interior


@ti.func
def meet_boundary(wave: WaveRef, lane: Lane) -> None:
    """A surface that lies within a solid which was entered later does not refract the path that leaves by it."""
    path, here, material = wave.paths[lane], wave.interactions[lane], wave.materials[lane]
    if ti.static(wave.features.bsdf.dispersive):
        disperse(wave, lane)
    inside, left = here.vertex.surface.inside, NONE
    if inside:
        left = level_left(wave.interiors, lane, interior_at_vertex(wave, lane), True)
    outside = surroundings(wave, wave.interiors, lane, left, 0)
    eta, absorption = material.ior / outside.ior, material.absorption
    if material.relative_ior:
        eta, absorption = ti.select(inside, 1 / material.ior, material.ior), path.absorption
    elif inside:
        eta, absorption = ti.select(outside.level > left, 1.0, outside.ior / material.ior), outside.absorption
    here.boundary = Boundary(absorption, path.solids)
    set_eta(here.vertex.surface, eta)
