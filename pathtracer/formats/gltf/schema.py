"""Defines the part of glTF's JSON that we read as records, with the specification's defaults and ranges."""

import math
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from pathtracer.formats.gltf.material_schema import Material
from pathtracer.formats.gltf.records import (
    Amount,
    Count,
    Distance,
    Element,
    Extensions,
    Index,
    Record,
    Rgb,
    whole,
)

Wrap = Annotated[Literal[10497, 33071, 33648], BeforeValidator(whole)]
ComponentType = Annotated[Literal[5120, 5121, 5122, 5123, 5125, 5126], BeforeValidator(whole)]


class Buffer(Element):
    uri: str | None = None
    byte_length: Index


class Meshopt(Record):
    buffer: Index
    byte_offset: Index = 0
    byte_length: Index
    byte_stride: Annotated[Count, Field(le=256)]
    count: Count
    mode: Literal["ATTRIBUTES", "TRIANGLES", "INDICES"]
    filter: Literal["NONE", "OCTAHEDRAL", "QUATERNION", "EXPONENTIAL", "COLOR"] = "NONE"


class BufferViewExtensions(Extensions):
    meshopt: Meshopt | None = Field(None, alias="EXT_meshopt_compression")
    khronos_meshopt: Meshopt | None = Field(None, alias="KHR_meshopt_compression")


class BufferView(Element):
    buffer: Index
    byte_offset: Index = 0
    byte_length: Index
    byte_stride: Annotated[Index, Field(le=252)] = 0
    extensions: BufferViewExtensions = Field(default_factory=BufferViewExtensions.model_construct)


class SparseValues(Record):
    buffer_view: Index
    byte_offset: Index = 0


class SparseIndices(SparseValues):
    component_type: Annotated[Literal[5121, 5123, 5125], BeforeValidator(whole)]


class Sparse(Record):
    count: Count
    indices: SparseIndices
    values: SparseValues


class Accessor(Element):
    buffer_view: Index | None = None
    byte_offset: Index = 0
    component_type: ComponentType
    normalized: bool = False
    count: Count
    type: Literal["SCALAR", "VEC2", "VEC3", "VEC4", "MAT2", "MAT3", "MAT4"]
    sparse: Sparse | None = None


class Image(Element):
    uri: str | None = None
    buffer_view: Index | None = None


class Sampler(Element):
    mag_filter: Index | None = None
    wrap_s: Wrap = 10497
    wrap_t: Wrap = 10497


class Source(Record):
    source: Index | None = None


class TextureExtensions(Extensions):
    webp: Source | None = Field(None, alias="EXT_texture_webp")
    basis: Source | None = Field(None, alias="KHR_texture_basisu")


class Texture(Source):
    sampler: Index | None = None
    extensions: TextureExtensions | None = None


class Draco(Record):
    buffer_view: Index
    attributes: dict[str, Index]


class Mapping(Record):
    material: Index
    variants: tuple[Index, ...]


class Mappings(Record):
    mappings: tuple[Mapping, ...] = ()


class PrimitiveExtensions(Extensions):
    draco: Draco | None = Field(None, alias="KHR_draco_mesh_compression")
    variants: Mappings = Field(default_factory=Mappings, alias="KHR_materials_variants")


class Primitive(Record):
    attributes: dict[str, Index]
    indices: Index | None = None
    material: Index | None = None
    mode: Annotated[Index, Field(le=6)] = 4
    targets: tuple[dict[str, Index], ...] = ()
    extensions: PrimitiveExtensions = Field(default_factory=PrimitiveExtensions.model_construct)


class Mesh(Element):
    primitives: tuple[Primitive, ...]
    weights: tuple[float, ...] = ()


class Skin(Element):
    joints: Annotated[tuple[Index, ...], Field(min_length=1)]
    inverse_bind_matrices: Index | None = None


class Pointer(Record):
    pointer: str


class TargetExtensions(Extensions):
    pointer: Pointer | None = Field(None, alias="KHR_animation_pointer")


class ChannelTarget(Element):
    node: Index | None = None
    path: str
    extensions: TargetExtensions = Field(default_factory=TargetExtensions.model_construct)


class Channel(Element):
    sampler: Index
    target: ChannelTarget


class Keyframes(Element):
    input: Index
    output: Index
    interpolation: Literal["LINEAR", "STEP", "CUBICSPLINE"] = "LINEAR"


class Animation(Element):
    channels: tuple[Channel, ...] = ()
    samplers: tuple[Keyframes, ...] = ()


class Perspective(Record):
    yfov: Annotated[float, Field(gt=0, lt=math.pi)]
    aspect_ratio: Annotated[float, Field(gt=0)] = 1.0
    znear: Amount
    zfar: Amount | None = None


class Orthographic(Record):
    xmag: float
    ymag: float
    znear: Amount
    zfar: Amount


class Camera(Element):
    type: Literal["perspective", "orthographic"]
    perspective: Perspective | None = None
    orthographic: Orthographic | None = None


class Spot(Record):
    inner_cone_angle: Amount = 0.0
    outer_cone_angle: Amount = math.pi / 4


class Light(Element):
    type: Literal["point", "spot", "directional"]
    color: Rgb = (1.0, 1.0, 1.0)
    intensity: Amount = 1.0
    range: Distance = None
    spot: Spot = Field(default_factory=Spot)


class LightUse(Record):
    light: Index


class Instancing(Record):
    attributes: dict[str, Index]


class Visibility(Record):
    visible: bool = True


class NodeExtensions(Extensions):
    visibility: Visibility = Field(Visibility.model_construct(), alias="KHR_node_visibility")
    light: LightUse | None = Field(None, alias="KHR_lights_punctual")
    instancing: Instancing | None = Field(None, alias="EXT_mesh_gpu_instancing")


class Node(Element):
    children: tuple[Index, ...] = ()
    matrix: Annotated[tuple[float, ...], Field(min_length=16, max_length=16)] | None = None
    translation: tuple[float, float, float] = (0.0, 0.0, 0.0)
    rotation: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 1.0)
    scale: tuple[float, float, float] = (1.0, 1.0, 1.0)
    mesh: Index | None = None
    camera: Index | None = None
    skin: Index | None = None
    weights: tuple[float, ...] = ()
    extensions: NodeExtensions = Field(default_factory=NodeExtensions.model_construct)


class Scene(Element):
    nodes: tuple[Index, ...] = ()


class Lights(Record):
    lights: tuple[Light, ...] = ()


class Variants(Record):
    variants: tuple[Element, ...] = ()


class DocumentExtensions(Extensions):
    variants: Variants = Field(default_factory=Variants, alias="KHR_materials_variants")
    punctual: Lights = Field(default_factory=Lights, alias="KHR_lights_punctual")


class Asset(Record):
    version: str
    min_version: str = "2.0"


class Header(Record):
    """Holds the fields that decide whether the rest of the file can be understood."""

    asset: Asset
    extensions_used: tuple[str, ...] = ()
    extensions_required: tuple[str, ...] = ()


class Document(Header):
    scene: Index = 0
    scenes: tuple[Scene, ...] = ()
    nodes: tuple[Node, ...] = ()
    meshes: tuple[Mesh, ...] = ()
    cameras: tuple[Camera, ...] = ()
    materials: tuple[Material, ...] = ()
    textures: tuple[Texture, ...] = ()
    samplers: tuple[Sampler, ...] = ()
    images: tuple[Image, ...] = ()
    accessors: tuple[Accessor, ...] = ()
    buffer_views: tuple[BufferView, ...] = ()
    buffers: tuple[Buffer, ...] = ()
    skins: tuple[Skin, ...] = ()
    animations: tuple[Animation, ...] = ()
    extensions: DocumentExtensions = Field(default_factory=DocumentExtensions.model_construct)
