"""CANN's tiling hash, and the cache key that uses it."""

import struct
from typing import TYPE_CHECKING, Final

from fastgeom._inputs.options import integer
from fastgeom.tiling._murmur import hash_bytes

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_SEED: Final = 271828


def murmur_hash(data: "ReadableBuffer", seed: int = _SEED) -> int:
    """Return the unsigned 32-bit hash of some bytes, as CANN's tiling cache computes it.

    This is MurmurHash3_x86_32 with one quirk: for the final ``len % 4`` bytes it reads the *first* bytes of the data.
    So it equals the standard hash when ``len % 4 == 0`` or ``len < 4``, and otherwise ignores the last bytes.

    Parameters
    ----------
    data : bytes-like
    seed : int
        From 0 to 2**32 - 1.

    Examples
    --------
    >>> [hex(fastgeom.tiling.murmur_hash(data)) for data in (b"", b"abcde", b"abcdX")]
    ['0x737948b2', '0x7df763f6', '0x7df763f6']
    """
    try:
        view = memoryview(data)
    except (TypeError, ValueError):
        raise TypeError(f"data must be bytes-like, got {type(data).__name__}") from None
    return hash_bytes(view if view.c_contiguous else view.tobytes(), integer("seed", seed, 0, 2**32 - 1))


class PackedKey(bytes):
    """A cache key of packed 64-bit integers. Its length is a multiple of 4, so the hash reads every byte."""

    __slots__ = ()

    @classmethod
    def of(cls, *numbers: int) -> "PackedKey":
        return cls(struct.pack(f"<{len(numbers)}q", *numbers))

    def numbers(self) -> tuple[int, ...]:
        return struct.unpack(f"<{len(self) // 8}q", self)

    def __hash__(self) -> int:
        return hash_bytes(self, _SEED)
