"""Reports as text, and as flat dictionaries."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return lines with the first column to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows]


def with_reasons(lines: list[str], absent: Mapping[str, str]) -> str:
    return "\n".join([*lines, *(f"No {figure}: {reason}." for figure, reason in absent.items())])


def flattened(prefix: str, figures: Any) -> Iterator[tuple[str, float]]:
    """Join the keys of nested dictionaries with slashes."""
    if not isinstance(figures, Mapping):
        yield prefix, figures
        return
    for key, value in figures.items():
        yield from flattened(f"{prefix}/{key}", value)
