"""McGuire and Bavoil, Weighted Blended Order-Independent Transparency (2013), with the weight of their equation 7.

The layers are summed, so their order does not matter. Nothing absorbs here, so the sums of weighted colour and alpha
are kept in the `absorption` and the `distance` of IN_FRONT.
"""

from pathtracer.compute.records import store
from pathtracer.compute.types import FragmentRef, ShadeContextRef, Spectrum, i32, ti, vec4
from pathtracer.raster.shading.blending import InFront, contribution, transmittance_of


@ti.func
def blend(context: ShadeContextRef, index: i32, id: i32, fragment: FragmentRef) -> vec4:
    added = vec4(0)
    if not context.job.blends:
        added = contribution(context, id, fragment, Spectrum(1), 1)
    elif context.job.is_last:
        front = context.in_front[index]
        added = contribution(context, id, fragment, front.transmittance, front.uncovered)
        added.xyz += front.absorption * ((1 - front.transmittance.sum() / 3) / ti.max(front.distance, 1e-20))
    else:
        front = context.in_front[index]
        passing = transmittance_of(fragment)
        z = ti.min(fragment.distance, 1e4)
        weight = ti.math.clamp(10 / (1e-5 + (z / 5) ** 2 + (z / 200) ** 6), 1e-2, 3e3)
        color = front.absorption + weight * fragment.coverage * fragment.radiance
        alpha = front.distance + weight * (1 - passing.sum() / 3)
        store(
            context.in_front_floats,
            index,
            InFront(front.transmittance * passing, front.uncovered * (1 - fragment.coverage), color, alpha),
        )
    return added
