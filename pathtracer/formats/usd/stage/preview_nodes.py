"""Lists the nodes of the UsdPreviewSurface specification and their defaults, since usd-core cannot."""

from typing import Any

from pathtracer.formats.shading.graph import Link, Node, Source, Value

# A layer that is made from MaterialX has these in its custom data. The first is the document that a file's name is
# relative to, or that defines a node. The second marks a length that is in metres, whatever the stage's units.
DOCUMENT_KEY, METRES_KEY = "mtlxDocument", "mtlxMetres"
COLOR_INPUTS = ("diffuseColor", "emissiveColor", "specularColor")
DEFAULT_COORDINATES = "default coordinates"
COORDINATES_NODE = Node("texcoord", "vector2", "st", {}, {"index": Value((0.0,))})
_PRIMVAR_TYPES = {
    "float": "float", "int": "integer", "string": "string", "float2": "vector2", "float3": "vector3",
    "float4": "vector4", "normal": "vector3", "point": "vector3", "vector": "vector3",
}  # fmt: skip


def _node(category: str, kind: str, **defaults: Any) -> Node:
    def source(value: Any) -> Source:
        if isinstance(value, Link):
            return value
        return Value((value,) if isinstance(value, int | float) else value)

    return Node(category, kind, "", {}, {name: source(value) for name, value in defaults.items()})


# These have no name and no inputs yet. The keys are the shaders' ids.
PREVIEW_NODES = {
    "UsdPreviewSurface": _node(
        "UsdPreviewSurface", "surfaceshader", diffuseColor=0.18, emissiveColor=0, useSpecularWorkflow=0,
        specularColor=0, metallic=0, roughness=0.5, clearcoat=0, clearcoatRoughness=0.01, opacity=1,
        opacityMode="transparent", opacityThreshold=0, ior=1.5, normal=(0, 0, 1), displacement=0, occlusion=1,
    ),
    "UsdUVTexture": _node(
        "UsdUVTexture", "multioutput", file=None, st=Link(DEFAULT_COORDINATES), wrapS="useMetadata",
        wrapT="useMetadata", fallback=(0, 0, 0, 1), scale=1, bias=0, sourceColorSpace="auto",
    ),
    "UsdTransform2d": _node("UsdTransform2d", "vector2", rotation=0, scale=1, translation=0, **{"in": (0, 0)}),
    **{
        f"UsdPrimvarReader_{name}": _node("UsdPrimvarReader", kind, varname="", fallback="" if kind == "string" else 0)
        for name, kind in _PRIMVAR_TYPES.items()
    },
}  # fmt: skip
