"""fastgeom.fp16, against Python's own floats and rational arithmetic."""

import functools
import math
import struct
from fractions import Fraction

import numpy as np
import pytest

from fastgeom import fp16

pytestmark = pytest.mark.usefixtures("isa")

EVERY_HALF = np.arange(2**16, dtype=np.uint16).view(np.float16)


def rounded(value, formats):
    """Round through "f" (float32) and "e" (half)."""
    for code in formats:
        try:
            (value,) = struct.unpack(code, struct.pack(code, value))
        except OverflowError:
            return math.copysign(math.inf, value)
    return value


def whole(rounding):
    return lambda x: math.copysign(rounding(x), x) if math.isfinite(x) else x


UNARY = {
    "exp": lambda x: math.inf if x > 100 else math.exp(x),
    "log": lambda x: math.log(x) if x > 0 else -math.inf if x == 0 else math.nan,
    "sqrt": lambda x: math.sqrt(x) if x >= 0 else math.nan,
    "floor": whole(math.floor),
    "rint": whole(round),
    "ceil": whole(math.ceil),
    "isnan": math.isnan,
    "isinf": math.isinf,
}


@functools.cache
def expected_of(name):
    results = [UNARY[name](x) for x in struct.unpack("65536e", EVERY_HALF.tobytes())]
    return np.array(results) if name.startswith("is") else np.array([rounded(x, "fe") for x in results], np.float16)


def assert_same(result, expected):
    """The same bits, but that any NaN will do for another."""
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    result, expected = (np.where(np.isnan(x), np.float16("nan"), x).view(np.uint16) for x in (result, expected))
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("name", UNARY)
def test_every_input(name):
    assert_same(getattr(fp16, name)(EVERY_HALF), expected_of(name))


@pytest.mark.parametrize("name", ["exp", "sqrt", "isnan"])
def test_lengths_threads_and_any_address(rng, name):
    for length in [*range(20), 511, 512, 513, 200_001, 2**22 + 77]:
        picks = rng.integers(0, 2**16, length, np.uint16)
        expected = expected_of(name)[picks]
        memory = np.full(expected.nbytes + 40, 0xAB, np.uint8)
        start = rng.integers(20)
        out = np.ndarray(length, expected.dtype, memory, start)
        x = np.ndarray(length, np.float16, b"x" + picks.tobytes(), 1)
        assert getattr(fp16, name)(x, out=out, threads=rng.integers(1, 4)) is out
        assert_same(out, expected)
        assert set(memory[:start]) | set(memory[start + out.nbytes :]) == {0xAB}


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[::-3],
        lambda x: x.reshape(16, 64, 64).transpose(2, 0, 1),
        lambda x: x.reshape(64, 1024)[::2, 3:700],
        lambda x: np.broadcast_to(x.reshape(-1, 1), (2**16, 5)),
        lambda x: x[15000, ...],
    ],
)
def test_any_layout(view):
    assert_same(np.asarray(fp16.log(view(EVERY_HALF))), view(expected_of("log")))


def test_byte_swapped_and_in_place():
    assert_same(fp16.floor(EVERY_HALF.byteswap().view(">f2")), expected_of("floor"))
    x = np.tile(EVERY_HALF, 65)
    assert_same(fp16.exp(x, out=x), np.tile(expected_of("exp"), 65))


@pytest.mark.parametrize("name", ["exp", "log", "sqrt"])
def test_half2_goes_lane_by_lane(name):
    pairs = EVERY_HALF.view(fp16.half2)[::-3]
    result = getattr(fp16, name)(pairs)
    assert result.dtype == fp16.half2
    assert_same(result["x"], expected_of(name)[::2][::-3])
    assert_same(result["y"], expected_of(name)[1::2][::-3])
    assert getattr(fp16, name)(pairs[9000]).tobytes() == result[9000].tobytes()


def nearest(value, bits, min_exponent):
    """Round a rational number to a binary format, with ties to even."""
    spacing = Fraction(2) ** max(math.frexp(value)[1] - bits, min_exponent)
    return round(value / spacing) * spacing


def test_fma_against_rational_arithmetic(rng):
    finite = EVERY_HALF[np.isfinite(EVERY_HALF)]
    x, y, z = rng.choice(finite, (3, 6000))
    # Products on a tie with a nudge that float32 loses, and sums that cancel.
    x[:2000], y[:2000] = rng.choice([-3, 3, 5], 2000), rng.integers(683, 1365, 2000)
    z[:2000] = rng.choice([-1, 0, 1], 2000) * 2.0**-24
    z[2000:3000] = np.clip(-x[2000:3000].astype(float) * y[2000:3000], -6e4, 6e4)
    sums = [Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c)) for a, b, c in zip(x, y, z, strict=True)]
    results = []
    for exact, values in [(True, sums), (False, [nearest(value, 24, -149) for value in sums])]:
        expected = [rounded(float(nearest(value, 11, -24)), "e") for value in values]
        results.append(fp16.fma(x, y, z, exact=exact))
        np.testing.assert_array_equal(results[-1], expected)
    assert np.count_nonzero(results[0] != results[1]) > 50


@pytest.mark.parametrize("exact", [False, True])
def test_fma_special_values_and_broadcasting(exact):
    values = np.array([0, -0.0, 1, -1, 2**-24, -(2**-24), 65504, -65504, np.inf, -np.inf, np.nan])
    x, y, z = np.ix_(values, values, values)
    with np.errstate(all="ignore"):
        expected = (x * y + z).astype(np.float16)
    assert_same(fp16.fma(*(array.astype(np.float16) for array in (x, y, z)), exact=exact), expected)
    assert fp16.fma(3, 683, 2**-24, exact=exact) == (2050 if exact else 2048)


def test_python_numbers():
    assert repr(fp16.sqrt(9)) == repr(np.float16(3))
    assert fp16.isinf(1e6)
    assert fp16.fma([1, 2], 0.5, True).tolist() == [1.5, 2]


def test_bad_arguments():
    x = np.ones(8, np.float16)
    with pytest.raises(TypeError, match=r"z must be float16, got float32; convert it with z.astype\(np.float16\)"):
        fp16.fma(x, x, x.astype(np.float32))
    with pytest.raises(TypeError, match="pass one lane"):
        fp16.floor(x.view(fp16.half2))
    with pytest.raises(ValueError, match=r"must broadcast together, got shapes \(8,\), \(3,\), \(\)"):
        fp16.fma(x, x[:3], 0)
    for operand, out in [(x[1:], x[:-1]), (x[::-1], x)]:
        with pytest.raises(ValueError, match="out must be x itself, or share no memory"):
            fp16.exp(operand, out=out)
    with pytest.raises(ValueError, match="out must be y itself"):
        fp16.fma(x, x[:1], 1, out=x)
    with pytest.raises(TypeError, match="out must have dtype bool"):
        fp16.isnan(x, out=x.copy())
    assert np.all(x == 1)
