"""Owen-scrambled Sobol points, keyed on seed, pixel, replicate, sample and dimension.

Burley, Practical Hash-based Owen Scrambling (2020): the first two Sobol dimensions serve every pair of
random numbers, each time with its own shuffle of the index and its own scramble of the digits. Up to the fourth
vertex, the shuffle of the index's lowest bits is that of `pairing`.
"""

from typing import Any

from pathtracer.compute.types import SamplerRef, ValueRef, f32, i32, ti, u32, uvec2, uvec4, vec2
from pathtracer.sampling.pairing import BITS, PAIRING

# A sampler stands for one sample of one sequence. The index has its bits reversed, as the shuffle needs them.
Sampler: Any = ti.types.struct(key=u32, reversed_index=u32)
# Each number of a path vertex has a fixed use, so that no branch can shift another number's dimension.
# The integers have 32 random bits, for choices finer than a float resolves.
VertexNumbers: Any = ti.types.struct(light=uvec2, environment=uvec2, direction=vec2, lobe=f32, roulette=f32)
CameraNumbers: Any = ti.types.struct(film=vec2, lens=vec2, time=f32)
_Pairs: Any = ti.types.struct(x=uvec4, y=uvec4)

CAMERA = -1  # The numbers of this vertex choose the camera ray.
_TIME = 0x54000000  # This names the random number of a path's time.
_PAIRS_PER_VERTEX, _PAIRED_ROWS = 4, len(PAIRING)


@ti.func
def mix(value: ValueRef) -> Any:
    """Hashes a 32-bit integer, or each component of a vector of them, with full avalanche (Wellons's lowbias32)."""
    x = (value ^ (value >> 16)) * u32(0x7FEB352D)
    x = (x ^ (x >> 15)) * u32(0x846CA68B)
    return x ^ (x >> 16)


@ti.func
def _reverse_bits(value: ValueRef) -> Any:
    x = (value << 16) | (value >> 16)
    for shift, mask in ti.static(((8, 0x00FF00FF), (4, 0x0F0F0F0F), (2, 0x33333333), (1, 0x55555555))):
        x = ((x & u32(mask)) << shift) | ((x >> shift) & u32(mask))
    return x


@ti.func
def _scramble(value: ValueRef, key: ValueRef) -> Any:
    """Flips each bit by a hash of the lower ones: Laine and Karras's permutation, with Vegdahl's constants."""
    x = ((value ^ (value * u32(0x3D20ADEA))) + key) * ((key >> 16) | u32(1))
    x ^= x * u32(0x05526C56)
    return x ^ (x * u32(0x53A22864))


@ti.func
def _pairs(sampler: SamplerRef, first_pair: u32, is_paired: i32, pairing: u32) -> _Pairs:
    key = mix(sampler.key + (uvec4(0, 1, 2, 3) + first_pair) * u32(0x9E3779B9))
    # With their digits reversed, the first dimension is the index, and the second its product with Pascal's matrix.
    shuffled = sampler.reversed_index & ti.select(is_paired, u32(2 ** (32 - BITS) - 1), u32(2**32 - 1))
    low = (ti.select(is_paired, pairing, u32(0)) >> uvec4(0, 8, 16, 24)) & u32(2**BITS - 1)
    x = _reverse_bits(_scramble(shuffled, key)) ^ low
    y = x
    for shift, mask in ti.static(
        ((1, 0x55555555), (2, 0x33333333), (4, 0x0F0F0F0F), (8, 0xFF00FF), (16, 0xFFFF))
    ):
        y ^= (y >> shift) & u32(mask)
    x_key = mix(key + u32(1))
    y_key = mix(key + u32(2))
    return _Pairs(_reverse_bits(_scramble(x, x_key)), _reverse_bits(_scramble(y, y_key)))


@ti.func
def to_unit(bits: ValueRef) -> Any:
    """Maps 32 random bits to the centre of one of 2^23 cells, so the result lies strictly between 0 and 1."""
    return (ti.cast(ti.cast(bits >> 9, i32), f32) + 0.5) * 2.0**-23


@ti.func
def sequence_key(seed: uvec2, x: i32, y: i32, replicate: i32) -> u32:
    pixel = mix(seed.x ^ u32(x | (y << 16)))
    return mix(pixel + seed.y + u32(replicate) * u32(0x632BE5AB))


@ti.func
def sampler_at(key: u32, index: u32) -> Sampler:
    return Sampler(key, _reverse_bits(index))


@ti.func
def independent_sampler(sampler: SamplerRef) -> Sampler:
    """Gives the sample scrambles of its own, which makes it independent of the sequence's other samples."""
    index_hash = mix(sampler.reversed_index + u32(0x9E3779B9))
    return Sampler(sampler.key ^ index_hash, sampler.reversed_index)


@ti.func
def pairing_index(index: i32, vertex: i32) -> i32:
    """Returns the index into the flattened PAIRING of the word that `vertex_numbers` needs for this sample."""
    return ti.min(vertex - CAMERA, _PAIRED_ROWS - 1) * 2**BITS + (index & (2**BITS - 1))


@ti.func
def vertex_numbers(sampler: SamplerRef, vertex: i32, pairing: u32) -> VertexNumbers:
    pairs = _pairs(sampler, u32(vertex * _PAIRS_PER_VERTEX), vertex - CAMERA < _PAIRED_ROWS, pairing)
    light, environment, direction, choices = [uvec2(pairs.x[i], pairs.y[i]) for i in range(4)]
    lobe, roulette = to_unit(choices)
    return VertexNumbers(light, environment, to_unit(direction), lobe, roulette)


@ti.func
def camera_numbers(sampler: SamplerRef, pairing: u32) -> CameraNumbers:
    """The time has a shuffle of its own. Unshuffled, it would go in step with the first vertex's choice of a light."""
    numbers = vertex_numbers(sampler, CAMERA, pairing)
    return CameraNumbers(
        numbers.direction, vec2(numbers.lobe, numbers.roulette), keyed_number(sampler, u32(_TIME))
    )


@ti.func
def keyed_number(sampler: SamplerRef, name: u32) -> f32:
    """Returns a number from a further dimension, chosen by `name`, for a decision with no fixed place in the path."""
    key = mix(sampler.key ^ name)
    index = _reverse_bits(_scramble(sampler.reversed_index, key))
    digits_key = mix(key + u32(1))
    return to_unit(_reverse_bits(_scramble(index, digits_key)))
