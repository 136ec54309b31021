"""The launcher against a stand-in for CUDA's driver, and the search for NVRTC."""

import ctypes
import functools
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from helpers.gpu_calls import needs_emulator, runtime, torch

nvrtc = pytest.importorskip("fastgeom.torch._cuda.nvrtc")
build = pytest.importorskip("helpers.emulated_cuda").build
PROGRAM = runtime.Program("convex_giou.cu")
STREAMS = [0, 0x7F00_0000_1230]  # the default one, and one whose address needs 64 bits


def on(index):
    return SimpleNamespace(get_device=lambda: index)


@pytest.fixture
def driver(monkeypatch):
    path = build((Path(__file__).parents[1] / "helpers/stand_in_driver.cpp").read_text())
    library, streams, targets = ctypes.CDLL(path), list(STREAMS), []

    def last_launch():
        words = (ctypes.c_longlong * 517).in_dll(library, "last_launch")
        return *words[:4], bytes(words)[40 : 40 + words[4]]

    compiler = SimpleNamespace(target_for=str, image=b"\x7fELF")
    compiler.compile = lambda source, target: (targets.append(target) or compiler.image, "")
    monkeypatch.setattr(runtime, "_DRIVER", str(path))
    monkeypatch.setattr(nvrtc, "compiler", lambda: compiler)
    monkeypatch.setattr(torch.cuda, "get_device_capability", [(8, 6), (12, 0)].__getitem__)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", streams.__getitem__, raising=False)
    for name in ("_driver", "_context", "_code", "_module", "load"):  # with empty caches
        monkeypatch.setattr(runtime, name, functools.cache(getattr(runtime, name).__wrapped__))
    return SimpleNamespace(
        library=library, last_launch=last_launch, streams=streams, targets=targets, compiler=compiler
    )


@needs_emulator
def test_a_launch_goes_to_the_tensors_device_and_its_current_stream(driver):
    runtime._call("cuCtxPushCurrent_v2", runtime._context(0))
    for index in (1, 0, 1):
        runtime.launch(PROGRAM, "kernel", on(index), 5)
        assert driver.last_launch()[:4] == (index, driver.streams[index], 5, runtime.THREADS)
        driver.streams[index] += 8
    assert driver.targets == ["120", "86"]
    assert driver.library.context_depth() == 1
    runtime._call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))


@needs_emulator
def test_a_thread_with_no_context(driver):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(runtime.launch, PROGRAM, "kernel", on(1), 7).result()
    assert driver.last_launch()[:3] == (1, STREAMS[1], 7)


@needs_emulator
def test_parameters_and_grids(driver):
    tensor = torch.zeros(9)[2:]
    runtime.launch(PROGRAM, "kernel", on(0), 2**40, (tensor, (2**40, -1)), None, 0.1, True, threads=1024)
    expected = 0, 0, runtime.MAX_BLOCKS, 1024, struct.pack("qqqqdq", tensor.data_ptr(), 2**40, -1, 0, 0.1, 1)
    assert driver.last_launch() == expected
    runtime.launch(PROGRAM, "kernel", on(1), 0)
    assert driver.last_launch() == expected


@needs_emulator
def test_the_drivers_errors_are_raised_and_leave_no_context(driver):
    with pytest.raises(RuntimeError, match="cuModuleGetFunction failed: CUDA_ERROR_NOT_FOUND"):
        runtime.launch(PROGRAM, "missing", on(0), 1)
    with pytest.raises(RuntimeError, match="cuLaunchKernel failed: 1"):
        runtime.launch(PROGRAM, "kernel", on(0), 1, threads=2048)
    driver.compiler.image = b"no code"
    with pytest.raises(RuntimeError, match="cuModuleLoadData failed: CUDA_ERROR_INVALID_IMAGE"):
        runtime.launch(PROGRAM, "kernel", on(1), 1)
    assert driver.library.context_depth() == 0


@pytest.mark.parametrize(
    ("platform", "cuda", "file"),
    [
        ("linux", "11.7", "site/nvidia/cuda_nvrtc/lib/libnvrtc.so.11.2"),
        ("linux", "11.8", "site/torch/lib/libnvrtc-672ee683.so.11.2"),
        ("linux", "12.8", "site/nvidia/cuda_nvrtc/lib/libnvrtc.so.12"),
        ("linux", "13.0", "site/nvidia/cu13/lib/libnvrtc.so.13"),
        ("linux", "12.1", "lib/libnvrtc.so.12"),
        ("win32", "11.8", "site/torch/lib/nvrtc64_112_0.dll"),
        ("win32", "12.6", "site/torch/lib/nvrtc64_120_0.dll"),
        ("win32", "13.0", "Library/bin/nvrtc64_130_0.dll"),
    ],
)
def test_where_nvrtc_is_found(monkeypatch, tmp_path, platform, cuda, file):
    decoys = ["libnvrtc.alt.so.12", "libnvrtc.alt.so.13", "libnvrtc-builtins.so.12", "libnvrtc.so.10.2"]
    for path in [tmp_path / file, *((tmp_path / file).with_name(one) for one in decoys)]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    nvidia = SimpleNamespace(submodule_search_locations=[tmp_path / "site/nvidia"])
    monkeypatch.setattr(nvrtc, "importlib", SimpleNamespace(util=SimpleNamespace(find_spec=lambda _: nvidia)))
    monkeypatch.setattr(nvrtc, "sys", SimpleNamespace(platform=platform, prefix=tmp_path))
    monkeypatch.setattr(torch, "__file__", str(tmp_path / "site/torch/__init__.py"))
    assert nvrtc.library_path(cuda) == tmp_path / file
    (tmp_path / file).unlink()
    assert not nvrtc.library_path(cuda).is_absolute()  # it is left to the system's loader


def test_the_target_for_a_card():
    compiler = SimpleNamespace(architectures=[35, 75, 80, 86, 87], version="11.7")
    targets = [nvrtc.Compiler.target_for(compiler, capability) for capability in (75, 86, 89, 90, 120)]
    assert targets == ["sm_75", "sm_86", "sm_80", "compute_87", "compute_87"]
    with pytest.raises(RuntimeError, match="as old as sm_30"):
        nvrtc.Compiler.target_for(compiler, 30)
