"""The background from a cube map: Greene, Environment Mapping and Other Applications of World Projections (1986)."""

from pathtracer.compute.types import Direction3, LightingRef, Spectrum, i32, ti, vec3
from pathtracer.images.cube_map import FACES

_FACES = FACES.tolist()


@ti.func
def skybox_at(lighting: LightingRef, direction: Direction3) -> Spectrum:
    face = 0
    local = vec3(0)
    side = lighting.contents.skybox_side
    for index in ti.static(range(6)):
        candidate = ti.Matrix(ti.static(_FACES[index])) @ direction
        if candidate.z > local.z:
            face, local = index, candidate
    place = (local.xy / local.z + 1) * (0.5 * side) + 0.5
    cell = ti.floor(place, i32)
    radiance = Spectrum(0)
    for corner in range(4):
        step = ti.Vector([corner & 1, corner >> 1])
        weight = ti.select(step, place - cell, 1 - (place - cell))
        texel = cell + step
        index = (face * (side + 2) + texel.y) * (side + 2) + texel.x
        radiance += weight.x * weight.y * lighting.vec3s[lighting.contents.skybox + 3 * index]
    return radiance
