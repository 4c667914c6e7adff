"""The bugs and freedoms that the engine's shader can draw, beside the conventions."""

from typing import NamedTuple

# These are the values of `Departures.wrong_visibility`.
UNMASKED, IMPLICIT, KELEMEN = range(1, 4)
# The cosine of the light is missing: from the diffuse lobe, from both lobes, or from both and behind the surface too.
IN_DIFFUSE, IN_BOTH, BEHIND_TOO = range(1, 4)
# The view vector is the camera's axis, or the world's +Z.
CAMERA_AXIS, WORLD_Z = range(1, 3)


class Departures(NamedTuple):
    """With these defaults nothing departs from the conventions."""

    roughness_exponent: float = 1  # The material's roughness is raised to this power.
    alpha_exponent: float = 1  # The base's alpha is raised to this power under a lamp, after its widening.
    diffuse_gain: float = 1
    specular_gain: float = 1
    metal_diffuse: float = 0  # A metal keeps this fraction of the diffuse lobe.
    inverts_diffuse_weight: bool = False  # The diffuse lobe is multiplied by what it should lose.
    grazing: float = 1  # This multiplies the rise of Schlick's term toward the horizon.
    view_fresnel: bool = False  # The Fresnel term takes the view's angle to the normal.
    spares_diffuse: bool = False  # Under a lamp, the diffuse lobe's weight has the right Fresnel term.
    f0_gain: float = 1  # This multiplies the F0 of dielectrics.
    full_fresnel: int = 0  # At 1 dielectrics reflect everything, and at 2 metals do too.
    metal_f0: float = 1  # At 0 metals have the F0 of a dielectric.
    wrong_visibility: int = 0
    spares_sky: bool = False  # Under a prefiltered sky, the gains and the Fresnel term are right.
    missing_cosine: int = 0
    constant_view: int = 0
    short_normals: bool = False  # Normals keep the length that interpolation leaves them.
    scale_exponent: float = 0  # Short normals are multiplied by this power of the object's scale.
    plain_normals: bool = False  # The shading normal sets the horizon, in place of the triangle's.
    ignores_handedness: bool = False  # Every tangent is taken to have a w of 1.
    falloff_exponent: float = 0  # The light of a point or a spot is multiplied by this power of its distance.
    falloff_offset: float = 0  # This is added to the square of a light's distance.
    cone_exponent: float = 0  # The light of a spot is multiplied by this power of its cone's attenuation.
    sky_gain: float = 1  # This multiplies the sky's light on surfaces.
    sky_clip: float = 0  # The sky is clipped at this radiance before it is prefiltered, unless it is 0.
    level_gain: float = 1  # The level of a reflection is multiplied by this, and then `level_bias` is added.
    level_bias: float = 0
    level_exponent: float = 1  # The level is found from this power of the roughness.
    # This is added to each direction in which the sky is read.
    sky_shift: tuple[float, float, float] = (0, 0, 0)
    background_gain: float = 1
    background_turn: float = 0  # The background is turned by so many radians about +Y.
    has_shadows: bool = True
