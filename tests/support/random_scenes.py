"""Small scenes that are drawn from all features at once.

`with_everything` adds one object of each kind, too far away to matter. Scenes that have those need the same features,
and so share one compiled kernel without any patch to the product.
"""

import numpy as np

import pathtracer as pt
from tests.support.scenes import BOX, QUAD, glow, place

BALL = pt.shapes.sphere(segments=8, exact=True)
_FAR = 3000
_SLOW = pt.Motion(velocity=(0, 0.01, 0))


def kinds(rng, is_white):
    """An object of each kind. White ones neither lose nor gain light."""
    color = (1, 1, 1) if is_white else tuple(rng.uniform(0.4, 0.9, 3))
    absorption = 1 - np.array(color)
    fog = pt.Medium(scattering=tuple(rng.uniform(0.5, 1.5, 3)), absorption=absorption, anisotropy=0.3)
    matte, mirror = pt.Lambert(color), pt.CookTorrance(color, metallic=1, roughness=0)
    glass = pt.Glass(ior=rng.uniform(1.2, 1.6), absorption=absorption)
    parts = {
        "matte": (BOX, matte, None),
        "mirror": (BALL, mirror, None),
        "mix": (BOX, pt.Mix(materials=(matte, mirror), weight=0.3), None),
        "cutout": (QUAD, matte.replace(opacity=pt.Texture(rng.uniform(0.3, 1, (2, 2)))), None),
        "paper": (QUAD, pt.DiffuseTransmission(np.multiply(color, 0.6), np.multiply(color, 0.4)), None),
        "glass": (BALL, glass, None),
        "prism": (BOX, glass.replace(abbe=40), None),
        "pane": (QUAD, pt.Glass(thin_walled=True, base_color=color), None),
        "milk": (BOX, glass, fog),
        "wax": (BOX, pt.CookTorrance(color, specular=0, mean_free_path=(0.5,) * 3), None),
        "fog": (BOX, None, fog),
        "smoke": (BOX, None, fog.replace(density=rng.uniform(0, 2, (3, 3, 3)))),
    }
    return {
        name: pt.Object(mesh, material, medium=medium, name=name)
        for name, (mesh, material, medium) in parts.items()
    }


def _motion(rng, pivot):
    return pt.Motion(
        velocity=tuple(rng.uniform(-0.6, 0.6, 3)), spin=tuple(rng.uniform(-25, 25, 3)), pivot=tuple(pivot)
    )


def random_scene(seed, is_white=False, only=None, moves=True):
    """Five objects that overlap each other, before a wall. A white scene is lit by a sky of radiance 1 alone."""
    rng = np.random.default_rng(seed)
    choices = [item for name, item in kinds(rng, is_white).items() if only is None or name in only]
    objects = [place(QUAD, pt.Lambert(1 if is_white else 0.6), translate=(0, 0, -0.4), scale=4)]
    for index in rng.choice(len(choices), 5):
        item, centre = choices[index], rng.uniform(-0.5, 0.5, 3)
        size = rng.uniform(0.7, 1.2) * (0.6 if item.mesh is BALL else 1)
        flags = {"holdout": True}, {"movable": True}, {}, {}, {}
        # What lies within a hidden, opaque solid is rightly black.
        flags += ({"visible_to_camera": False},) * (item.name not in ("matte", "mirror", "mix"))
        # Shadowless glass gives up energy by design: it refracts no light onto what it holds.
        flags += ({"casts_shadows": False},) * (item.name in ("matte", "mirror", "cutout"))
        item = item.replace(
            transform=pt.transform(translate=centre, rotate=rng.uniform(0, 90, 3), scale=size),
            **flags[rng.integers(len(flags))],
        )
        objects.append(item.replace(motion=_motion(rng, centre)) if moves and rng.random() < 0.5 else item)
    views = {"fov": 35}, {"fov": 35, "lens_radius": 0.2}, {"projection": "orthographic", "height": 2}
    camera = pt.Camera((0, 0, 3), motion=_motion(rng, (0, 0, 0)) if moves else None, **views[seed % 3])
    if only is None:  # The edge of this fog runs through the lens.
        fog = kinds(rng, is_white)["fog"]
        objects.append(fog.replace(transform=pt.transform(translate=(0.5, 0, 3))))
    if is_white:
        return pt.Scene(objects, environment=1, cameras=[camera])
    lamp = place(QUAD, glow(4), translate=(0, 2.5, 1.5), rotate=(120, 0, 0), scale=2)
    bulb = pt.PointLight(
        (-2, 0, 2), intensity=4, radius=0.7, motion=_motion(rng, (0, 0, 0)) if moves else None
    )
    return pt.Scene([*objects, lamp], lights=[bulb], environment=0.2, cameras=[camera])


def with_everything(scene):
    """Render the result with a shutter. What is added is white, and fills less than a millionth of the sky."""
    far = list(kinds(np.random.default_rng(0), is_white=True).values())
    far[0] = far[0].replace(holdout=True, motion=_SLOW)
    far.append(pt.Object(QUAD, glow(1e-9), casts_shadows=False))
    far.append(pt.Object(BOX, pt.Lambert(1), motion=pt.Motion(spin=(0, 0, 1e-3)), visible_to_camera=False))
    far = [
        item.replace(transform=pt.transform(translate=(3 * index, -_FAR, _FAR)))
        for index, item in enumerate(far)
    ]
    # Paths must find out what they start in, because this empty box moves around the camera.
    shell = pt.Object(BOX, None, pt.transform(scale=200), medium=pt.Medium(), motion=_SLOW)
    lights = [pt.PointLight((index, 0, _FAR), intensity=1e-9, motion=_SLOW) for index in range(3)]
    cameras = [
        camera.replace(motion=camera.motion or pt.Motion(velocity=(0, 0, 1e-5))) for camera in scene.cameras
    ]
    return scene.replace(
        objects=[*scene.objects, *far, shell], lights=[*scene.lights, *lights], cameras=cameras
    )
