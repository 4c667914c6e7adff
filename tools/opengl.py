"""Draws a scene's geometry with real OpenGL, for the benchmark and for the tests that use it as an oracle."""

from typing import Any

import numpy as np

import pathtracer as pt

_VERTEX = """#version 330
uniform mat4 model_view, projection;
in vec3 position; in vec2 uv; out vec3 shown;
void main() { vec4 p = model_view * vec4(position, 1); shown = vec3(uv, -p.z); gl_Position = projection * p; }
"""
_FRAGMENT = """#version 330
uniform float id; in vec3 shown; out vec4 color;
void main() { color = vec4(shown, id); }
"""
_TRIVIAL_VERTEX = """#version 330
uniform mat4 transform; in vec3 position;
void main() { gl_Position = transform * vec4(position, 1); }
"""
_TRIVIAL_FRAGMENT = "#version 330\nout vec4 color; void main() { color = vec4(1); }"


def new_context() -> Any:
    import moderngl

    return moderngl.create_standalone_context(backend="egl", require=400)


def matrices(camera: pt.Camera, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Those of gluLookAt and of gluPerspective or glOrtho, but upside down, so that row 0 is the top."""
    back = np.subtract(camera.position, camera.target)
    right = np.cross(camera.up, back)
    view = np.eye(4)
    view[:3, :3] = [axis / np.linalg.norm(axis) for axis in (right, np.cross(back, right), back)]
    view[:3, 3] = -view[:3, :3] @ camera.position
    near, far, aspect = camera.near, camera.far, size[0] / size[1]
    if camera.projection == "orthographic":
        scale, last_rows = (
            2 / camera.height,
            [[0, 0, 2 / (near - far), (near + far) / (near - far)], [0, 0, 0, 1]],
        )
    else:
        scale = 1 / np.tan(np.radians(camera.fov / 2))
        last_rows = [[0, 0, (near + far) / (near - far), 2 * near * far / (near - far)], [0, 0, -1, 0]]
    return view, np.array([[scale / aspect, 0, 0, 0], [0, -scale, 0, 0], *last_rows])


def draw(gl: Any, scene: pt.Scene, size: tuple[int, int], samples: int = 0) -> np.ndarray:
    """For each pixel: u, v, depth and object id, or zeros. With `samples`, the mean over them."""
    program = gl.program(vertex_shader=_VERTEX, fragment_shader=_FRAGMENT)
    view, projection = matrices(scene.cameras[0], size)
    program["projection"].write(_columns(projection))
    target, resolved = (_framebuffer(gl, size, count, "f4") for count in (samples, 0))
    target.use()
    target.clear()
    for number, item in enumerate(scene.objects, 1):
        gl.enable_only(gl.DEPTH_TEST | gl.CULL_FACE * item.material.cull_backfaces)
        gl.front_face = "cw" if np.linalg.det(item.transform) > 0 else "ccw"  # the image is upside down
        program["model_view"].write(_columns(view @ item.transform))
        program["id"] = number
        _vertex_array(gl, program, item.mesh, position=item.mesh.positions, uv=item.mesh.uvs).render()
    gl.copy_framebuffer(resolved, target)
    return np.frombuffer(resolved.read(components=4, dtype="f4"), np.float32).reshape(size[1], size[0], 4)


def trivial_drawer(gl: Any, mesh: pt.Mesh, camera: pt.Camera, size: tuple[int, int]) -> Any:
    """A function that clears, and draws the mesh in one colour with a depth test. All is uploaded before."""
    program = gl.program(vertex_shader=_TRIVIAL_VERTEX, fragment_shader=_TRIVIAL_FRAGMENT)
    view, projection = matrices(camera, size)
    program["transform"].write(_columns(projection @ view))
    target, vertices = (
        _framebuffer(gl, size, 0, "f1"),
        _vertex_array(gl, program, mesh, position=mesh.positions),
    )

    def frame() -> None:
        target.use()
        target.clear()
        gl.enable_only(gl.DEPTH_TEST)
        vertices.render()
        gl.finish()

    return frame


def _framebuffer(gl: Any, size: tuple[int, int], samples: int, kind: str) -> Any:
    return gl.framebuffer(
        gl.renderbuffer(size, samples=samples, dtype=kind), gl.depth_renderbuffer(size, samples=samples)
    )


def _vertex_array(gl: Any, program: Any, mesh: pt.Mesh, **attributes: np.ndarray) -> Any:
    buffers = [
        (gl.buffer(rows.astype("f4").tobytes()), f"{rows.shape[1]}f", name)
        for name, rows in attributes.items()
    ]
    return gl.vertex_array(program, buffers, gl.buffer(mesh.triangles.tobytes()))


def _columns(matrix: np.ndarray) -> bytes:
    return matrix.T.astype("f4").tobytes()
