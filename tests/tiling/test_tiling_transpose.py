"""Transpose plans, their hash and their cache."""

import array
import math
import struct

import mmh3
import numpy as np
import pytest

from fastgeom import tiling
from fastgeom.tiling import Strategy, murmur_hash, plan_transpose
from fastgeom.tiling._hash import PackedKey


def test_strategy_keys():
    names = ["TENSOR_MOVE", "SMALL_SHAPE", "CUT_ONCE", "CUT_TWICE", "N_LAST_TRANSPOSE", "BIG_DIM"]
    assert [Strategy[name] for name in names] == list(range(10000, 10006))


@pytest.mark.parametrize(
    ("shape", "axes", "strategy"),
    [
        ((), (), "TENSOR_MOVE"),
        ((4000, 1, 4000), (1, 0, 2), "TENSOR_MOVE"),
        ((4000, 0, 4000), (2, 1, 0), "TENSOR_MOVE"),
        ((999, 1001), (1, 0), "SMALL_SHAPE"),
        ((1000, 1000), (1, 0), "CUT_TWICE"),
        ((200, 200, 32), (1, 0, 2), "N_LAST_TRANSPOSE"),
        ((200, 200, 4, 8), (1, 0, 2, 3), "N_LAST_TRANSPOSE"),
        ((200, 200, 31), (1, 0, 2), "CUT_ONCE"),
        ((2000, 200, 31), (1, 0, 2), "CUT_TWICE"),
        ((2048, 2048), (1, 0), "CUT_TWICE"),
        ((1000000, 3), (1, 0), "CUT_ONCE"),
        ((3, 1000000), (1, 0), "CUT_ONCE"),
        ((252, 100000), (1, 0), "CUT_ONCE"),
        ((253, 100000), (1, 0), "CUT_TWICE"),
        ((100000, 251), (1, 0), "CUT_ONCE"),
        ((100000, 252), (1, 0), "CUT_TWICE"),
        ((16,) * 5, (4, 3, 2, 1, 0), "CUT_TWICE"),
        ((16,) * 6, (5, 4, 3, 2, 1, 0), "BIG_DIM"),
    ],
)
def test_strategy(shape, axes, strategy):
    for cores in (1, 48):
        assert plan_transpose(shape, axes, 4, cores=cores).strategy.name == strategy


def test_the_buffer_decides_between_the_cuts():
    assert plan_transpose((2048, 2048), (1, 0), 4, cores=1, buffer_bytes=2**25).strategy is Strategy.CUT_ONCE


@pytest.mark.parametrize(
    ("shape", "axes", "reduced"),
    [
        ((2, 3, 4, 5), (0, 2, 3, 1), ((2, 3, 20), (0, 2, 1))),
        ((2, 1, 3, 4), (-1, 0, 2, 1), ((6, 4), (1, 0))),
        ((2, 3, 4), None, ((2, 3, 4), (2, 1, 0))),
        ((1, 1), (1, 0), ((), ())),
        ((2, 0, 3), (0, 2, 1), ((2, 0, 3), (0, 2, 1))),
    ],
)
def test_axes_are_dropped_and_fused(shape, axes, reduced):
    plan = plan_transpose(shape, axes, 1, cores=1)
    assert (plan.shape, plan.axes) == reduced


def test_tiles_fit_the_buffer_and_fall_evenly_to_the_cores(rng):
    seen = set()
    for _ in range(1500):
        rank, cores, itemsize = rng.integers(1, 9), int(rng.integers(1, 100)), int(2 ** rng.integers(4))
        shape = (10 ** (rng.uniform(0, 9) * rng.dirichlet(np.ones(rank)))).astype(int)
        plan = plan_transpose(shape, rng.permutation(rank), itemsize, cores=cores)
        seen.add(plan.strategy)
        tiles = math.prod(math.ceil(length / tile) for length, tile in zip(plan.shape, plan.tile, strict=True))
        shares = [tiles // cores + (core < tiles % cores) for core in range(cores)]
        assert list(plan.ranges) == [(sum(shares[:core]), sum(shares[: core + 1])) for core in range(cores)]
        assert tiles >= 0.9 * cores or tiles == shape.prod()
        assert math.prod(plan.tile) * itemsize <= 253952
        partial = sum(1 < tile < length for length, tile in zip(plan.shape, plan.tile, strict=True))
        assert partial <= (1 if plan.strategy is Strategy.CUT_ONCE else 2)
    assert seen == set(Strategy)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"shape": (2, -1)}, "none negative"),
        ({"shape": (2**40, 2**40)}, r"under 2\*\*63 bytes"),
        ({"axes": (0, 0)}, "axes must be a permutation"),
        ({"itemsize": 0}, "itemsize must be at least 1"),
        ({"buffer_bytes": 0}, "buffer_bytes must be at least 1"),
        ({"cores": 0}, "cores must be at least 1"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        plan_transpose(**{"shape": (2, 3), "axes": (1, 0), "itemsize": 4, "cores": 1, **arguments})


def test_hash_vectors():
    vectors = {b"": 0x737948B2, b"abc": 0x9C839A96, b"abcd": 0x0FA3CC78, b"abcde": 0x7DF763F6}
    vectors |= {b"abcdX": 0x7DF763F6, b"abcdefg": 0xDC5BA8F5}
    assert {data: murmur_hash(data) for data in vectors} == vectors


def test_hash_is_murmur3_with_the_first_bytes_as_its_tail(rng):
    for length in range(70):
        data, seed, tail = rng.bytes(length), int(rng.integers(2**32)), length % 4
        assert murmur_hash(data, seed) == mmh3.hash(data[: length - tail] + data[:tail], seed, signed=False)


def test_hash_takes_any_bytes_like_object():
    numbers = np.arange(12, dtype=np.uint16)
    forms = [bytearray(numbers), array.array("H", numbers), numbers.reshape(3, 4), np.repeat(numbers, 2)[::2]]
    assert {murmur_hash(form) for form in forms} == {murmur_hash(numbers.tobytes())}
    with pytest.raises(TypeError, match="data must be bytes-like, got str"):
        murmur_hash("abc")
    with pytest.raises(ValueError, match="seed must be at most 4294967295"):
        murmur_hash(b"", 2**32)


def test_the_cache_holds_at_most_500_plans():
    tiling.cache_clear()
    plans = [plan_transpose((n, 3), (1, 0), 4, cores=2) for n in range(2, 602)]
    assert plan_transpose((601, 3), (1, 0), 4, cores=2) is plans[-1]
    assert tiling.cache_info() == (1, 600, 500, 500)


def test_a_real_collision_gets_its_own_plan(rng, monkeypatch):
    shapes = {}
    for shape in map(tuple, rng.integers(2, 10**6, (400_000, 2)).tolist()):
        other = shapes.setdefault(mmh3.hash(struct.pack("<7q", 4, 1, 253952, *shape, 1, 0), 271828), shape)
        if other != shape:
            break
    hashes, key_hash = set(), PackedKey.__hash__
    monkeypatch.setattr(PackedKey, "__hash__", lambda key: hashes.add(key_hash(key)) or key_hash(key))
    assert [plan_transpose(one, (1, 0), 4, cores=1).shape for one in (shape, other) * 2] == [shape, other] * 2
    assert other != shape
    assert len(hashes) == 1
