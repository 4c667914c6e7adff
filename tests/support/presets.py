"""Rounds a scene's `Features` up to one of a few presets, so that tests share their compiled kernels.

A kernel with more features than its scene needs gives the same picture, which `test_presets.py` checks. A test that
is about the lean kernel of a scene has the mark `exact_kernels`.
"""

from dataclasses import replace

import pathtracer as pt
from pathtracer.packed import pack, pack_bvh
from pathtracer.scene.materials import MODELS
from pathtracer.scene.mesh import ExactSphere

_DIFFUSE = {"punctual_lights"}
_COMMON = _DIFFUSE | {"glossy", "ggx", "transmissive", "unlit", "textured", "tangents", "alpha_tested"}
_EVERYTHING = _COMMON | {
    "beckmann", "albedo_tables", "energy_preserving", "extended", "sheen", "iridescent", "coated_emitters", "bumped",
}  # fmt: skip
# What few scenes have.
_RARE = _DIFFUSE | {
    "glossy", "ggx", "textured", "alpha_tested", "albedo_tables", "depth_limited", "layered", "mixed",
    "additive_emitters", "projectors",
}  # fmt: skip
USUAL_MODELS = tuple(model for model in MODELS.values() if model not in (pt.CoatedConductor, pt.Mix))
_PRESETS = [
    ((pt.Lambert,), _DIFFUSE),
    ((pt.Lambert, pt.CookTorrance, pt.Conductor, pt.Glass, pt.Unlit), _COMMON),
    (USUAL_MODELS, _EVERYTHING),
    ((pt.Lambert, pt.Conductor, pt.Plastic, pt.CoatedConductor, pt.Mix), _RARE),
]


def widened(features, for_raster, has_spheres):
    needed = {name for name in _EVERYTHING | _RARE if getattr(features, name)}
    for models, flags in _PRESETS[has_spheres:]:
        if needed <= flags and set(features.models) <= set(models):
            mipmapped = for_raster and "textured" in flags
            return replace(features, models=models, mipmapped=mipmapped, **dict.fromkeys(flags, True))
    return features


def install(monkeypatch):
    features_of, upload = pack._features, pack_bvh.Traceable.upload

    def of_scene(scene, used, objects, for_raster):
        has_spheres = not for_raster and any(isinstance(item.mesh, ExactSphere) for item in scene.objects)
        return widened(features_of(scene, used, objects, for_raster), for_raster, has_spheres)

    def with_spheres(packed):
        features, *arrays = upload(packed)
        return replace(features, spheres=features.spheres or features.unlit), *arrays

    monkeypatch.setattr(pack, "_features", of_scene)
    monkeypatch.setattr(pack_bvh.Traceable, "upload", with_spheres)
