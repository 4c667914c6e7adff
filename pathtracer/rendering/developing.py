"""Turns a film into an image, with its layers and their errors."""

from collections.abc import Callable

import numpy as np

from pathtracer.film.channels import Layers
from pathtracer.film.composite import Composite, add_backdrop
from pathtracer.film.cryptomatte import fitted_to_alpha
from pathtracer.film.exr_space import Conversion
from pathtracer.film.film import Film
from pathtracer.film.image import Image
from pathtracer.options.aovs import (
    ALPHA,
    CATCHER_PARTS,
    COLOR,
    LIGHT_AOVS,
    SAMPLES,
    SHADOW_CATCHER,
    TRANSMITTANCE,
)
from pathtracer.options.path import Options
from pathtracer.scene.scene import Scene


def developed(
    film: Film,
    scene: Scene,
    options: Options,
    surface_aovs: Layers,
    denoise: Callable[[Layers, Layers], Layers] | None,
    is_unfinished: bool,
) -> Image:
    """Returns the image without its metadata. The errors of a finished film are copied only if they are interleaved."""
    shape, composite = options.window[:1:-1], Composite.of(scene, options)

    def shaped(layers: Layers) -> Layers:
        return {name: each.reshape(*shape, *[3] * (name != ALPHA)) for name, each in layers.items()}

    layers = shaped(film.means | (film.compositor.foreground(film.means) if film.compositor else {}))
    errors = shaped(film.errors | film.composite_errors)
    rgb, alpha = (
        layers[COLOR].copy(),
        layers[ALPHA].clip(0, 1) if composite.has_catchers else layers[ALPHA].copy(),
    )
    names = [*LIGHT_AOVS, SHADOW_CATCHER, *CATCHER_PARTS, *[TRANSMITTANCE] * composite.has_catchers]
    aovs = surface_aovs | fitted_to_alpha(surface_aovs, alpha, scene, options)
    aovs |= {name: layers[name].copy() for name in names if name in layers}
    if film.samples.max() > film.samples.min():
        aovs[SAMPLES] = film.samples.reshape(shape).astype(np.uint32)
    if denoise:
        own = shaped(film.errors)[COLOR] if composite.is_clear else errors[COLOR]
        aovs |= denoise(layers, errors | {COLOR: own})
    if composite.has_backdrop:
        add_backdrop(rgb, alpha, aovs, layers[TRANSMITTANCE].copy(), scene, options)
    names = [*LIGHT_AOVS, SHADOW_CATCHER]
    stderr_of = {
        name: errors[name].copy() for name in [ALPHA] * options.transparent + names if name in errors
    }
    stderr = np.array(errors[COLOR], order="C", copy=is_unfinished or None)
    converted = {name: each.copy() for name, each in shaped(film.converted_errors).items()}
    conversion = Conversion(film.space, converted) if film.space else None
    return Image(rgb, alpha, stderr, aovs, {}, scene.files, stderr_of, conversion)
