import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

from fastgeom._runtime import isa as instruction_sets

# These need other environments: .ci/jobs and .ci/platforms make them.
collect_ignore = ["clients", "compiled_mmcv", "mmcv1", "sahi_recipe"]


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that need about 10 GB of memory")


@pytest.hookimpl(tryfirst=True)  # before -m looks at the markers
def pytest_collection_modifyitems(config, items):
    for item in items:
        if hasattr(item, "callspec") and item.callspec.params.get("route") == "cuda":
            item.add_marker("cuda_route")
        if "python" in item.fixturenames:
            item.add_marker("subprocess")
        if "slow" in item.keywords and not config.getoption("--slow"):
            item.add_marker(pytest.mark.skip(reason="needs --slow"))


@pytest.fixture(params=[name for name, supported in instruction_sets.SUPPORTED_ISAS.items() if supported])
def isa(request):
    """Run a test on each instruction set that this machine has."""
    before = instruction_sets.current
    instruction_sets.use_isa(request.param)
    yield request.param
    instruction_sets.use_isa(before)


@pytest.fixture
def rng():
    return np.random.default_rng(20261225)


@pytest.fixture
def shared():
    """Open a file of real data or of other projects' cases, which the repository may not hold."""
    folder = os.environ.get("FASTGEOM_TEST_DATA")
    if not folder:
        pytest.skip("FASTGEOM_TEST_DATA is not set")

    def load(name):
        if name.endswith(".json"):
            return json.loads(Path(folder, "cases", name).read_text(encoding="utf-8"))
        with np.load(Path(folder, "data", name)) as arrays:
            return dict(arrays)

    return load


@pytest.fixture
def python(tmp_path):
    """Run a program in a new interpreter, under a time-out, and give what it printed."""

    def run(program, fails=False, timeout=120, **environment):
        script = tmp_path / "program.py"
        script.write_text(textwrap.dedent(program), encoding="utf-8")
        inherited = {key: value for key, value in os.environ.items() if key != "OMP_NUM_THREADS"}
        done = subprocess.run(
            [sys.executable, script], env=inherited | environment, capture_output=True, text=True, timeout=timeout
        )
        assert (done.returncode != 0) == fails, done.stderr
        return (done.stderr if fails else done.stdout).strip()

    return run


@pytest.fixture(params=["host", "cuda"])
def route(request):
    """Run a test through the host route, and through the CUDA implementations: on a GPU, or else emulated."""
    if request.param != "host" and "host_only" in request.keywords:
        pytest.skip("it is about the host route")
    if request.param == "host":
        yield request.param
        return
    from helpers.gpu_calls import CAN_EMULATE, DEVICE, emulated_cuda, through_gpu

    if DEVICE == "cpu" and not CAN_EMULATE:
        pytest.skip("needs a GPU, or Linux and g++")
    with through_gpu() if DEVICE == "cuda" else emulated_cuda():
        yield request.param


@pytest.fixture
def refuses(route):
    """Check that a call raises on the host. A GPU cannot wait to find out, and gives NaN."""

    def check(call, message):
        if route == "host":
            with pytest.raises(ValueError, match=message):
                call()
        else:
            assert call().isnan().any()

    return check
