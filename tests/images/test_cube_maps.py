import numpy as np
import pytest

import pathtracer as pt
from pathtracer.images.cube_map import latlong_directions

SHADERS = {
    "vertex_shader": """#version 330
        uniform samplerCube cube;
        in vec3 direction;
        out vec3 color;
        void main() { color = texture(cube, direction).rgb; }""",
    "varyings": ["color"],
}


def test_a_cube_is_read_as_opengl_reads_it(gl, tmp_path):
    faces = np.random.default_rng(0).random((6, 8, 8, 3), np.float32)
    for index, face in enumerate(faces):
        pt.Image(face, np.ones((8, 8))).save(tmp_path / f"{index}.exr")
    (tmp_path / "a.toml").write_text(f"environment.cube = {[f'{index}.exr' for index in range(6)]}")
    ours, directions = pt.load(tmp_path / "a.toml").environment.radiance, latlong_directions(16)
    gl.simple_framebuffer((1, 1)).use()
    gl.texture_cube((8, 8), 3, faces.tobytes(), dtype="f4").use()
    colors = gl.buffer(reserve=ours.nbytes)
    gl.vertex_array(
        gl.program(**SHADERS), gl.buffer(directions.astype("f4").tobytes()), "direction"
    ).transform(colors)
    theirs = np.frombuffer(colors.read(), "f4").reshape(ours.shape)
    sizes = np.sort(np.abs(directions), axis=2)
    off_the_seams = sizes[..., 1] < 7 / 8 * sizes[..., 2]
    assert ours[off_the_seams] == pytest.approx(theirs[off_the_seams], abs=0.01)


@pytest.mark.parametrize("faces", [np.ones((5, 2, 2, 3)), np.ones((6, 2, 3, 3)), "sky.hdr"])
def test_what_is_no_cube_is_refused(faces):
    with pytest.raises(pt.InputError, match="six square images"):
        pt.Environment.from_cube(faces)
