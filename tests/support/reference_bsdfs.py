"""The material models in float64, each as its publication states it. No code is shared with the kernels.

`v` points to the viewer and `w` to the light. Both are (..., 3), in a frame whose +Z is the normal on the
viewer's side and whose +X is the tangent. Values are RGB, without the cosine and without delta lobes.
"""

import numpy as np
from scipy.special import erfc


def bsdf(material, v, w, inside=False):
    v, w = np.broadcast_arrays(np.asarray(v, np.float64), np.asarray(w, np.float64))
    with np.errstate(all="ignore"):  # each formula also runs on the side where it is not used
        reflected, transmitted = _MODELS[material.model](material, v, w, inside)
    return np.where(_cos(w) > 0, reflected, transmitted) * np.ones(3)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def direction(cosine, azimuth=0.0):
    sine = np.sqrt(1 - np.square(cosine))
    return np.stack(np.broadcast_arrays(sine * np.cos(azimuth), sine * np.sin(azimuth), cosine), axis=-1)


def gauss_legendre(count):
    """Nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


_POLAR, _AZIMUTHAL = gauss_legendre(64), gauss_legendre(24)


def hemisphere_rule(cosine, alpha):
    """Directions and solid angles that cover the upper hemisphere, for the view `direction(cosine)`.

    They are laid out by half vector, whose tangent is alpha sinh(s): dense in a lobe of that width.
    """
    azimuth = ((np.arange(4)[:, None] + _AZIMUTHAL[0]) * np.pi / 2).reshape(-1, 1)
    d_azimuth = np.tile(_AZIMUTHAL[1], 4)[:, None] * np.pi / 2
    v = direction(cosine)
    horizon = np.pi / 4 + np.arctan2(v[0] * np.cos(azimuth), v[2]) / 2
    end = np.arcsinh(np.tan(horizon) / alpha)
    polar = np.arctan(alpha * np.sinh(end * _POLAR[0]))
    d_polar = alpha * np.cosh(end * _POLAR[0]) * np.cos(polar) ** 2 * end * _POLAR[1]
    h = np.stack(
        [np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)], axis=-1
    ).reshape(-1, 3)
    return 2 * dot(v, h) * h - v, 4 * (h @ v) * (np.sin(polar) * d_polar * d_azimuth).ravel()


def fresnel(cosine, index):
    """From the amplitude ratios. The index is relative, and complex for a metal."""
    refracted = np.sqrt(1 - (1 - np.square(cosine)) / np.asarray(index, complex) ** 2)
    perpendicular = (cosine - index * refracted) / (cosine + index * refracted)
    parallel = (index * cosine - refracted) / (index * cosine + refracted)
    return (np.abs(perpendicular) ** 2 + np.abs(parallel) ** 2) / 2


def schlick(f0, cosine, f90=1.0):
    return mix(f0, f90, (1 - cosine) ** 5)


def mix(a, b, t):
    return (1 - t) * np.asarray(a) + t * np.asarray(b)


def dot(a, b):
    return (a * b).sum(axis=-1, keepdims=True)


def _cos(w):
    return w[..., 2:]


def _polar(w):
    """tan^2 of the polar angle, and cos^2 and sin^2 of the azimuth."""
    azimuth = np.arctan2(w[..., 1:2], w[..., :1])
    return dot(w[..., :2], w[..., :2]) / _cos(w) ** 2, np.cos(azimuth) ** 2, np.sin(azimuth) ** 2


def _density(distribution, h, ax, ay):
    """Heitz, Understanding the Masking-Shadowing Function in Microfacet-Based BRDFs (2014)."""
    tan2, cos2, sin2 = _polar(h)
    exponent = tan2 * (cos2 / ax**2 + sin2 / ay**2)
    shape = np.exp(-exponent) if distribution == "beckmann" else 1 / (1 + exponent) ** 2
    return shape / (np.pi * ax * ay * _cos(h) ** 4)


def _smith_lambda(distribution, w, ax, ay):
    tan2, cos2, sin2 = _polar(w)
    a = 1 / np.sqrt(tan2 * (cos2 * ax**2 + sin2 * ay**2))
    if distribution == "beckmann":
        return np.exp(-(a**2)) / (2 * a * np.sqrt(np.pi)) - erfc(a) / 2
    return (np.sqrt(1 + 1 / a**2) - 1) / 2


def _masking(distribution, form, v, w, ax, ay):
    if form.startswith("schlick"):
        k = (np.sqrt(ax) + 1) ** 2 / 8 if form == "schlick-direct" else ax / 2
        return _cos(v) / mix(_cos(v), 1, k) * _cos(w) / mix(_cos(w), 1, k)
    of_v, of_w = _smith_lambda(distribution, v, ax, ay), _smith_lambda(distribution, w, ax, ay)
    return 1 / (1 + of_v + of_w) if form == "correlated" else 1 / (1 + of_v) / (1 + of_w)


def specular(distribution, form, v, w, ax, ay):
    """D G / (4 n.v n.w)."""
    if ax == 0:
        return 0.0
    d, g = _density(distribution, unit(v + w), ax, ay), _masking(distribution, form, v, w, ax, ay)
    return d * g / (4 * _cos(v) * _cos(w))


def _widths(material):
    aspect = np.sqrt(1 - 0.9 * getattr(material, "anisotropy", 0))
    return material.roughness**2 / aspect, material.roughness**2 * aspect


def specular_albedo(material, cosine, f0=1.0, f90=1.0):
    """Of one bounce on a Cook-Torrance microsurface with Schlick's Fresnel term."""
    alpha, v = material.roughness**2, direction(cosine)
    w, solid_angle = hemisphere_rule(cosine, alpha)
    with np.errstate(divide="ignore"):
        lobe = specular(material.distribution, material.masking, v, w, alpha, alpha)
    return solid_angle @ (lobe * schlick(f0, dot(v, unit(v + w)), f90) * _cos(w))


def _lambert(material, v, w, inside):
    return np.array(material.base_color) / np.pi, 0.0


def _cook_torrance(material, v, w, inside):
    """glTF 2.0 Appendix B, with the `fresnel_mix` of KHR_materials_specular."""
    color, weight, cosine = np.array(material.base_color), material.specular, np.abs(dot(v, unit(v + w)))
    layer = specular(material.distribution, material.masking, v, w, *_widths(material))
    f0 = np.minimum(((1 - material.ior) / (1 + material.ior)) ** 2 * np.array(material.specular_color), 1)
    metal, dielectric = schlick(color, cosine) * layer, weight * schlick(f0, cosine) * layer
    if material.energy_preserving:
        metal_bounces, dielectric_bounces, base = _kulla_conty(material, weight * f0, _cos(v), _cos(w))
        metal, dielectric = metal + metal_bounces, dielectric + dielectric_bounces + color * base
    else:
        dielectric += (1 - weight * schlick(f0, cosine).max(axis=-1, keepdims=True)) * color / np.pi
    return mix(dielectric, metal, material.metallic), 0.0


def _kulla_conty(material, f0, cos_v, cos_w):
    """The further bounces on the metal and on the dielectric, and the coupled diffuse lobe for white.

    Every distinct cosine costs a quadrature.
    """
    nodes, weights = gauss_legendre(24)
    cosines, places = np.unique(np.abs(np.r_[nodes, cos_v.ravel(), cos_w.ravel()]), return_inverse=True)
    ends = np.array([[1, f0.max()], [1, material.specular]])
    white, coating = np.array([specular_albedo(material, c, *ends) for c in cosines])[places].T

    def average(values):
        return 2 * (weights * nodes) @ values[: len(nodes)]

    def complement(albedo):
        at_v, at_w = albedo[len(nodes) :].reshape(2, *cos_v.shape)
        return (1 - at_v) * (1 - at_w) / (np.pi * (1 - average(albedo)))

    def tint(f0, f90):
        mean = average(schlick(f0, nodes[:, None], f90))
        return mean**2 * average(white) / (1 - mean * (1 - average(white)))

    dielectric = tint(f0, material.specular)
    base = complement(coating + dielectric.max() * (1 - white))
    return tint(material.base_color, 1) * complement(white), dielectric * complement(white), base


def _conductor(material, v, w, inside):
    index = np.array(material.eta) + 1j * np.array(material.k)
    lobe = specular(material.distribution, material.masking, v, w, *_widths(material))
    return np.array(material.base_color) * fresnel(dot(v, unit(v + w)), index) * lobe, 0.0


def _rough_dielectric(distribution, ior, inside, v, w, ax, ay):
    """Walter et al., Microfacet Models for Refraction through Rough Surfaces (2007).

    Their i is the light and their o the viewer, which makes the BTDF the one for radiance.
    """
    n_o, n_i = (ior, 1.0) if inside else (1.0, ior)
    brdf = fresnel(dot(v, unit(v + w)), n_i / n_o) * specular(distribution, "separable", v, w, ax, ay)
    cosine, btdf = refraction(distribution, n_o, n_i, v, w, ax, ay)
    return brdf, np.where(btdf > 0, btdf * (1 - fresnel(cosine, n_i / n_o)), 0)


def refraction(distribution, n_o, n_i, v, w, ax, ay):
    """The view's cosine with the facet, and the BTDF without its Fresnel term."""
    h = unit(-(n_i * w + n_o * v)) * np.sign(n_i - n_o)
    i_h, o_h = dot(w, h), dot(v, h)
    facing = (_cos(h) > 0) & (i_h / _cos(w) > 0) & (o_h / _cos(v) > 0)
    d, g = _density(distribution, h, ax, ay), _masking(distribution, "separable", v, w, ax, ay)
    btdf = np.abs(i_h * o_h / (_cos(w) * _cos(v))) * n_o**2 * g * d
    return o_h, np.where(facing, btdf / (n_i * i_h + n_o * o_h) ** 2, 0)


def _glass(material, v, w, inside):
    brdf, btdf = _rough_dielectric(material.distribution, material.ior, inside, v, w, *_widths(material))
    return brdf * np.array(material.specular_color), btdf * np.array(material.base_color)


def _disney(material, v, w, inside):
    """Burley 2015 blends the BRDF with glass. Sheen and clearcoat lie over both, and on the outside only."""
    ax, ay = np.maximum(_widths(material), 0.001)
    share = (1 - material.metallic) * material.transmission
    brdf, btdf = _rough_dielectric("ggx", material.ior, inside, v, w, ax, ay)
    btdf = btdf * np.sqrt(material.base_color)
    if inside and share > 0:
        return brdf, btdf
    metal, dielectric, sheen, coat = _burley_2012(material, v, w, ax, ay)
    dielectric = mix(dielectric, brdf, material.transmission) + sheen
    return mix(dielectric, metal, material.metallic) + coat, share * btdf


def _burley_2012(material, v, w, ax, ay):
    color, h = np.array(material.base_color), unit(v + w)
    cos_d, luminance = dot(w, h), color @ (0.3, 0.6, 0.1)
    hue = color / luminance if luminance > 0 else np.ones(3)

    def both_ways(f90):
        return schlick(1, _cos(v), f90) * schlick(1, _cos(w), f90)

    diffuse = both_ways(0.5 + 2 * material.roughness * cos_d**2)
    flattened = 1.25 * (both_ways(material.roughness * cos_d**2) * (1 / (_cos(v) + _cos(w)) - 0.5) + 0.5)
    lobe = specular("ggx", "separable", v, w, ax, ay)
    f0 = 0.08 * material.specular * mix(1, hue, material.specular_tint)
    dielectric = color / np.pi * mix(diffuse, flattened, material.subsurface) + schlick(f0, cos_d) * lobe
    sheen = material.sheen * mix(1, hue, material.sheen_tint) * (1 - cos_d) ** 5
    a2 = mix(0.1, 0.001, material.clearcoat_gloss) ** 2
    gtr1 = (a2 - 1) / (np.pi * np.log(a2)) / (1 + (a2 - 1) * _cos(h) ** 2)
    coat = gtr1 * schlick(0.04, cos_d) * _masking("ggx", "separable", v, w, 0.25, 0.25)
    coat *= 0.25 * material.clearcoat / (4 * _cos(v) * _cos(w))
    return schlick(color, cos_d) * lobe, dielectric, sheen, coat


_MODELS = {
    "lambert": _lambert,
    "cook-torrance": _cook_torrance,
    "disney": _disney,
    "conductor": _conductor,
    "glass": _glass,
}
