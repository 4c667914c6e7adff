"""Writes Mitsuba XML: a few things before a painted wall, under a sky and a lamp."""

from tests.support.foreign import SIZE

LOOK = 'lookat origin="1, 1.5, 4" target="0, 0, 0" up="0.1, 1, 0"'
TURN = ('scale x="1.1" y="0.8" z="0.9"', 'rotate y="1" angle="-25"', 'translate x="0.2"')
ROLL = ('rotate x="1" angle="-40"', 'rotate y="1" angle="50"')
MIRROR = 'scale x="-1"'


def xml(body, version="3.0.0"):
    return f'<scene version="{version}">\n{body}\n</scene>\n'


def plugin(tag, kind, *children, **values):
    """A value's tag follows from its Python type: a tuple is a colour, and a list a point."""
    tags = {bool: "boolean", int: "integer", float: "float", str: "string", tuple: "rgb", list: "point"}
    for name, value in values.items():
        text = ", ".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
        text = text.lower() if isinstance(value, bool) else text
        named = text.replace(" ", f' name="{name}" ', 1)
        children += (
            named if text.startswith("<") else f'<{tags[type(value)]} name="{name}" value="{text}"/>',
        )
    return f'<{tag} type="{kind}">{"".join(children)}</{tag}>'


def steps(*elements, name="to_world"):
    return f'<transform name="{name}">{"".join(f"<{element}/>" for element in elements)}</transform>'


def bitmap(name="colours.png", *children, **values):
    return plugin("texture", "bitmap", *children, filename=name, **values)


def attribute(name, **values):
    return plugin("texture", "mesh_attribute", f'<string name="name" value="{name}"/>', **values)


def bsdf(kind, *children, **values):
    return plugin("bsdf", kind, *children, **values)


def sensor(kind="perspective", *placing, rfilter="box", border=False, film=(), **values):
    size = {"width": SIZE[0], "height": SIZE[1]} | dict(film)
    film = plugin("film", "hdrfilm", plugin("rfilter", rfilter), sample_border=border, **size)
    return plugin("sensor", kind, steps(*placing or [LOOK]), film, **values)


PAINTED, SKY = bsdf("diffuse", reflectance=bitmap()), plugin("emitter", "envmap", filename="sky.exr")
LAMP = plugin("emitter", "point", position=[2, 2, 3], intensity=(20, 18, 15))
FLOOR = plugin("shape", "rectangle", steps('scale value="3"', 'translate z="-1.2"'), PAINTED)


def shape(kind, *placing, material=PAINTED, **values):
    return plugin("shape", kind, steps(*placing or TURN), material, **values)


def stage(*things, lights=SKY + LAMP, camera=None, depth=4, integrator="path", **options):
    integrator = plugin("integrator", integrator, max_depth=depth, **options)
    return xml("\n".join([integrator, camera or sensor(fov=45.0), lights, FLOOR, *things]))


def glowing(kind, *placing, radiance=(3, 2, 1), **values):
    return shape(kind, *placing, material=plugin("emitter", "area", radiance=radiance), **values)


def ball(material):
    return stage(shape("sphere", *ROLL, material=material), depth=8)


def glass_ball(material):
    """Mitsuba cannot find a point light through glass, so this has a large lamp."""
    lamp = glowing("rectangle", 'rotate x="1" angle="180"', 'translate x="2" z="3"', radiance=(9, 8, 7))
    return stage(shape("sphere", *ROLL, material=material), lamp, lights=SKY, depth=8)


def sheet(material, *placing):
    return stage(shape("rectangle", *placing, material=material))


CUBE = shape("cube", 'scale value="0.7"', *ROLL)
