"""OpenColorIO's own Python package is the oracle for colour. The product uses the copy within OpenImageIO."""

import numpy as np
import PyOpenColorIO as OCIO

BUILT_IN = "ocio://studio-config-latest"
WORKING = "lin_rec709_scene"
# Its reference is ACES2065-1, and it knows nothing of Rec. 709.
STUDIO = """ocio_profile_version: 2
roles: {default: plates, scene_linear: plates, aces_interchange: ap0}
displays:
  Projector:
    - !<View> {name: Show, colorspace: plates}
  Office sRGB:
    - !<View> {name: Show, colorspace: squared}
    - !<View> {name: Lost, colorspace: lost}
colorspaces:
  - !<ColorSpace> {name: ap0}
  - !<ColorSpace> {name: squared, to_scene_reference: !<ExponentTransform> {value: 2}}
  - !<ColorSpace> {name: lost, to_scene_reference: !<FileTransform> {src: lost.cube}}
  - !<ColorSpace> {name: doubled, to_scene_reference: !<ExposureContrastTransform> {style: linear, exposure: 1}}
  - !<ColorSpace>
    name: plates
    unheard_of: 1
    to_scene_reference: !<MatrixTransform> {matrix: [.7, .2, .1, 0, .1, .8, .1, 0, 0, .1, .9, 0, 0, 0, 0, 1]}
"""
PLATES_TO_AP0 = np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0, 0.1, 0.9]])
_CONFIG = OCIO.Config.CreateFromFile(BUILT_IN)


def _applied(processor, rgb):
    result = np.array(rgb, np.float32, order="C")
    processor.getOptimizedCPUProcessor(OCIO.OPTIMIZATION_LOSSLESS).applyRGB(result)
    return result


def converted(rgb, start, end):
    return _applied(_CONFIG.getProcessor(start, end), rgb)


def viewed(rgb, view="ACES 2.0 - SDR 100 nits (Rec.709)"):
    """The codes, from 0 to 255 and not rounded, that an sRGB display gets."""
    processor = _CONFIG.getProcessor(WORKING, "sRGB - Display", view, OCIO.TRANSFORM_DIR_FORWARD)
    return 255 * _applied(processor, rgb).clip(0, 1)


def use_config(monkeypatch, folder, text=STUDIO):
    (path := folder / "config.ocio").write_text(text)
    monkeypatch.setenv("OCIO", str(path))
