"""Writes small MaterialX documents, and draws their graphs with the GLSL that MaterialX itself generates."""

import itertools
from typing import NamedTuple

import numpy as np

_numbers = itertools.count()


class Node(NamedTuple):
    name: str
    type: str
    xml: tuple[str, ...]
    output: str = ""

    def out(self, output, kind):
        return self._replace(output=output, type=kind)


class Typed(NamedTuple):
    """A value whose type cannot be told from Python's, with any more attributes."""

    type: str
    value: object
    more: str = ""


def color(*values, space=""):
    return Typed(f"color{len(values)}", values, f'colorspace="{space}"' * bool(space))


def file(name, space=""):
    return Typed("filename", name, f'colorspace="{space}"' * bool(space))


def _input(name, value):
    if isinstance(value, Node):
        output = f'output="{value.output}"' * bool(value.output)
        return f'<input name="{name}" type="{value.type}" nodename="{value.name}" {output}/>'
    if not isinstance(value, Typed):
        kinds = {bool: "boolean", int: "integer", float: "float", str: "string"}
        value = Typed(kinds.get(type(value)) or f"vector{len(value)}", value)
    text = ", ".join(map(str, value.value)) if isinstance(value.value, tuple) else str(value.value)
    text = text.lower() if value.type == "boolean" else text.replace("<", "&lt;")
    return f'<input name="{name}" type="{value.type}" value="{text}" {value.more}/>'


def node(category, kind, x=None, name=None, **inputs):
    """`x` is the input that is called "in"."""
    inputs = inputs if x is None else {"in": x} | inputs
    name = name or f"{category}{next(_numbers)}_"
    own = f'<{category} name="{name}" type="{kind}">{"".join(itertools.starmap(_input, inputs.items()))}</{category}>'
    before = [line for value in inputs.values() if isinstance(value, Node) for line in value.xml]
    return Node(name, kind, (*dict.fromkeys(before), own))


def material(category, name="M", **inputs):
    return node(
        "surfacematerial", "material", name=name, surfaceshader=node(category, "surfaceshader", **inputs)
    )


def write(path, *parts, attributes=""):
    lines = dict.fromkeys(line for part in parts for line in (part.xml if isinstance(part, Node) else [part]))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'<materialx version="1.39" {attributes}>\n' + "\n".join(lines) + "\n</materialx>")
    return path


def grid(side):
    """Returns our texture coordinates, and the positions, of the pixels that `drawn_by_materialx` gives."""
    s, t = (part.ravel() for part in np.meshgrid(*[(np.arange(side) + 0.5) / side] * 2))
    return np.column_stack([s, 1 - t]), np.column_stack([2 * s - 1, 2 * t - 1, np.full(len(s), 0.3)])


def drawn_by_materialx(context, path, name, side):
    """Returns the (side * side, 3) values of the node of that name, over a square."""
    import MaterialX as mx
    from MaterialX import PyMaterialXGenGlsl, PyMaterialXGenShader
    from PIL import Image

    document, library, folders = mx.createDocument(), mx.createDocument(), mx.getDefaultDataSearchPath()
    mx.loadLibraries(mx.getDefaultDataLibraryFolders(), folders, library)
    mx.readFromXmlFile(document, str(path))
    document.setDataLibrary(library)
    generator = PyMaterialXGenGlsl.GlslShaderGenerator.create()
    colors = PyMaterialXGenShader.DefaultColorManagementSystem.create(generator.getTarget())
    colors.loadLibrary(library)
    generator.setColorManagementSystem(colors)
    settings = PyMaterialXGenShader.GenContext(generator)
    settings.registerSourceCodeSearchPath(folders)
    settings.getOptions().targetColorSpaceOverride = "lin_rec709"
    output = document.addOutput("shown", document.getNode(name).getType())
    output.setNodeName(name)
    shader = generator.generate("shown", output, settings)
    program = context.program(*(shader.getSourceCode(stage) for stage in ("vertex", "pixel")))
    for unit, port in enumerate(shader.getStage("pixel").getUniformBlock("PublicUniforms")):
        if port.getType().getName() == "filename":
            texels = np.asarray(Image.open(path.parent / port.getValueString()).convert("RGBA"))[::-1]
            texture = context.texture(
                texels.shape[1::-1], 4, (texels / 255).astype("f4").tobytes(), dtype="f4"
            )
            texture.use(unit)
            program[port.getVariable()] = unit
    corners = np.array([(0, 0), (1, 0), (0, 1), (1, 1)], "f4")
    columns = {"i_texcoord_0": corners, "i_position": np.column_stack([2 * corners - 1, [0.3] * 4])}
    buffers = [
        (context.buffer(rows.astype("f4").tobytes()), f"{rows.shape[1]}f", key)
        for key, rows in columns.items()
        if key in program
    ]
    for key in program:
        if key.endswith("Matrix"):
            program[key] = np.eye(4).ravel()
    target = context.simple_framebuffer((side, side), dtype="f4")
    target.use()
    context.vertex_array(program, buffers).render(context.TRIANGLE_STRIP)
    return np.frombuffer(target.read(dtype="f4"), "f4").reshape(-1, 3)


# A shader inherits from another, and a node names the colour space of its graph's file.
EXPOSED = """
<nodegraph name="graph">
  <input name="map" type="filename" value="a.png"/>
  <image name="image" type="color3">
    <input name="file" type="filename" interfacename="map" colorspace="srgb_texture"/>
  </image>
  <output name="out" type="color3" nodename="image"/>
</nodegraph>
<gltf_pbr name="parent" type="surfaceshader">
  <input name="base_color" type="color3" nodegraph="graph"/> <input name="ior" type="float" value="2"/>
</gltf_pbr>
<gltf_pbr name="child" type="surfaceshader" inherit="parent"><input name="ior" type="float" value="3"/></gltf_pbr>
<dot name="bend" type="surfaceshader"><input name="in" type="surfaceshader" nodename="child"/></dot>
<surfacematerial name="M" type="material">
  <input name="surfaceshader" type="surfaceshader" nodename="bend"/>
</surfacematerial>"""
