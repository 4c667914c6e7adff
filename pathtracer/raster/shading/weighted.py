"""McGuire and Bavoil, Weighted Blended Order-Independent Transparency (2013), with the weight of their equation 7.

The layers are summed, so their order does not matter. The sums are kept in a veil's `absorption` and `since`.
"""

from pathtracer.compute.records import store
from pathtracer.compute.types import FragmentRef, ShadeContextRef, i32, ti, vec3, vec4
from pathtracer.raster.shading.blending import Veil, passed_by, showing


@ti.func
def blend(context: ShadeContextRef, index: i32, id: i32, fragment: FragmentRef) -> vec4:
    added = vec4(0)
    if not context.job.is_veiled:
        added = showing(context, id, fragment, vec3(1), 1)
    elif context.job.is_last:
        veil = context.veils[index]
        added = showing(context, id, fragment, veil.through, veil.open)
        added.xyz += veil.absorption * ((1 - veil.through.sum() / 3) / ti.max(veil.since, 1e-20))
    else:
        veil = context.veils[index]
        passing = passed_by(fragment)
        z = ti.min(fragment.distance, 1e4)
        weight = ti.math.clamp(10 / (1e-5 + (z / 5) ** 2 + (z / 200) ** 6), 1e-2, 3e3)
        color = veil.absorption + weight * fragment.coverage * fragment.radiance
        alpha = veil.since + weight * (1 - passing.sum() / 3)
        store(
            context.veil_floats,
            index,
            Veil(veil.through * passing, veil.open * (1 - fragment.coverage), color, alpha),
        )
    return added
