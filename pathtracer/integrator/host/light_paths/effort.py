"""Predicts what each technique would gain and cost, and chooses among them.

Grittmann et al., Efficiency-Aware Multiple Importance Sampling for Bidirectional Rendering Algorithms (2022). The
paths that it judges by are made by merging the source's sample with the survey's receivers, taken to be diffuse. A
technique that made such a path would add its *value* over that technique's score to a pixel.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from pathtracer.film.sums import BLOCK_DEPTH
from pathtracer.integrator.host.light_paths.source import SAMPLE_PATHS, LightPathSource
from pathtracer.integrator.host.light_paths.survey import SURVEY_PATHS, tree_of
from pathtracer.options.path import Options

_NEIGHBOURS = 8
# A set has at least so many paths, and those of all replicates together have at most so many.
_LEAST_PATHS, _MOST_IN_SETS = 2**15, 2**21
_TIMES_IN_SETS = 64  # Where things move, the replicates' sets have about so many times among them.
_LEAST_PIXELS_ACROSS, _SPACINGS = 256, 2
# Merging has this fraction of its true score, so that it takes only the light which the others find far more rarely.
RELUCTANCE = 1 / 128
_THINNING = 15
_RESAMPLING = 2  # A connection that was chosen among several is worth so many plain ones.
# A pixel has about so many samples, and a sample so many ordinary paths.
_USUAL_SAMPLES, _USUAL_PATHS = 256, 2
_DIRECT_VARIANCE = 0.02  # Direct light leaves about this relative variance, whatever the techniques.
# These costs are in rays, as a survey's is. Keeping scores makes each path from the camera dearer.
_SCORING, _CONNECTION, _LIGHT_PATH, _LIGHT_VERTEX, _PHOTON = 1.25, 7, 4, 4, 5
_LEAST_GAIN, _LEAST_GAIN_OF_MERGING = 2, 1.25
_RARELY = 1 / 4  # A light is rare if about this fraction of the pixels find it.
_FIREFLY = 32  # A firefly is so many times as bright as its pixel's usual path.
_MOST_VALUE = 1024  # A path that would add more than so many times its pixel's light counts as adding that.
# Missing light matters if it is over _IN_MEAN of the image or of the mean pixel.
# It also matters if it is over _IN_PLACES of the light in the fraction _PLACES of the pixels.
_IN_MEAN, _IN_PLACES, _PLACES = 0.02, 0.25, 0.005


class Effort(NamedTuple):
    """A set has so many light `paths`, and a sample makes so many `connections`. The default is path tracing."""

    paths: int = 0
    connections: int = 0
    splats: bool = False
    merges: bool = False
    thinning: float = 0  # This is as in TECHNIQUES.


def set_depth(options: Options) -> int:
    """Counts the samples of a replicate that share a set. Fewer do in a large image, which bounds the memory."""
    room = _MOST_IN_SETS / options.max_replicates / math.prod(options.size)
    return 2 ** int(np.clip(math.log2(room), 0, math.log2(BLOCK_DEPTH)))


class Forecast:
    """`camera` is the CAMERA record of the real image, or None if vertices cannot be splatted to it."""

    def __init__(self, source: LightPathSource, options: Options, camera: np.ndarray | None) -> None:
        self._survey, self._pixels, self.depth = source.survey, math.prod(options.size), set_depth(options)
        self._most_paths = 2 ** int(math.log2(_MOST_IN_SETS / options.max_replicates))
        self.slices = 2 ** int(math.log2(max(_TIMES_IN_SETS / options.max_replicates, 1))) * source.moves
        self.vertices_of_path = max(len(source.sample), 1) / SAMPLE_PATHS
        self.connecting = _RESAMPLING / self.vertices_of_path
        receivers = source.survey.receivers
        self._in_medium = np.abs(receivers.normals).sum(axis=1) == 0
        self._gather(source)
        self.can_splat, self._cross_sections = camera is not None, np.zeros(len(receivers.depths))
        if camera is not None:
            offsets = receivers.positions - camera["position"]
            depths = np.linalg.norm(offsets, axis=1) if camera["fisheye"] else offsets @ camera["axes"][2]
            depths = np.where(camera["orthographic"], 1, depths)
            self._cross_sections += (depths * float(camera["pixel_size"])) ** 2 * (receivers.depths == 0)
        pixel = source.survey.view_size / max(*options.size, _LEAST_PIXELS_ACROSS)
        self._least_radius = max(pixel, 1e-6 * float(np.abs(receivers.positions).max()), 1e-12)
        found = np.maximum(_without_fireflies(source.survey.values, indirect := self._of_pixels(1)), indirect)
        floor = np.median(found[found > 0]) / 2 if (found > 0).any() else 1
        self._levels = np.hypot(found, floor)[receivers.pixels]

    def _gather(self, source: LightPathSource) -> None:
        """Finds each receiver's nearest vertices, the light that each gives it, and what the scores need of them."""
        receivers, traced = source.survey.receivers, source.sample
        traced = traced[traced["splat"]["vertex"]["direct"] == 0]
        near = np.zeros((len(receivers.depths), _NEIGHBOURS), traced.dtype)
        self._radii = np.ones(len(near))
        for kind in False, True:
            alike = traced[traced["splat"]["vertex"]["normal"].any(axis=1) != kind]
            if len(alike) > _NEIGHBOURS and (rows := self._in_medium == kind).any():
                tree = tree_of(alike["splat"]["vertex"]["position"])
                distances, nearest = tree.query(receivers.positions[rows], _NEIGHBOURS + 1)
                near[rows], self._radii[rows] = alike[nearest[:, :-1]], np.maximum(distances[:, -1], 1e-12)
        vertices, in_medium, radii = near["splat"]["vertex"], self._in_medium[:, None], self._radii[:, None]
        heights = np.einsum(
            "nkj,nj->nk", vertices["position"] - receivers.positions[:, None], receivers.normals
        )
        is_alike = np.einsum("nkj,nj->nk", vertices["normal"], receivers.normals) > 0.5
        counts = (in_medium | is_alike & (np.abs(heights) < 0.3 * radii)) & (
            vertices["bounces"] + receivers.depths[:, None] < source.max_bounces
        )
        self._coefficients = np.where(in_medium, vertices["cosine"], 1).astype(float)
        self._widths = np.where(in_medium, 4 * np.pi, np.pi) * self._coefficients
        self._values = np.abs(vertices["flux"]).mean(axis=2) * counts * receivers.weights[:, None]
        self._values = self._values * self._coefficients * SAMPLE_PATHS
        extents = np.where(in_medium, 4 / 3 * radii, 1) * np.pi * radii**2
        self._light = self._values / np.maximum(SAMPLE_PATHS * extents * self._widths, 1e-300)
        self._tracing = vertices["others"].astype(float)
        self._edges = vertices["edge"] * receivers.connects[:, None]
        self._is_caustic = near["is_caustic"] != 0

    def _of_pixels(self, fractions: np.ndarray | float) -> np.ndarray:
        """Returns the indirect light of each pixel of the survey, if each vertex counts by its fraction."""
        light = (self._light * fractions).sum(axis=1)
        return np.bincount(self._survey.receivers.pixels, light, len(self._survey.values)) / SURVEY_PATHS

    def radii(self, paths: int) -> np.ndarray:
        """Returns the first radii of merging, on surfaces and in media, by where the receivers get most light."""
        radii = []
        for dimensions, rows in (2, ~self._in_medium), (3, self._in_medium):
            order = np.argsort(self._radii[rows])
            sums = np.cumsum(self._light[rows].sum(axis=1)[order])
            typical = self._radii[rows][order][np.searchsorted(sums, sums[-1] / 2)] if sums.any() else 0
            radii.append(
                typical * (SAMPLE_PATHS * max(self.slices, 1) / paths / _NEIGHBOURS) ** (1 / dimensions)
            )
        return np.maximum(_SPACINGS * np.array(radii), self._least_radius)

    def merging(self, paths: int, radii: np.ndarray) -> np.ndarray:
        """Returns the true factors of merging's score."""
        return paths / max(self.slices, 1) * np.pi * radii**2 * [1, 4 / 3 * radii[1]]

    def usual_score(self, effort: Effort) -> float:
        """Returns about the best score that a receiver has for a stored vertex."""
        _, _, splatting, merging = self._scores(effort)
        return float(np.quantile(np.maximum(splatting, merging), 0.75))

    def _scores(self, effort: Effort) -> np.ndarray:
        """Returns those of path tracing, connecting, splatting and merging, for each vertex of each receiver."""
        connecting = self.connecting * effort.connections / _USUAL_PATHS * self._edges
        splatting = effort.splats * effort.paths / self.depth / _USUAL_PATHS * self._cross_sections[:, None]
        merging = np.zeros(2)
        if effort.merges:
            merging = RELUCTANCE * self.merging(effort.paths, self.radii(effort.paths))
        merging = merging[self._in_medium.astype(int)][:, None] * (splatting == 0)
        splatting = splatting / np.maximum(self._coefficients, 1e-30)
        return np.array(
            [self._tracing, *(factor * self._widths for factor in (connecting, splatting, merging))]
        )

    def _time_to_error(self, effort: Effort) -> float:
        scores = self._scores(effort)
        weights = scores**2 / np.maximum(np.square(scores).sum(axis=0), 1e-300)
        scores[3] /= RELUCTANCE * self.depth * _USUAL_PATHS  # The paths that share a set share its noise.
        inverses = (weights**2 / np.maximum(scores, 1e-100)).sum(axis=0)
        # Light that is never found is a bias, which counts as much as noise of its size does in a usual render.
        is_lost = ~weights.any(axis=0)
        values = np.where(
            is_lost,
            _USUAL_SAMPLES * (self._light * is_lost).sum(axis=1, keepdims=True),
            self._values * inverses,
        )
        levels = self._levels[:, None]
        moments = self._light / levels * np.minimum(values / levels, _MOST_VALUE)
        variance = _DIRECT_VARIANCE + moments.sum() / self._survey.values.size
        vertices = min(self.vertices_of_path, 1.5) if effort.thinning else self.vertices_of_path
        of_light_path = _LIGHT_PATH + (_LIGHT_VERTEX + _PHOTON * effort.merges) * vertices
        cost = _USUAL_PATHS * self._survey.cost * (_SCORING if effort.paths else 1)
        cost += _CONNECTION * effort.connections + of_light_path * effort.paths / self.depth / self._pixels
        return float(variance * cost)

    def best(self, merges: bool) -> Effort:
        wanted = np.log2(self._pixels * self.depth) + np.arange(-4, 5)
        counts = np.unique((2 ** np.rint(wanted)).clip(min(_LEAST_PATHS, self._most_paths), self._most_paths))
        efforts = [
            Effort(int(paths), connections, self.can_splat, merges)
            for paths, connections in itertools.product(counts, (0, 1, 2, 4))
        ]
        # Merging finds a caustic at any vertex of a camera's path. Where it finds most light, few paths need go on.
        if merges and self.merged_share(efforts[-1]) > 0.5:
            efforts = [effort._replace(thinning=_THINNING) for effort in efforts if not effort.connections]
        return min(efforts, key=self._time_to_error)

    def choice(self, spp: int) -> Effort:
        """Returns the best effort. Light paths, and then merging, must find missing light or repay their cost well."""
        chosen = Effort()
        for merges, gain in (False, _LEAST_GAIN), (True, _LEAST_GAIN_OF_MERGING):
            effort = self.best(merges)
            repays = self._time_to_error(chosen) > gain * self._time_to_error(effort)
            if repays or any(self.missing(chosen, spp)):
                chosen = effort
        return chosen

    def merged_share(self, effort: Effort) -> float:
        scores = self._scores(effort)
        merged = self._of_pixels(scores[3] ** 2 / np.maximum(np.square(scores).sum(axis=0), 1e-300))
        return self._shares(merged, self._of_pixels(self._rarity(Effort(), _USUAL_SAMPLES)))[0]

    def pixels_merged(self, effort: Effort) -> float:
        """Returns about how many pixels lie within the first radius of merging, on a surface that faces the camera."""
        seen = self._cross_sections[self._cross_sections > 0]
        pixel = np.median(seen) if len(seen) else self._survey.view_size**2 / self._pixels
        radius = self.radii(effort.paths)[int(self._in_medium.mean() > 0.5)]
        return float(min(np.pi * radius**2 / max(pixel, 1e-30), self._pixels))

    def _rarity(self, effort: Effort, spp: int) -> np.ndarray:
        """Returns the probability that a pixel lacks each vertex's light, with all that is about as rare or rarer."""
        scores = np.linalg.norm(self._scores(effort), axis=0)
        hits = scores * self._light / np.maximum(self._values, 1e-300)
        is_as_rare = scores[:, None] <= 4 * scores[:, :, None]
        return np.exp(-spp / _RARELY * (hits[:, None] * is_as_rare).sum(axis=2)) * self._is_caustic

    def _shares(self, light: np.ndarray, unfound: np.ndarray) -> tuple[float, np.ndarray]:
        """Returns the share of some light in the image and in each pixel, where the survey missed what is `unfound`."""
        values = self._survey.values
        found = values.mean(axis=1)
        whole = light.sum() / max(unfound.sum() + _without_fireflies(values, unfound).sum(), 1e-30)
        return min(float(whole), 1), light / np.maximum(
            unfound + np.maximum(found, np.median(found) / 2), 1e-30
        )

    def missing(self, effort: Effort, spp: int) -> tuple[float, float]:
        """Returns the fraction of the image's light that is missing, and the mean of each pixel's fraction.

        Both are 0 if it does not matter.
        """
        whole, fractions = self._shares(
            *(self._of_pixels(self._rarity(each, spp)) for each in (effort, Effort()))
        )
        matters = max(whole, fractions.mean()) > _IN_MEAN or (fractions > _IN_PLACES).mean() > _PLACES
        return (whole, float(fractions.mean())) if matters else (0, 0)


def _without_fireflies(values: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Averages each pixel's paths, without the few that did find the missing light and so would count it twice."""
    usual = np.median(values, axis=1) + missing
    is_firefly = (values > _FIREFLY * usual[:, None]) & (missing[:, None] > usual[:, None] / _FIREFLY)
    return np.where(is_firefly, 0, values).mean(axis=1)
