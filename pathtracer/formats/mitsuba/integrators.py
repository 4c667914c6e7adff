"""Reads what a file's integrator means for its picture. It does not choose our integrator."""

from typing import NamedTuple

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.foreign.properties import Properties

_WITHOUT_MEDIA = (
    "path", "direct", "prb", "prb_basic", "prb_projective", "direct_projective", "ppm", "sppm", "vpl",
)  # fmt: skip
_VOLUME_PATHS = ("volpath", "volpathmis", "prbvolpath")
_LIGHT_TRANSPORT = (
    *_WITHOUT_MEDIA, *_VOLUME_PATHS, "ptracer", "volpath_simple", "bdpt", "pssmlt", "mlt", "erpt", "photonmapper",
)  # fmt: skip
_ONLY_NOISE = ("rr_depth", "block_size", "samples_per_pass", "timeout", "aovs")


class Integrator(NamedTuple):
    """Holds the integrator's effects on the picture. The defaults are for a file that names none.

    With `null_transmission`, a path's depth is limited and its passes through a `thindielectric` do not count.
    """

    type: str = ""
    max_bounces: int | None = None
    has_media: bool = True
    null_transmission: bool = False
    hides_sky: bool = False
    hides_lamps: bool = False


def read_integrator(integrator: Properties | None) -> Integrator:
    if integrator is None:
        return Integrator()
    kind, is_old = integrator.type, integrator.is_old
    with integrator.reading():
        integrator.skip(*_ONLY_NOISE, "shading_samples", "emitter_samples", "bsdf_samples")
        if nested := integrator.nested("integrator"):
            if kind not in ("adaptive", "irrcache"):
                omissions.add(f"what the integrator '{kind}' adds to the image is left out; see --aov")
            return read_integrator(nested[0])
        if kind not in _LIGHT_TRANSPORT:
            omissions.add(f"the integrator '{kind}' is not supported, and the scene is path-traced")
        depth = integrator.integer("max_depth", 2 if kind.startswith("direct") else -1)
        if depth == 0 or depth < -1:
            raise InputError(f"max_depth: should be at least 1, or -1 for no limit; got {depth}")
        hides = integrator.flag("hide_emitters", False)
        if hides and is_old:
            omissions.add("the hideEmitters of Mitsuba 0.6 hides the sky, but the camera sees area lights")
        return Integrator(
            kind,
            max_bounces=None if depth == -1 else depth - 1,
            has_media=kind not in _WITHOUT_MEDIA and (kind != "ptracer" or is_old),
            null_transmission=kind in _VOLUME_PATHS and depth != -1 and not is_old,
            hides_sky=hides,
            hides_lamps=hides and not is_old,
        )
