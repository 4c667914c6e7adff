"""The types of kernel code. Kernel code takes `ti` from here too, so that it can be imported without Taichi."""

from typing import Any

from pathtracer.compute.lazy_taichi import ti

Nothing: Any = ()  # A kernel returns this, because Taichi cannot compile `-> None` there.
Words: Any = ti.types.ndarray(ti.i32, ndim=1)
AnyArray: Any = ti.types.ndarray(ndim=1)
Floats: Any = ti.types.ndarray(ti.f32, ndim=1)
f32: Any = ti.f32
i32: Any = ti.i32
u32: Any = ti.u32
vec2: Any = ti.math.vec2
vec3: Any = ti.math.vec3
vec4: Any = ti.math.vec4
uvec2: Any = ti.math.uvec2
uvec4: Any = ti.math.uvec4

# These say what three floats are. A Spectrum is any quantity that depends on the wavelength: light, a reflectance, a
# throughput or a coefficient of absorption. It holds the red, green and blue of linear Rec. 709.
Spectrum: Any = vec3
Point3: Any = vec3
Direction3: Any = vec3  # It has a length of 1.
Normal3: Any = vec3

# What is passed by reference has one of the annotations below. Taichi sees no difference between them, so the
# comment on each names the record that it stands for.
Ref: Any = ti.template()  # This serves for a record that only its own module knows.

Constant: Any = Ref  # It is known when the kernel is compiled: a flag, a size, a function or a module.
ValueRef: Any = Ref  # It is a number or a vector of any size, which is neither copied nor converted.
Vec3Ref: Any = Ref
SpectrumRef: Any = Ref
Point3Ref: Any = Ref
Direction3Ref: Any = Ref
Normal3Ref: Any = Ref
VectorsRef: Any = Ref  # It is three vec3, as a list or a matrix.
ArrayRef: Any = Ref  # It is one of the kernel's flat arrays.
TableRef: Any = Ref  # compute.records.Table
Lane: Any = Ref  # It is the index of a lane.
LanesRef: Any = Ref  # compute.lanes.Lanes. Where they hold flags, each is 0 or 1.
QueueRef: Any = Ref  # compute.lanes.Queue

# These refer to the packed scene.
SceneRef: Any = Ref  # packed.layout.SceneView, or a SurfacesView
FeaturesRef: Any = Ref  # packed.features.Features, which is a Constant
BvhRef: Any = Ref  # geometry.bvh.BvhView
LeafRef: Any = Ref  # geometry.bvh.LEAF
CameraRef: Any = Ref  # packed.camera.CAMERA
TextureRef: Any = Ref  # packed.layout.TEXTURE
ImageRef: Any = Ref  # packed.layout.IMAGE
SpreadRef: Any = Ref  # packed.texture.Spread
FootprintRef: Any = Ref  # packed.texture.Footprint
ViewerRef: Any = Ref  # packed.visibility.Viewer

# These refer to rays and surfaces.
RayRef: Any = Ref  # geometry.ray.Ray
HitRef: Any = Ref  # geometry.ray.Hit
PrimitiveRef: Any = Ref  # geometry.ray.PrimitiveId
WorkspaceRef: Any = Ref  # geometry.traversal.Workspace
LocalRayRef: Any = Ref  # geometry.traversal._LocalRay
CoordsRef: Any = Ref  # packed.point.SurfaceCoords
ShapeRef: Any = Ref  # packed.point.Shape
PointRef: Any = Ref  # packed.point.Point
AttributesRef: Any = Ref  # packed.shading.Attributes
ShadingRef: Any = Ref  # packed.shading.Shading
InteractionRef: Any = Ref  # packed.interaction.SurfaceInteraction

# These refer to a BSDF's records.
MaterialRef: Any = Ref  # a record of bsdf.types.parameter_layout
SurfaceRef: Any = Ref  # bsdf.types.Surface
AnglesRef: Any = Ref  # bsdf.types.Angles
LobesRef: Any = Ref  # bsdf.types.Lobes
AlbedosRef: Any = Ref  # bsdf.types.Albedos
ResponseRef: Any = Ref  # bsdf.types.Response
ScatteringRef: Any = Ref  # bsdf.types.Scattering
TermsRef: Any = Ref  # bsdf.microfacet.Terms

# These refer to samplers and lights.
SamplerRef: Any = Ref  # sampling.sobol.Sampler
SearchRef: Any = Ref  # sampling.discrete.Search
ChoiceRef: Any = Ref  # sampling.discrete.Choice
PatchRef: Any = Ref  # sampling.patches.PATCH
LightsRef: Any = Ref  # lights.types.LightsView
LightSamplerRef: Any = Ref  # lights.sampler.LightSampler
SkySamplerRef: Any = Ref  # lights.sky_sampler.SkySampler
LightSampleRef: Any = Ref  # lights.types.LightSample
PunctualRef: Any = Ref  # lights.types.PUNCTUAL
EmitterRef: Any = Ref  # lights.types.EMITTER
AreaLightRef: Any = Ref  # lights.area.AreaLight
EnvironmentRef: Any = Ref  # lights.types.ENVIRONMENT
SkyPlaceRef: Any = Ref  # lights.environment.SkyPlace
PortalsRef: Any = Ref  # lights.portals.PORTALS
LightTreeRef: Any = Ref  # lights.tree.TREE
PreferenceRef: Any = Ref  # lights.tree.PREFERENCE

# These refer to media.
MediaRef: Any = Ref  # media.types.MediaView
MediumRef: Any = Ref  # media.types.MEDIUM

# These refer to the path tracer's state.
WaveRef: Any = Ref  # integrator.wave.Wave; in `lanes`, anything with a `width`
JobRef: Any = Ref  # integrator.core.job.JOB
PathRef: Any = Ref  # integrator.core.state.PathState

# These refer to the rasterizer's state.
DrawViewRef: Any = Ref  # raster.visibility.triangle.DrawView
CornersRef: Any = Ref  # raster.visibility.triangle.Corners
TargetRef: Any = Ref  # raster.visibility.depth_test.Target
SpanRef: Any = Ref  # raster.visibility.scan.Span
ShadeContextRef: Any = Ref  # raster.shading.shade._Context
ShaderRef: Any = Ref  # raster.shading.shader.Shader
ShadingPointRef: Any = Ref  # raster.shading.surface.ShadingPoint
FragmentRef: Any = Ref  # raster.shading.light.Fragment
LightingRef: Any = Ref  # raster.lighting.layout.LightingView
LampRef: Any = Ref  # raster.lighting.layout.LAMP
ShadowMapRef: Any = Ref  # raster.shadows.maps.SHADOW_MAP
ReceiverRef: Any = Ref  # raster.shadows.lookup.Receiver
ScreenRef: Any = Ref  # raster.passes.occlusion.screen.Screen
