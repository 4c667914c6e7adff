"""Procedural textures in float64, straight from the manual's words. Nothing here is shared with the kernels."""

import itertools

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

import pathtracer as pt

# Perlin's table of 2002: the middles of a cube's edges, and four of them again.
GRADIENTS = np.array(
    [
        (1, 1, 0), (-1, 1, 0), (1, -1, 0), (-1, -1, 0), (1, 0, 1), (-1, 0, 1), (1, 0, -1), (-1, 0, -1),
        (0, 1, 1), (0, -1, 1), (0, 1, -1), (0, -1, -1), (1, 1, 0), (0, -1, 1), (-1, 1, 0), (0, -1, -1),
    ]
)  # fmt: skip
KNIGHTS = np.array([(1, 2), (-1, 2), (1, -2), (-1, -2), (2, 1), (2, -1), (-2, 1), (-2, -1)])
SEED_STRIDES = np.array([0x2545F491, 0x4F6CDD1D, 0x1B873593])
OPERATIONS = {
    "add": np.add, "subtract": np.subtract, "multiply": np.multiply, "divide": np.divide, "power": np.power,
    "min": np.minimum, "max": np.maximum, "greater": np.greater, "atan2": np.arctan2, "abs": lambda x, _: np.abs(x),
    "floor": lambda x, _: np.floor(x), "sin": lambda x, _: np.sin(x), "log": lambda x, _: np.log(x),
}  # fmt: skip
MODES = {"repeat": "grid-wrap", "clamp": "nearest", "mirror": "reflect"}


def rotated(word, bits):
    return word * 2**bits % 2**32 + word // 2 ** (32 - bits)


def jenkins(cells):
    """Is lookup3's hash of keys of up to four words."""
    key = np.pad(cells, ((0, 0), (0, 4 - cells.shape[1]))).T
    words = list((key[:3] + 0xDEADBEEF + 4 * cells.shape[1] + 13) % 2**32)
    for bits in [4, 6, 8, 16, 19, 4] * (cells.shape[1] == 4):
        a, b, c = words
        words = [b, (c + b) % 2**32, (a - c) % 2**32 ^ rotated(c, bits)]
    words[0] = (words[0] + key[3]) % 2**32
    for round_, bits in enumerate([14, 11, 25, 16, 4, 14, 24]):
        changed, other = (round_ + 2) % 3, words[(round_ + 1) % 3]
        words[changed] = ((words[changed] ^ other) - rotated(other, bits)) % 2**32
    return words[2]


def perlin(points, seed=0, component=0):
    total, size = 0, points.shape[1]
    gradients, gain = (GRADIENTS, 0.982) if size == 3 else (KNIGHTS, 0.6616)
    for corner in itertools.product([0, 1], repeat=size):
        cells = np.floor(points).astype(np.int64) + corner
        offsets = points - cells
        near = 1 - np.abs(offsets)
        weights = (6 * near**5 - 15 * near**4 + 10 * near**3).prod(axis=-1)
        codes = jenkins(cells + seed * SEED_STRIDES[:size]) // 256**component
        total += weights * (gradients[codes % len(gradients)] * offsets).sum(axis=-1)
    return gain * total


def worley(points, pattern):
    size, found = points.shape[1], []
    for offset in itertools.product([-1, 0, 1], repeat=size):
        cells = np.floor(points).astype(np.int64) + offset
        keys = cells + pattern.seed * SEED_STRIDES[:size]
        places = np.transpose([jenkins(np.insert(keys, size, axis, axis=1)) for axis in range(size)]) / 2**32
        distances = np.linalg.norm(cells + 0.5 + pattern.jitter * (places - 0.5) - points, axis=1)
        found.append((distances, jenkins(keys) / 2**32))
    distances, values = np.swapaxes(found, 0, 1)
    chosen = distances.argsort(axis=0)[pattern.rank], np.arange(len(points))
    return (values if pattern.solid else distances)[chosen]


def unturned(pattern, vectors):
    return Rotation.from_euler("xyz", pattern.rotate, degrees=True).inv().apply(vectors)


def reference(texture, uv, position, normal, gives_color=True):
    """Gives (n, 3) values. `uv` has two columns for each set; the others are in object space."""

    def of(part, gives_color=gives_color, uv=uv):
        return reference(part, uv, position, normal, gives_color)

    def blend(amount):
        amount = np.clip(amount, 0, 1)[:, None]
        return of(texture.color0) * (1 - amount) + of(texture.color1) * amount

    def coordinates():
        if getattr(texture, "space", "uv") == "object":
            return position
        return np.column_stack([uv[:, 2 * texture.uv_set :][:, :2], np.zeros(len(uv))])

    def mapped():
        return np.column_stack([coordinates(), np.ones(len(uv))]) @ np.transpose(texture.matrix)

    def cells(points):
        return unturned(texture, points - texture.translate) * texture.scale

    match texture:
        case pt.Texture():
            u, v = np.array(texture.uv_transform) @ np.vstack([coordinates()[:, :2].T, np.ones(len(uv))])
            image = texture.image / (255 if texture.image.dtype == np.uint8 else 1)
            image = image if texture.image.dtype != np.uint16 else image / 65535
            image = np.dstack(
                [image[..., [0, 0, 0]] if image.shape[2] == 1 else image, np.ones(image.shape[:2])]
            )
            is_auto = texture.color_space == "auto" and gives_color and texture.image.dtype == np.uint8
            if (is_auto or texture.color_space == "srgb") and texture.channel != "a":
                image = np.where(image <= 0.04045, image / 12.92, ((image + 0.055) / 1.055) ** 2.4)
            image = image[..., ["rgba".index(name) for name in texture.channel or "rgb"]]
            order = int(texture.filter == "bilinear")
            places = [v * image.shape[0] - 0.5, u * image.shape[1] - 0.5]
            planes = [
                ndimage.map_coordinates(plane.astype(float), places, order=order, mode=MODES[texture.wrap[0]])
                for plane in np.moveaxis(image, 2, 0)
            ]
            return np.column_stack(planes) * texture.scale + texture.offset
        case pt.Checker():
            return blend(np.floor(cells(coordinates()) + 1e-4 * (texture.space == "object")).sum(axis=1) % 2)
        case pt.Noise():
            points, octaves = cells(mapped())[:, : texture.dimensions], range(texture.octaves)
            layers = [
                perlin(points * texture.lacunarity**k, texture.seed, texture.component) for k in octaves
            ]
            return blend(0.5 + 0.5 * np.average(layers, 0, [texture.roughness**k for k in octaves]))
        case pt.Cells():
            return np.tile(worley(cells(mapped())[:, : texture.dimensions], texture)[:, None], 3)
        case pt.Coordinates():
            return mapped()
        case pt.Arithmetic():
            with np.errstate(all="ignore"):
                result = OPERATIONS[texture.operation](of(texture.first), of(texture.second))
            return np.where(np.isfinite(result), result, 0) * texture.scale + texture.offset
        case pt.MixTexture():
            return blend(of(texture.amount, False)[:, 0])
        case pt.Ramp():
            offsets, line = coordinates() - texture.start, np.subtract(texture.end, texture.start)
            t = np.linalg.norm(offsets, axis=1) if texture.radial else offsets @ line / np.linalg.norm(line)
            t = of(texture.input, False)[:, 0] if texture.input else t / np.linalg.norm(line)
            colors, count = np.array(texture.colors), len(texture.colors)
            if texture.interpolation == "constant":
                return colors[(np.digitize(t, texture.positions or np.arange(count) / count) - 1).clip(0)]
            index = np.interp(t, texture.positions or np.linspace(0, 1, count), range(count))
            if texture.interpolation == "smooth":
                index = np.floor(index) + 3 * (index % 1) ** 2 - 2 * (index % 1) ** 3
            return np.column_stack([np.interp(index, range(count), channel) for channel in colors.T])
        case pt.Triplanar():
            (x, y, z), facing = cells(position).T, unturned(texture, normal)
            sx, sy, sz = np.where(facing < 0, -1, 1).T
            views = [
                of(texture.texture, uv=np.column_stack(p) + 0.5)
                for p in ((-sx * z, -y), (x, sy * z), (sz * x, -y))
            ]
            weights = np.abs(facing.T[..., None]) ** texture.sharpness
            return (views * weights).sum(axis=0) / weights.sum(axis=0)
    return np.broadcast_to(texture, (len(position), 3)).astype(float)
