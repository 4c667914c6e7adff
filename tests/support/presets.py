"""Rounds a scene's `Features` up to one of a few presets, so that tests share their compiled kernels.

A kernel with more features than its scene needs gives the same picture, which `test_presets.py` checks. A test that
is about the lean kernel of a scene has the mark `exact_kernels`.
"""

from dataclasses import replace

import pathtracer as pt
from pathtracer.integrator.host.scene_media import SceneMedia
from pathtracer.packed import pack, pack_bvh
from pathtracer.rendering.tracer import Tracer
from pathtracer.scene.materials import MODELS
from pathtracer.scene.mesh import ExactSphere

_DIFFUSE = {"punctual_lights"}
_COMMON = _DIFFUSE | {"glossy", "ggx", "transmissive", "unlit", "textured", "tangents", "alpha_tested"}
_EVERYTHING = _COMMON | {
    "beckmann", "albedo_tables", "energy_preserving", "extended", "sheen", "iridescent", "coated_emitters", "bumped",
    "panes", "dispersive", "tiled",
}  # fmt: skip
# What few scenes have.
_RARE = _DIFFUSE | {
    "glossy", "ggx", "textured", "alpha_tested", "albedo_tables", "depth_limited", "layered", "mixed",
    "additive_emitters", "projectors",
}  # fmt: skip
USUAL_MODELS = tuple(
    model
    for model in MODELS.values()
    if model not in (pt.CoatedConductor, pt.Mix, pt.DiffuseTransmission, pt.DisneyThin)
)
_PRESETS = [
    ((pt.Lambert,), _DIFFUSE),
    ((pt.Lambert, pt.CookTorrance, pt.Conductor, pt.Glass, pt.Unlit), _COMMON),
    (USUAL_MODELS, _EVERYTHING),
    ((pt.Lambert, pt.Conductor, pt.Plastic, pt.CoatedConductor, pt.Mix), _RARE),
]


_GLASS = [
    (
        (pt.Lambert, pt.CookTorrance, pt.Conductor, pt.Glass),
        _DIFFUSE | {"glossy", "ggx", "transmissive", "extended", "alpha_tested", "panes", "dispersive"},
    )
]


_MEDIA = [
    (
        (pt.Lambert, pt.CookTorrance, pt.Disney, pt.Glass, pt.Mix, pt.DiffuseTransmission, pt.DisneyThin),
        _DIFFUSE
        | {
            "glossy",
            "ggx",
            "transmissive",
            "extended",
            "translucent",
            "textured",
            "alpha_tested",
            "panes",
            "mixed",
        },
    )
]


_STAGED = [
    (
        (pt.Lambert, pt.CookTorrance, pt.Glass),
        _DIFFUSE
        | {
            "glossy",
            "ggx",
            "transmissive",
            "textured",
            "alpha_tested",
            "panes",
            "flagged",
            "additive_emitters",
        },
    )
]


def widened(features, for_raster, has_spheres, first=()):
    needed = {name for name in _EVERYTHING | _RARE | {"translucent"} if getattr(features, name)}
    for models, flags in *first, *_PRESETS[has_spheres:]:
        if needed <= flags and set(features.models) <= set(models):
            mipmapped = for_raster and "textured" in flags
            return replace(features, models=models, mipmapped=mipmapped, **dict.fromkeys(flags, True))
    return features


def install(monkeypatch, photons=False, media=False, staged=False):
    """Photons take two more kernels. Only tests with the mark `photons` trace any.

    They, `media` and `staged` have presets.
    """
    features_of, upload, pack_media = pack._features, pack_bvh.Traceable.upload, SceneMedia.__init__

    def of_scene(scene, used, objects, for_raster):
        has_spheres = not for_raster and any(isinstance(item.mesh, ExactSphere) for item in scene.objects)
        return widened(
            features_of(scene, used, objects, for_raster),
            for_raster,
            has_spheres,
            _GLASS * photons + _MEDIA * media + _STAGED * (staged and not for_raster),
        )

    def with_spheres(packed):
        features, *arrays = upload(packed)
        if staged and features.moving:
            features = replace(features, deforming=True)
        return replace(features, spheres=features.spheres or features.unlit or photons or media), *arrays

    def with_all_media(self, scene, surfaces):
        pack_media(self, scene, surfaces)
        self.features = dict.fromkeys(self.features, True)

    monkeypatch.setattr(pack, "_features", of_scene)
    monkeypatch.setattr(pack_bvh.Traceable, "upload", with_spheres)
    if media:
        monkeypatch.setattr(SceneMedia, "__init__", with_all_media)
    elif not photons:
        monkeypatch.setattr(Tracer, "_may_miss_light", lambda *_: False)
