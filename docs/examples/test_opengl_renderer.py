"""A small OpenGL renderer, tested against ground truth. It needs `pip install moderngl`."""

import moderngl
import numpy as np
import pytest

import pathtracer as pt
from pathtracer.testing import assert_matches

SIZE = (128, 96)
SCENE = pt.Scene(
    [
        pt.Object(pt.shapes.sphere(64), pt.Lambert((0.8, 0.3, 0.1))),
        pt.Object(pt.shapes.quad(), pt.Lambert(0.5), pt.transform(translate=(0, 0, -1), scale=9)),
    ],
    lights=[pt.PointLight((2, 2, 3), intensity=20)],
    cameras=[pt.Camera((0, 0, 4))],
)
VERTEX = """#version 330
uniform mat4 model, view_projection;
in vec3 position, normal;
out vec3 p, n;
void main() {
    p = vec3(model * vec4(position, 1));
    n = transpose(inverse(mat3(model))) * normal;
    gl_Position = view_projection * vec4(p, 1);
}"""
FRAGMENT = """#version 330
uniform vec3 albedo, light, intensity;
in vec3 p, n;
out vec4 color;
void main() {
    vec3 l = light - p;
    float cosine = max(dot(normalize(n), normalize(l)), 0);
    color = vec4(albedo / 3.14159265 * intensity * cosine / dot(l, l), 1);
}"""


def view_projection(camera: pt.Camera, near: float = 0.1, far: float = 100) -> np.ndarray:
    axes = camera.axes() * [[1], [1], [-1]]
    view = np.vstack([np.column_stack([axes, -axes @ camera.position]), [0, 0, 0, 1]])
    focal = 1 / np.tan(np.radians(camera.fov / 2))
    projection = np.diag([focal * SIZE[1] / SIZE[0], focal, (near + far) / (near - far), 0])
    projection[2, 3], projection[3, 2] = 2 * near * far / (near - far), -1
    return projection @ view


def draw(scene: pt.Scene, fragment: str = FRAGMENT) -> np.ndarray:
    with moderngl.create_standalone_context(backend="egl") as gl:
        program, (light,) = gl.program(vertex_shader=VERTEX, fragment_shader=fragment), scene.lights
        program["view_projection"] = view_projection(scene.cameras[0]).T.ravel()
        program["light"], program["intensity"] = light.position, np.multiply(light.color, light.intensity)
        target = gl.simple_framebuffer(SIZE, dtype="f4")
        target.use()
        target.clear()
        gl.enable(gl.DEPTH_TEST)
        for item in scene.objects:
            program["model"], program["albedo"] = item.transform.T.ravel(), item.material.base_color
            mesh = item.mesh
            normals = np.tile((0, 0, 1), (len(mesh.positions), 1)) if mesh.normals is None else mesh.normals
            vertices = gl.buffer(np.hstack([mesh.positions, normals]).astype("f4"))
            gl.vertex_array(
                program, [(vertices, "3f 3f", "position", "normal")], gl.buffer(mesh.triangles)
            ).render()
        return np.frombuffer(target.read(dtype="f4"), "f4").reshape(SIZE[1], SIZE[0], 3)[::-1]


def test_direct_light():
    """Just what this renderer sets out to draw: direct light, without shadows."""
    assert_matches(draw(SCENE), SCENE, max_bounces=1, shadows=False)


def test_a_forgotten_pi_is_named(ground_truth):
    """Against an image, which is rendered once and kept."""
    truth = ground_truth(SCENE, size=SIZE, spp=16, max_bounces=1, shadows=False, filter="center")
    with pytest.raises(AssertionError, match=r"gain: .* pi"):
        assert_matches(draw(SCENE, FRAGMENT.replace(" / 3.14159265", "")), truth)
