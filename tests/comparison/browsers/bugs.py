"""Bugs to put into each engine: replacements in its shaders, or JavaScript that changes its scene."""

from typing import NamedTuple


class Bug(NamedTuple):
    """`kind` is the cause that it should get. It is tried only in views that have what it `needs`."""

    kind: str
    patches: tuple = ()
    change: str = ""
    needs: str = ""

    def options(self):
        return {"patches": self.patches, "change": self.change}

    def suits(self, light, shadows):
        has_lamp = light != "sky" or shadows
        has = {"": True, "lamp": has_lamp, "sky": light == "sky", "shadows": shadows, "spot": light == "spot"}
        return (has | {"near lamp": light in ("point", "spot")})[self.needs]


def _patch(kind, right, wrong, needs=""):
    return Bug(kind, ((right, wrong),), needs=needs)


def _each(kind, things, change, needs=""):
    return Bug(kind, change=f"for (const each of {things}) {{ {change} }}", needs=needs)


_IRRADIANCE = "vec3 irradiance = dotNL * directLight.color;"
_VISIBILITY = "float V = V_GGX_SmithCorrelated( alpha, dotNL, dotNV );"
_SCHLICK = "float k = pow2( roughness + 1.0 ) / 8.0; float V = 0.25 / ( mix( k, 1.0, dotNL ) * mix( k, 1.0, dotNV ) );"
_ROUGHNESS, _METAL = "roughnessFactor *= texelRoughness.", "metalnessFactor *= texelMetalness."
_LEVEL = "reflectVec, roughnessToMip( roughness )"
THREE = [
    _patch("roughness-not-squared", "float alpha = pow2( roughness );", "float alpha = roughness;", "lamp"),
    _patch(
        "roughness-squared-twice", "max( roughnessFactor, 0.045 )", "max( pow2( roughnessFactor ), 0.045 )"
    ),
    Bug("metallic-roughness-swapped", ((_ROUGHNESS + "g", _ROUGHNESS + "b"), (_METAL + "b", _METAL + "g"))),
    _each(
        "color-not-decoded",
        "materials",
        "for (const map of [each.map, each.emissiveMap]) if (map) map.colorSpace = '';",
    ),
    _each(
        "data-decoded-as-srgb", "materials", "if (each.roughnessMap) each.roughnessMap.colorSpace = 'srgb';"
    ),
    _patch("normal-green-flipped", "mapN.xy *= normalScale;", "mapN.xy *= normalScale * vec2( 1.0, -1.0 );"),
    _patch("normal-map-ignored", "normal = normalize( tbn * mapN );", ""),
    _patch("normal-map-not-unpacked", "vNormalMapUv ).xyz * 2.0 - 1.0;", "vNormalMapUv ).xyz;"),
    _patch(
        "normals-not-inverse-transposed",
        "transformedNormal = normalMatrix * transformedNormal;",
        "transformedNormal = mat3( modelViewMatrix ) * transformedNormal;",
    ),
    _each(
        "v-flipped",
        "new Set(materials.flatMap(Object.values))",
        "if (each?.isTexture) { each.repeat.y *= -1; each.offset.y = 1 - each.offset.y; }",
    ),
    _patch("diffuse-without-pi", "return RECIPROCAL_PI * diffuseColor;", "return diffuseColor;"),
    _patch(
        "diffuse-not-removed-from-metals", "diffuseColor.rgb * ( 1.0 - metalnessFactor )", "diffuseColor.rgb"
    ),
    _patch("fresnel-missing", "F_Schlick( f0, f90, dotVH );", "vec3( 1.0 );", "lamp"),
    Bug(
        "fresnel-f0-wrong",
        (
            ("vec3( 0.04 );\n\tmaterial.specularColorB", "vec3( 0.16 );\n\tmaterial.specularColorB"),
            ("min( pow2( (", "min( 4.0 * pow2( ("),
        ),
    ),
    _patch("fresnel-angle-wrong", "saturate( dot( viewDir, halfDir ) );", "dotNV;", "lamp"),
    _patch(
        "specular-scale-wrong",
        "return RECIPROCAL_PI * a2 / pow2( denom );",
        "return a2 / pow2( denom );",
        "lamp",
    ),
    _patch("geometry-term-wrong", _VISIBILITY, _SCHLICK, "lamp"),
    _patch("light-falloff-wrong", "pow( lightDistance, decayExponent )", "lightDistance", "near lamp"),
    _each("spot-cone-wrong", "lights", "each.angle /= 2;", "spot"),
    _patch("cosine-missing", _IRRADIANCE, "vec3 irradiance = directLight.color;", "lamp"),
    _patch(
        "view-vector-constant",
        "( isOrthographic ) ? vec3( 0, 0, 1 ) : normalize( vViewPosition );",
        "vec3( 0, 0, 1 );",
    ),
    Bug("environment-intensity-wrong", change="scene.environmentIntensity = 1.25;", needs="sky"),
    _patch("environment-mip-wrong", _LEVEL, "reflectVec, 0.0", "sky"),
    _patch("environment-mip-wrong", _LEVEL, "reflectVec, 2.0 * roughnessToMip( roughness )", "sky"),
    Bug(
        "environment-turned",
        change="scene.environmentRotation.y = scene.backgroundRotation.y = 0.65;",
        needs="sky",
    ),
    Bug("environment-turned", change="scene.environmentRotation.y = -0.2;", needs="sky"),
    _each(
        "shadow-bias-wrong",
        "lights",
        "each.shadow.bias = each.isDirectionalLight ? -0.06 : -0.03;",
        "shadows",
    ),
    Bug(
        "shadow-bias-wrong",
        change="lights.map((each) => each.shadow.normalBias = 0); materials.map((each) => each.shadowSide = 2);",
        needs="shadows",
    ),
]

_TEXTURES = "new Set(materials.flatMap((material) => material.getActiveTextures()))"
_SHADOWS = "lights.map((light) => light.getShadowGenerator())"
_BLUE, _GREEN = (
    "metallicRoughness.r*=surfaceMetallicOrReflectivityColorMap.",
    "metallicRoughness.g*=surfaceMetallicOrReflectivityColorMap.",
)
BABYLON = [
    _patch(
        "roughness-not-squared",
        "return square(roughness)+MINIMUMVARIANCE;",
        "return roughness+MINIMUMVARIANCE;",
        "lamp",
    ),
    Bug("metallic-roughness-swapped", ((_BLUE + "b", _BLUE + "g"), (_GREEN + "g", _GREEN + "b"))),
    _patch(
        "color-not-decoded",
        "surfaceAlbedo*=albedoTexture.rgb;",
        "surfaceAlbedo*=toGammaSpace(albedoTexture.rgb);",
    ),
    _patch("normal-green-flipped", "textureSample*2.0-1.0", "(textureSample*2.0-1.0)*vec3(1.,-1.,1.)"),
    _patch("normal-map-ignored", "textureSample*2.0-1.0", "vec3(0.,0.,1.)"),
    _each("v-flipped", _TEXTURES, "each.vScale *= -1; each.vOffset = 1 - each.vOffset;"),
    _patch(
        "diffuse-without-pi",
        "return diffuseTerm*info.attenuation",
        "return PI*diffuseTerm*info.attenuation",
        "lamp",
    ),
    _patch(
        "diffuse-not-removed-from-metals",
        "*surfaceReflectivityColor)*(1.0-outParams.metallic);",
        "*surfaceReflectivityColor);",
    ),
    _patch("fresnel-f0-wrong", "dielectricF0=reflectivityColor.a*", "dielectricF0=2.0*reflectivityColor.a*"),
    _patch(
        "specular-scale-wrong", "specTerm=fresnel*distribution*", "specTerm=4.0*fresnel*distribution*", "lamp"
    ),
    _patch(
        "geometry-term-wrong", "smithVisibility_GGXCorrelated(info.NdotL,info.NdotV,alphaG)", "0.25", "lamp"
    ),
    _patch(
        "light-falloff-wrong",
        "Falloff=1.0/maxEps(lightDistanceSquared)",
        "Falloff=1.0/(1.0+lightDistanceSquared)",
        "near lamp",
    ),
    _patch("spot-cone-wrong", "falloff*=falloff;", "", "spot"),
    _patch(
        "cosine-missing",
        "diffuseTerm*info.attenuation*info.NdotL*",
        "diffuseTerm*info.attenuation*step(0.,info.NdotLUnclamped)*",
        "lamp",
    ),
    Bug("environment-intensity-wrong", change="scene.environmentIntensity = 0.8;", needs="sky"),
    _patch(
        "environment-mip-wrong",
        "requestedReflectionLOD=reflectionLOD;",
        "requestedReflectionLOD=reflectionLOD-2.0;",
        "sky",
    ),
    Bug("environment-turned", change="scene.environmentTexture.rotationY += 2.3;", needs="sky"),
    _each("shadow-bias-wrong", _SHADOWS, "each.bias = 0.1;", "shadows"),
    _each("shadow-bias-wrong", _SHADOWS, "each.bias = each.normalBias = 0;", "shadows"),
]
# This makes an engine that no profile fits. Its light wraps round the terminator, and its highlights are tinted.
ODD = (
    (_IRRADIANCE, "vec3 irradiance = pow( dotNL, 0.7 ) * directLight.color;"),
    ("return F * ( V * D );", "return F * ( V * D ) * vec3( 1.3, 1.0, 0.8 ) * dotNH;"),
)
BRIGHTER = "for (const each of lights) each.intensity *= 1.03;"
BUGS = {"three.js": THREE, "babylon": BABYLON}
