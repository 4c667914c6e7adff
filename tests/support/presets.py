"""Rounds a scene's `Features` up to one of a few presets, so that tests share their compiled kernels.

A kernel with more features than its scene needs gives the same picture, which `test_presets.py` checks. A test that
is about the lean kernel of a scene has the mark `exact_kernels`.
"""

from dataclasses import replace

import pathtracer as pt
from pathtracer.integrator.host.interiors import SceneInteriors
from pathtracer.packed import pack, pack_bvh
from pathtracer.packed.feature_groups import flags_of
from pathtracer.packed.features import Features, LightFeatures
from pathtracer.scene.materials import MODELS
from pathtracer.scene.mesh import ExactSphere

_COMMON = {"glossy", "ggx", "transmissive", "unlit", "textured", "tangents", "alpha_tested"}
_EVERYTHING = _COMMON | {
    "beckmann", "albedo_tables", "energy_preserving", "extended", "sheen", "iridescent", "coated_emitters", "bumped",
    "panes", "dispersive", "tiled",
}  # fmt: skip
# What few scenes have.
_RARE = {
    "glossy", "ggx", "textured", "alpha_tested", "albedo_tables", "depth_limited", "layered", "mixed",
    "additive_emitters",
}  # fmt: skip
USUAL_MODELS = tuple(
    model
    for model in MODELS.values()
    if model not in (pt.CoatedConductor, pt.Mix, pt.DiffuseTransmission, pt.DisneyThin, pt.OpenPBR)
)
_PRESETS = [
    ((pt.Lambert,), set()),
    ((pt.Lambert, pt.CookTorrance, pt.Conductor, pt.Glass, pt.Unlit), _COMMON),
    (USUAL_MODELS, _EVERYTHING),
    ((pt.Lambert, pt.Conductor, pt.Plastic, pt.CoatedConductor, pt.Mix), _RARE),
]


_GLASS = [
    (
        (pt.Lambert, pt.CookTorrance, pt.Conductor, pt.Glass),
        {"glossy", "ggx", "transmissive", "extended", "alpha_tested", "panes", "dispersive"},
    )
]


_MEDIA = [
    (
        (pt.Lambert, pt.CookTorrance, pt.Disney, pt.Glass, pt.Mix, pt.DiffuseTransmission, pt.DisneyThin),
        {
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


def _with(group, flags, **others):
    return replace(group, **dict.fromkeys(flags & vars(group).keys(), True), **others)


def widened(bsdf, surface, for_raster, has_spheres, first=()):
    needed = flags_of(Features(bsdf, surface)) & (_EVERYTHING | _RARE | {"translucent"})
    for models, flags in *first, *_PRESETS[has_spheres:]:
        if needed <= flags and set(bsdf.models) <= set(models):
            mipmapped = for_raster and "textured" in flags
            return _with(bsdf, flags, models=models), _with(surface, flags, mipmapped=mipmapped)
    return bsdf, surface


def install(monkeypatch, photons=False, media=False):
    """Modules with the marks `photons` and `media` have presets of their own."""
    features_of, of_bvh = pack._features, pack_bvh.Traceable.features.fget
    of_lights, pack_media = LightFeatures.of, SceneInteriors.__init__

    def of_scene(scene, used, objects, for_raster):
        has_spheres = not for_raster and any(isinstance(item.mesh, ExactSphere) for item in scene.objects)
        return widened(
            *features_of(scene, used, objects, for_raster),
            for_raster,
            has_spheres,
            _GLASS * photons + _MEDIA * media,
        )

    def with_spheres(packed):
        bvh = of_bvh(packed)
        spheres = bvh.spheres or packed.surfaces.bsdf_features.unlit or photons or media
        return replace(bvh, spheres=spheres)

    def with_all_media(self, *given):
        pack_media(self, *given)
        if self.features.present:
            self.features = _with(self.features, vars(self.features).keys())

    monkeypatch.setattr(pack, "_features", of_scene)
    monkeypatch.setattr(pack_bvh.Traceable, "features", property(with_spheres))
    monkeypatch.setattr(
        LightFeatures, "of", lambda *given, **named: replace(of_lights(*given, **named), punctual=True)
    )
    if media:
        monkeypatch.setattr(SceneInteriors, "__init__", with_all_media)
