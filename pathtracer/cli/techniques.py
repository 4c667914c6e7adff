"""The options of `pathtracer raster` that choose real-time techniques."""

from typing import Annotated, Any

from typer import Option


def _option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


Aa = Annotated[str, _option("NAME", "Anti-aliasing: none (default), ssaa, fxaa or taa.")]
AaSamples = Annotated[int, _option("N", "SSAA's samples, or TAA's frames. Default: 16.")]
PreviousCamera = Annotated[str | None, _option("NAME|INDEX", "TAA's frames move here from that camera.")]
Shading = Annotated[str, _option("NAME", "Where light is found: flat, gouraud or phong (default).")]
Pipeline = Annotated[
    str, _option("NAME", "forward (default), or deferred, which writes its G-buffer as layers.")
]
ShadowFilter = Annotated[str, _option("NAME", "hard, pcf (default), pcss or variance.")]
ShadowTaps = Annotated[
    int | None, _option("N", "The filter takes N by N taps. Default: 4; for PCSS 8, variance 6.")
]
ShadowSize = Annotated[int, _option("N", "Texels along a single shadow map. Default: 2048.")]
Cascades = Annotated[
    int, _option("N", "Maps along the view, for a directional light. Default: one for the scene.")
]
Ao = Annotated[str, _option("NAME", "Ambient occlusion: none (default), ssao or gtao.")]
AoSamples = Annotated[int, _option("N", "Its samples of the depth buffer. Default: 64.")]
Harmonics = Annotated[
    int, _option("ORDER", "Diffuse environment light from spherical harmonics; 2 is usual.")
]
Transparency = Annotated[str, _option("NAME", "peeled (default), sorted or weighted.")]
Parallax = Annotated[int, _option("STEPS", "Parallax occlusion mapping of bump maps.")]
Skybox = Annotated[int, _option("N", "Draw the background from a cube map of N texels a side.")]
