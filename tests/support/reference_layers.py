"""glTF's material extensions and Mitsuba's plastic in float64, on the terms of `reference_bsdfs`."""

import numpy as np

from tests.support import reference_bsdfs as terms
from tests.support.reference_bsdfs import (
    direction,
    dot,
    fresnel,
    gauss_legendre,
    mix,
    schlick,
    specular,
    unit,
)

XYZ_TO_RGB = np.array(
    [
        [3.2404542, -1.5371385, -0.4985314],
        [-0.9692660, 1.8760108, 0.0415560],
        [0.0556434, -0.2040259, 1.0572252],
    ]
)
# Which of X, Y and Z each Gaussian adds to, then its height, centre and variance over the wave number.
MATCHING = [
    (0, 5.4856e-13, 1.6810e6, 4.3278e9),
    (0, 9.7470e-14, 2.2399e6, 4.5282e9),
    (1, 4.4201e-13, 1.7953e6, 9.3046e9),
    (2, 5.2481e-13, 2.2084e6, 6.6121e9),
]


def film_fresnel(material, base_f0, cosine):
    """KHR_materials_iridescence, with the phase shifts as angles."""
    film = material.iridescence_ior
    within = np.sqrt(1 - (1 - cosine**2) / film**2)
    root = np.sqrt(np.minimum(base_f0 + 1e-4, 0.9999))
    base = (1 + root) / (1 - root)
    r12, r23 = (
        schlick(((film - 1) / (film + 1)) ** 2, cosine),
        schlick(((base - film) / (base + film)) ** 2, within),
    )
    shift = np.pi * (film >= 1) + np.pi * (base < film)
    r123 = np.clip(r12 * r23, 1e-5, 0.9999)
    below = (1 - r12) ** 2 * r23 / (1 - r123)
    total = r12 + below
    for order in (1, 2):
        phase = 2e-9 * np.pi * order * 2 * film * material.iridescence_thickness * within[..., 0]
        xyz = np.zeros(total.shape)
        for channel, height, centre, variance in MATCHING:
            wave = np.cos(centre * phase + order * shift[channel]) * np.exp(-variance * phase**2)
            xyz[..., channel] += height * np.sqrt(2 * np.pi * variance) * wave / 1.0685e-7
        total = total + 2 * (below - (1 - r12)) * r123 ** (order / 2) * (xyz @ XYZ_TO_RGB.T)
    return np.where(np.isnan(within), 1, np.maximum(total, 0))


def sheen_lobe(roughness, v, w):
    """KHR_materials_sheen, with the masking term that Conty Estevez and Kulla fitted."""
    alpha = roughness**2
    ends = (21.5473, 3.82987, 0.19823, -1.97760, -4.32054), (25.3245, 3.32435, 0.16801, -1.27393, -4.85967)
    a, b, c, d, e = mix(*ends, (1 - alpha) ** 2)

    def fit(x):
        return a / (1 + b * np.abs(x) ** c) + d * x + e

    hidden = 1 + sum(
        np.exp(np.where(x < 0.5, fit(x), 2 * fit(0.5) - fit(1 - x))) for x in (v[..., 2:], w[..., 2:])
    )
    density = (2 + 1 / alpha) * (1 - unit(v + w)[..., 2:] ** 2) ** (0.5 / alpha) / (2 * np.pi)
    return density / (hidden * 4 * v[..., 2:] * w[..., 2:])


def _grid(polar=200, around=100):
    """Directions that cover the upper hemisphere, and their solid angles."""
    (nodes, weights), azimuths = gauss_legendre(polar), (np.arange(around) + 0.5) * np.pi / around
    angles = nodes * np.pi / 2
    solid_angles = np.repeat(weights * np.sin(angles) * np.pi**2 / around, around)
    return direction(np.cos(angles)[:, None], azimuths).reshape(-1, 3), solid_angles


def _at_each(function, cosines):
    """Every distinct cosine costs a quadrature."""
    distinct, places = np.unique(np.abs(cosines), return_inverse=True)
    return np.array([function(cosine) for cosine in distinct])[places].reshape(cosines.shape)


def sheen_albedo(roughness, cosine):
    w, solid_angles = _grid()
    return solid_angles @ (sheen_lobe(roughness, direction(cosine), w) * w[:, 2:])[:, 0]


def layered(material, v, w, inside=False, coat_normal=(0, 0, 1)):
    """`CookTorrance` with every extension: the BSDF times the cosine."""
    v, w = np.broadcast_arrays(v, w)
    with np.errstate(all="ignore"):
        reflected, transmitted = _base(material, v, w, inside)
        up = w[..., 2:] > 0
        value = np.where(up, reflected, transmitted)
        if strongest := max(material.sheen_color):
            albedos = [
                _at_each(lambda c: sheen_albedo(material.sheen_roughness, c), x[..., 2:]) for x in (v, w)
            ]
            value = value * (1 - strongest * np.maximum(*albedos))
            value += np.where(
                up, np.array(material.sheen_color) * sheen_lobe(material.sheen_roughness, v, w), 0
            )
        tangent = unit(np.cross(coat_normal, (0.3, 1, 0)))
        frame = np.array([tangent, np.cross(coat_normal, tangent), coat_normal])
        coat_v, coat_w, alpha = v @ frame.T, w @ frame.T, material.clearcoat_roughness**2
        coat = specular("ggx", "correlated", coat_v, coat_w, alpha, alpha) * coat_w[..., 2:]
        share = material.clearcoat * schlick(0.04, coat_v[..., 2:])
        return mix(value * np.abs(w[..., 2:]), np.where(up & (coat_w[..., 2:] > 0), coat, 0), share)


def _base(material, v, w, inside):
    color, alpha, amount = np.array(material.base_color), material.roughness**2, material.transmission
    widths = mix(alpha, 1, material.anisotropy**2), alpha
    solid = material.is_solid
    amount = 1 if inside and solid else amount
    eta = 1 / material.ior if inside and solid else material.ior
    f0 = np.minimum(((1 - eta) / (1 + eta)) ** 2 * np.array(material.specular_color), 1) * material.specular

    def dielectric_fresnel(cosine):
        outer = np.sqrt(1 - (1 - cosine**2) / eta**2) if solid and eta < 1 else cosine
        film = film_fresnel(material, f0, outer)
        return np.where(
            np.isnan(outer), 1, mix(schlick(f0, outer, material.specular), film, material.iridescence)
        )

    def let_in(cosine):
        return np.maximum(1 - dielectric_fresnel(cosine).max(axis=-1, keepdims=True), 0) * color

    cosine, lobe = np.abs(dot(v, unit(v + w))), specular("ggx", material.masking, v, w, *widths)
    metal = mix(schlick(color, cosine), film_fresnel(material, color, cosine), material.iridescence) * lobe
    dielectric = dielectric_fresnel(cosine) * lobe + let_in(cosine) * (1 - amount) / np.pi
    if solid:
        cosine, btdf = terms.refraction("ggx", 1, eta, v, w, *widths)
    else:
        mirrored = w * (1, 1, -1)
        cosine, btdf = dot(v, unit(v + mirrored)), specular("ggx", "separable", v, mirrored, *widths)
    through = np.where(btdf > 0, let_in(cosine) * btdf, 0)
    return mix(dielectric, metal, material.metallic), (1 - material.metallic) * amount * through


def plastic(material, v, w):
    """The BRDF times the cosine. The shares that the surface passes are integrals of Walter's BSDF."""
    ior, alpha, kind = material.ior, material.roughness**2, material.distribution
    below, solid_angles = _grid()
    below = below * (1, 1, -1)

    def entering(cosine):
        if alpha == 0:
            return 1 - fresnel(cosine, ior)
        facing, btdf = terms.refraction(kind, 1, ior, direction(cosine), below, alpha, alpha)
        return solid_angles @ ((1 - fresnel(facing, ior)) * btdf * -below[:, 2:])[:, 0] * ior**2

    def returning(cosine):
        if alpha == 0:
            return fresnel(cosine, 1 / ior)
        view, (light, sizes) = direction(cosine), terms.hemisphere_rule(cosine, alpha)
        lobe = specular(kind, "separable", view, light, alpha, alpha) * light[:, 2:]
        return sizes @ (fresnel(dot(view, unit(view + light)), 1 / ior) * lobe)[:, 0]

    with np.errstate(all="ignore"):
        nodes, weights = gauss_legendre(400)
        returned, color = 2 * (nodes * weights) @ _at_each(returning, nodes), np.array(material.base_color)
        diffuse = color / (1 - returned * (color if material.nonlinear else 1)) / (np.pi * ior**2)
        diffuse = diffuse * _at_each(entering, v[..., 2:]) * _at_each(entering, w[..., 2:])
        glossy = fresnel(dot(v, unit(v + w)), ior) * specular(kind, "separable", v, w, alpha, alpha)
    return (diffuse + np.array(material.specular_color) * glossy) * w[..., 2:]
