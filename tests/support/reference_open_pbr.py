"""OpenPBR in float64, from its specification and the choices in docs/materials.md, on the terms of `reference_bsdfs`.

Albedos are integrals over directions, and the film is one over the spectrum, so neither is found as kernels find it.
"""

import numpy as np

from tests.support.reference_bsdfs import (
    direction,
    dot,
    fresnel,
    gauss_legendre,
    mix,
    refraction,
    schlick,
    specular,
    unit,
)
from tests.support.reference_layers import MATCHING, XYZ_TO_RGB

_DOWN = np.array([1, 1, -1])
_COSINES, _WEIGHTS = gauss_legendre(120)
_UPPER = direction(_COSINES[:, None], (np.arange(240) + 0.5) * np.pi / 120).reshape(-1, 3)
_PROJECTED = np.repeat(_COSINES * _WEIGHTS, 240) * np.pi / 120


def _spectrum():
    """Wave numbers per micrometre, and the colour that each adds. An even spectrum is white.

    Belcour and Barla's Fourier transforms are those of Gaussians with twice the variances that they list.
    """
    waves = np.linspace(0.9e6, 3.1e6, 120)
    xyz = np.zeros((len(waves), 3))
    for axis, height, centre, variance in MATCHING:
        xyz[:, axis] += height * np.exp(-((waves - centre) ** 2) / (4 * variance))
    rgb = xyz @ XYZ_TO_RGB.T
    return waves * 1e-6, rgb / rgb.sum(axis=0)


def film(cosine, above, index, below, micrometres):
    """The reflectance of one film, from its complex amplitudes. `below` may differ by channel."""
    waves, colors = _spectrum()
    sine = np.sqrt(1 - np.square(cosine))[..., None]
    n = [above, index, np.broadcast_to(below, (*np.shape(cosine)[:-1], 3))[..., None]]
    cosines = [np.sqrt(1 - (sine / each) ** 2 + 0j) for each in n]
    turn = np.exp(4j * np.pi * index * cosines[1] * micrometres * waves)
    total = 0
    for y in (
        [a * c for a, c in zip(n, cosines, strict=True)],
        [a / c for a, c in zip(n, cosines, strict=True)],
    ):
        top, bottom = (y[0] - y[1]) / (y[0] + y[1]), (y[1] - y[2]) / (y[1] + y[2])
        total += np.abs((top + bottom * turn) / (1 + top * bottom * turn)) ** 2 / 2
    return (total * colors.T).sum(axis=-1).clip(0, 1)


def _smoothly(function, cosine):
    """Interpolates a costly function of a cosine."""
    nodes = np.linspace(1e-3, 1, 400) ** 2
    return np.stack([np.interp(cosine[..., 0], nodes, row) for row in function(nodes[:, None]).T], axis=-1)


def _fujii(sigma, v, w):
    s = dot(v, w) - v[..., 2:] * w[..., 2:]
    t = np.where(s > 0, np.maximum(v[..., 2:], w[..., 2:]), 1)
    return (1 + sigma * s / t) / (np.pi + (np.pi / 2 - 2 / 3) * sigma)


def eon(color, sigma, v, w):
    color = np.asarray(color)
    if sigma == 0:
        return color / np.pi
    nodes, weights = gauss_legendre(16)
    albedos = np.array([_PROJECTED @ _fujii(sigma, direction(node), _UPPER)[:, 0] for node in nodes])
    lost = 1 - np.polynomial.Chebyshev.fit(np.arccos(nodes), albedos, 8)
    mean = 2 * (nodes * weights) @ albedos
    multiple = color**2 * mean / (1 - color * (1 - mean))
    pair = lost(np.arccos(v[..., 2:])) * lost(np.arccos(w[..., 2:]))
    return color * _fujii(sigma, v, w) + multiple * pair / (np.pi * (1 - mean))


def fuzz_albedo(x, y):
    s = np.polyval([1.58491, 0.0206607, 0], y) / np.polyval([1, 1.32227, 0.0379424], y)
    m = np.polyval([-0.95943, 0, 1.7932, -1.14885, -0.193854, 0], y) / (0.046391 + y)
    o = np.polyval([0.119681, -0.0207818, 0.000654023, 0], y) / np.polyval([1, -1.92021, 1.26264], y)
    return np.exp(-(((x - m) / s) ** 2) / 2) / (s * np.sqrt(2 * np.pi)) + o


def _fuzz_lobe(y, v, w):
    """A linearly transformed cosine, over the light's cosine."""
    x, azimuth = v[2], np.arctan2(v[1], v[0])
    a = (2.58126 * x + 0.813703 * y) * y / (1 + 0.310327 * x * x + 2.60994 * x * y)
    b = np.sqrt(1 - x) * (y - 1) * y**3 / (0.0000254053 + 1.71228 * x - 1.71506 * x * y + 1.34174 * y * y)
    turn = [[np.cos(azimuth), np.sin(azimuth), 0], [-np.sin(azimuth), np.cos(azimuth), 0], [0, 0, 1]]
    inverse = np.array([[a, 0, b], [0, a, 0], [0, 0, 1]]) @ turn
    mapped = w @ inverse.T
    return unit(mapped)[..., 2:] / np.pi * np.linalg.det(inverse) / dot(mapped, mapped) ** 1.5 / w[..., 2:]


def _alphas(roughness, anisotropy):
    along = roughness**2 * np.sqrt(2 / (1 + (1 - anisotropy) ** 2))
    return along, (1 - anisotropy) * along


def _modulated(ratio, weight):
    epsilon = np.sign(ratio - 1) * np.sqrt(weight * ((1 - ratio) / (1 + ratio)) ** 2)
    return (1 + epsilon) / (1 - epsilon)


def _bent(cosine, index):
    return np.sqrt(np.maximum(1 - (1 - np.square(cosine)) / index**2, 0))


class Reference:
    """One material for one view. Indices are above 1, and the base and the coat are rough."""

    def __init__(self, material, v, inside=False):
        self.m = m = material
        self.v, self.thin = v, m.geometry_thin_walled
        self.within = inside and m.transmission_weight > 0 and not self.thin
        roughened = min(1, m.specular_roughness**4 + 2 * m.coat_roughness**4) ** 0.25
        self.alphas = _alphas(
            mix(m.specular_roughness, roughened, m.coat_weight), m.specular_roughness_anisotropy
        )
        self.ior = _modulated(m.specular_ior, m.specular_weight)
        ratio = m.specular_ior / m.coat_ior
        self.ratio = _modulated(mix(m.specular_ior, max(ratio, 1 / ratio), m.coat_weight), m.specular_weight)
        self.above = mix(1, m.coat_ior, m.coat_weight)
        self.outer = max(_bent(v[2], 1 / self.ior), np.sqrt(self.alphas[0])) if self.within else v[2]
        self.fuzz = m.fuzz_weight * fuzz_albedo(self.outer, m.fuzz_roughness)
        self.coat = fresnel(self.outer, m.coat_ior) if self.within else _PROJECTED @ self._coat(_UPPER)

    def _coat(self, w):
        alphas = _alphas(self.m.coat_roughness, self.m.coat_roughness_anisotropy)
        lobe = specular("ggx", "correlated", self.v, w, *alphas) * np.ones((len(w), 1))
        return fresnel(dot(self.v, unit(self.v + w)), self.m.coat_ior) * lobe

    def _filmed(self, bare, below, cosine):
        m = self.m
        if m.thin_film_weight == 0:
            return bare(cosine) * np.ones(3)
        filmed = _smoothly(
            lambda c: film(c, self.above, m.thin_film_ior, below(c), m.thin_film_thickness), cosine
        )
        return mix(bare(cosine), filmed, m.thin_film_weight)

    def _dielectric(self, cosine):
        outer = _bent(cosine, 1 / self.ior) if self.within else cosine
        return np.where(
            outer > 0, self._filmed(lambda c: fresnel(c, self.ratio), lambda c: self.ior, outer), 1
        )

    def _metal(self, cosine):
        m = self.m
        f0, edge = m.base_weight * np.array(m.base_color), 1 / 7

        def f82(c):
            shape = c * (1 - c) ** 6 / (edge * (1 - edge) ** 6)
            return schlick(f0, c) - shape * (1 - np.array(m.specular_color)) * schlick(f0, edge)

        def index(c):
            amplitude = np.sqrt(f82(c)).clip(0, 0.9999)
            return self.above * (1 + amplitude) / (1 - amplitude)

        return np.minimum(m.specular_weight * self._filmed(f82, index, cosine), 1)

    def _facets(self, w):
        """For the upper directions `w`: the facet's cosine and the reflected lobe, and those of the transmitted one."""
        v, cosine = self.v, dot(self.v, unit(self.v + w))
        reflected = specular("ggx", "correlated", v, w, *self.alphas)
        if self.thin:
            return cosine, reflected, cosine, specular("ggx", "separable", v, w, *self.alphas)
        n_o, n_i = (self.ior, 1) if self.within else (1, self.ior)
        other, passed = refraction("ggx", n_o, n_i, np.broadcast_to(v, w.shape), w * _DOWN, *self.alphas)
        return cosine, reflected, other.clip(1e-9, 1), passed * (n_i / n_o) ** 2

    def _glass(self, cosine, color):
        """Reflectance and transmittance, with the reflections within a thin wall summed one by one."""
        face = self._dielectric(cosine)
        if self.thin:
            kept = np.asarray(color) ** (1 / _bent(cosine, self.ior))
            ladder = sum((face * kept) ** (2 * trips) for trips in range(60))
            return face + (1 - face) ** 2 * face * kept**2 * ladder, (1 - face) ** 2 * kept * ladder
        passed = (1 - face) * ((1 - self.fuzz) * (1 - self.m.coat_weight * self.coat) if self.within else 1)
        return 1 - passed, passed * color

    def _darkening(self):
        m, (nodes, weights) = self.m, gauss_legendre(32)
        f0, color = fresnel(1, self.ratio), m.base_weight * np.array(m.base_color)
        rough = 1 - (1 - 2 * (nodes * weights) @ fresnel(nodes, m.coat_ior)) / m.coat_ior**2
        roughness = mix(mix(1, m.specular_roughness, f0), m.specular_roughness, m.base_metalness)
        k = mix(fresnel(self.v[2], m.coat_ior), rough, roughness)
        opaque = f0 + (1 - f0) * mix(color, m.subsurface_color, m.subsurface_weight)
        metal = np.minimum(m.specular_weight * color, 1)
        albedo = mix(mix(opaque, 1, m.transmission_weight), metal, m.base_metalness)
        return mix(1, (1 - k) / (1 - albedo * k), m.coat_weight * m.coat_darkening)

    def _below(self, w):
        """The BRDF and the BTDF of the opaque dielectric's bulk."""
        m = self.m
        diffuse = m.base_weight * eon(m.base_color, m.base_diffuse_roughness, self.v, w)
        color, g = np.array(m.subsurface_color), m.subsurface_scatter_anisotropy
        reflected, passed = (color / np.pi, 0) if m.transmission_weight else (0, 1 / np.pi)
        if self.thin:
            sheet = color * eon(1, m.base_diffuse_roughness, self.v, w)
            reflected, passed = sheet * (1 - g) / 2, sheet * (1 + g) / 2
        return mix(diffuse, reflected, m.subsurface_weight), m.subsurface_weight * passed

    def __call__(self, incoming):
        m, w = self.m, np.abs(incoming[:, 2:]) * [0, 0, 1] + incoming * [1, 1, 0]
        cosine, reflected, other, passed = self._facets(_UPPER)
        white, gloss = _PROJECTED @ reflected, _PROJECTED @ (self._dielectric(cosine) * reflected)
        clear = _PROJECTED @ (self._glass(cosine, 1)[0] * reflected + self._glass(other, 1)[1] * passed)

        cosine, reflected, other, passed = self._facets(w)
        color = m.transmission_color if self.thin or m.transmission_depth == 0 else 1
        glass = (1 - m.base_metalness) * m.transmission_weight / clear
        opaque = (1 - m.base_metalness) * (1 - m.transmission_weight)
        metal = self._metal(cosine)
        front = m.base_metalness * metal * (1 + metal * (1 - white) / white) * reflected
        back = glass * self._glass(other, color)[1] * passed
        diffuse, translucent = self._below(w)

        def crossing(c):
            return np.array(m.coat_color) ** (0.5 / _bent(c, m.coat_ior))

        once = mix(1, (1 - self.coat) * crossing(self.outer), m.coat_weight)
        twice = mix(1, (1 - self.coat) * crossing(self.outer) * crossing(w[:, 2:]), m.coat_weight)
        if self.within:
            front += glass * self._glass(cosine, color)[0] * reflected + opaque * diffuse
            back *= self.ior**2 * once / (1 - m.coat_weight * self.coat)
            return np.where(incoming[:, 2:] > 0, front, back)
        face = glass * self._glass(cosine, color)[0] + opaque * self._dielectric(cosine)
        front += face * np.minimum(m.specular_color, 1) * reflected + opaque * (1 - gloss) * diffuse
        front = m.coat_weight * self._coat(w) + twice * self._darkening() * front
        front = (
            self.fuzz * np.array(m.fuzz_color) * _fuzz_lobe(m.fuzz_roughness, self.v, w)
            + (1 - self.fuzz) * front
        )
        back *= twice if self.thin else once / self.ior**2
        back += twice * self._darkening() * opaque * (1 - gloss) * translucent
        return np.where(incoming[:, 2:] > 0, front, (1 - self.fuzz) * back)


def subsurface_ball(color, paths, anisotropy, count=40_000):
    """Returns the albedo of a ball of radius 1 that light enters diffusely, by a random walk in each channel.

    The medium has the specification's coefficients for that colour and those mean free paths.
    """
    random, g, albedos = np.random.default_rng(0), anisotropy, []

    def turned(axes, cosines):
        aside = np.cross(axes, random.normal(size=axes.shape))
        aside *= (np.sqrt(np.maximum(1 - cosines**2, 0)) / np.linalg.norm(aside, axis=1))[:, None]
        return axes * cosines[:, None] + aside

    for part, path in zip(color, paths, strict=True):
        s = 4.09712 + 4.20863 * part - np.sqrt(9.59217 + 41.6808 * part + 17.7126 * part**2)
        places = np.tile([0.0, 0, 1], (count, 1))
        directions, weight, total = turned(-places, np.sqrt(random.random(count))), 1.0, 0.0
        while len(places) and weight > 1e-5:
            places = places + directions * random.exponential(path, (len(places), 1))
            stays = (places**2).sum(axis=1) < 1
            total += weight * np.count_nonzero(~stays)
            weight *= (1 - s * s) / (1 - g * s * s)
            places, u = places[stays], random.uniform(-1, 1, np.count_nonzero(stays))
            cosines = (1 + g * g - ((1 - g * g) / (1 + g * u)) ** 2) / (2 * g) if g else u
            directions = turned(directions[stays], cosines)
        albedos.append(total / count)
    return np.array(albedos)
