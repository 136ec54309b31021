"""The boundaries in Cython that docs/design.rst describes. import-linter holds those in Python, in .ci/run."""

import re
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "fastgeom"
pytestmark = pytest.mark.skipif(not PACKAGE.exists(), reason="the sources are only in a checkout")


def sources(folder):
    paths = [path for suffix in ("pyx", "pxd") for path in (PACKAGE / folder).rglob(f"*.{suffix}")]
    return {path.name if path.stem in ("team", "signals") else path: path.read_text(encoding="utf-8") for path in paths}


def test_drivers_reach_the_kernels_only_through_their_tables():
    used = {name for text in sources("_drivers").values() for name in re.findall(r"fastgeom\._kernels\.?(\S*)", text)}
    assert {name.rpartition(".")[2] for name in used if not name.startswith("scalar.")} == {
        "table",
        "enums",
        "compiler",
        "ranges",
    }


def test_kernels_import_nothing_from_above():
    used = {name for text in sources("_kernels").values() for name in re.findall(r"fastgeom\.(\w+)", text)}
    assert used == {"_kernels"}


def test_only_the_team_calls_openmp_and_signal_handlers():
    pattern = re.compile(r"\b(prange|omp_\w+|signals cimport)\b")
    assert [name for name, text in sources("").items() if pattern.search(text)] == ["team.pyx"]
    assert {name for name, text in sources("").items() if "PyErr_CheckSignals" in text} == {"team.pyx", "signals.pxd"}


def test_scalar_geometry_needs_no_instruction_set():
    used = {name for text in sources("_kernels/scalar").values() for name in re.findall(r"_kernels\.(\S+)", text)}
    assert {name for name in used if not name.startswith("scalar.")} == {"fitting.table"}


def test_no_constants_that_windows_lacks():
    """M_PI and its kin are POSIX, not C++."""
    assert [name for name, text in sources("").items() if re.search(r"^[^#\n]*\bM_[A-Z12]", text, re.MULTILINE)] == []
