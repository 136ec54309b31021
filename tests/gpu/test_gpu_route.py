"""The comparison at first use, and what it catches."""

import subprocess
import warnings
from pathlib import Path
from unittest import mock

import pytest

import fastgeom
from helpers.gpu_calls import emulated_cuda, mmcv, needs_emulator, ops, runtime, torch

pytestmark = needs_emulator
route = pytest.importorskip("fastgeom.torch._cuda.route")
library = pytest.importorskip("fastgeom.torch._library")
nvrtc = pytest.importorskip("fastgeom.torch._cuda.nvrtc")
BOXES = torch.tensor([[0.0, 0, 2, 2], [0, 0, 2, 1]])
FOLDERS = f"{Path(fastgeom.__file__).parents[1]}:{Path(__file__).parents[1]}"
IOU = [[1, 0.5], [0.5, 1]]
FILL = "        __syncthreads();\n        if (int(threadIdx.x) < count) {"


def iou(mode="iou"):
    return ops.box_iou(BOXES, BOXES, kind="xyxy", mode=mode).tolist()


@pytest.mark.parametrize(("setting", "count"), [(None, 1), ("", 1), ("1", 1), ("0", 0)])
def test_the_switch(monkeypatch, setting, count):
    monkeypatch.delenv("FASTGEOM_GPU", raising=False)
    if setting is not None:
        monkeypatch.setenv("FASTGEOM_GPU", setting)
    with emulated_cuda() as launches:
        assert iou() == IOU
    assert len(launches) == count


def test_a_plain_call_skips_the_dispatcher_unless_it_needs_a_gradient_or_is_profiled(monkeypatch):
    dispatched = mock.Mock(wraps=library.ON_CUDA["box_iou"])
    monkeypatch.setitem(library.ON_CUDA, "box_iou", dispatched)
    with emulated_cuda() as launches:
        assert iou() == IOU
        assert (len(launches), dispatched.call_count) == (1, 0)
        assert ops.box_iou(BOXES.clone().requires_grad_(), BOXES, kind="xyxy").requires_grad
        assert (
            ops.box_iou(torch.complex(BOXES, -BOXES).conj().imag, BOXES, kind="xyxy").tolist() == IOU
        )  # a negated view
        with torch.autograd.profiler.profile():
            assert iou() == IOU
        assert (len(launches), dispatched.call_count) == (4, 3)


def test_a_bad_setting(monkeypatch):
    monkeypatch.setenv("FASTGEOM_GPU", "yes")
    with emulated_cuda(), pytest.raises(ValueError, match="FASTGEOM_GPU must be one of '0', '1', got 'yes'"):
        iou()


def test_rocm_polygons_and_soft_nms_go_through_the_host(monkeypatch):
    with emulated_cuda() as launches:
        triangle = torch.tensor([[0.0, 0, 1, 0, 0, 1]])
        assert ops.box_iou(triangle, triangle, kind="polygon").item() == 1
        assert len(mmcv.soft_nms(BOXES, torch.ones(2))[1]) == 2
        monkeypatch.setattr(torch.version, "hip", "6.0")
        assert iou() == IOU
    assert not launches


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (("return fma(a, b, c);", "return fma(a, b, c) * 1.000001;"), "its result differs from the CPU's"),
        (
            ("members[threadIdx.x] = member;\n        }\n        __syncthreads();", "members[threadIdx.x] = member; }"),
            "differs",
        ),
        ((FILL, "if (int(threadIdx.x) < count) { __syncthreads();"), "wait at different places"),
        (("i64 tile_size, i64 own_is_first,", "i64 tile_size, i64 spare, i64 own_is_first,"), "wrong size"),
    ],
    ids=["wrong arithmetic", "a removed barrier", "a barrier in a branch", "a further parameter"],
)
def test_a_faulty_kernel_warns_once_and_is_not_used(capsys, edit, reason):
    boxes = torch.tensor([[0.0, 0, 2, 2, 0], [0, 0, 2, 1, 0]])
    with emulated_cuda(edit) as launches, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for mode in ("iou", "iou", "giou"):
            assert ops.box_iou(boxes, boxes, mode=mode).tolist() == IOU
        fastgeom.show_config()
    (warning,) = caught
    assert "box_iou goes through the CPU" in str(warning.message)
    assert reason in str(warning.message)
    assert not launches
    assert reason in capsys.readouterr().out.partition("box_iou on cpu: through the CPU")[2]


def nms_of_two(dtype):
    return ops.box_nms(BOXES, torch.tensor([0.5, 0.9], dtype=dtype), 0.4, kind="xyxy").tolist()


def nearest_of_three(queries):
    return mmcv.three_nn(torch.zeros(1, queries, 3), torch.tensor([[[3.0, 0, 0], [1, 0, 0], [2, 0, 0]]]))[1][
        0, -1
    ].tolist()


@pytest.mark.parametrize(
    ("edit", "call", "sound", "faulty", "expected"),
    [
        (
            ("is_wanted, rank, scene.order[rank]);", "is_wanted, rank, 0), scene.owners[rank] = LEFT_OUT;"),
            nms_of_two,
            torch.float32,
            torch.float64,
            [1],
        ),
        (
            ("all_rows[number * k + slot] = rows[slot],", "all_rows[number * k + slot] = 0,"),
            nearest_of_three,
            5,
            8192,
            [1, 2, 0],
        ),
    ],
    ids=["sorted scores", "many queries"],
)
def test_a_kernel_that_only_some_inputs_need_is_checked_too(edit, call, sound, faulty, expected):
    with emulated_cuda(edit) as launches:
        assert call(sound) == expected
        assert launches
        with pytest.warns(UserWarning, match="differs from the CPU's"):
            assert call(faulty) == expected


@pytest.mark.parametrize("is_planted", [False, True])
def test_nms_fails_without_its_barrier(python, is_planted):
    """It may then read stray indices, so it gets a process of its own."""
    edit = "kept_bits[word] = kept;\n        }\n        __syncthreads();", "kept_bits[word] = kept; }"
    program = f"""
        import torch, fastgeom.torch
        from helpers.emulated_cuda import emulated_cuda
        with emulated_cuda({edit if is_planted else None!r}) as launches:
            fastgeom.torch.box_nms(torch.ones(2, 4), torch.ones(2), 0.4, kind="xyxy")
        assert launches
    """
    python(program, is_planted, PYTHONPATH=FOLDERS)


@pytest.mark.parametrize("error", [OSError("libcuda.so.1: cannot open"), RuntimeError("NVRTC 11.7 cannot compile")])
def test_a_kernel_that_does_not_load(monkeypatch, error):
    def load(*_):
        raise error

    with emulated_cuda(), monkeypatch.context() as patch:
        patch.setattr(route, "_verdicts", {})
        patch.setattr(runtime, "load", load)
        with pytest.warns(UserWarning, match=str(error)):
            assert iou() == IOU
        assert iou("iof") == [[1, 0.5], [1, 1]]


def test_the_first_use_leaves_the_random_generator_alone(monkeypatch):
    before = torch.random.get_rng_state()
    with emulated_cuda(), monkeypatch.context() as patch:
        patch.setattr(route, "_verdicts", {})
        assert iou() == IOU
        assert route._verdicts
    assert torch.equal(torch.random.get_rng_state(), before)


def test_show_config(monkeypatch, capsys):
    monkeypatch.setattr(nvrtc, "compiler", lambda: type("Compiler", (), {"version": "12.8"}))
    with emulated_cuda():
        iou()
        fastgeom.show_config()
    report = capsys.readouterr().out
    assert "CUDA tensors: CUDA kernels, compiled at first use by NVRTC 12.8" in report
    assert "box_iou on cpu: CUDA kernel" in report
    monkeypatch.setenv("FASTGEOM_GPU", "0")
    fastgeom.show_config()
    assert "CUDA tensors: through the CPU (FASTGEOM_GPU is 0)" in capsys.readouterr().out


@pytest.mark.parametrize("is_planted", [False, True])
def test_address_sanitizer_finds_a_planted_overrun(python, is_planted):
    edit = ("if (row >= own.count) continue;", "if (row > own.count) continue;") if is_planted else None
    program = f"""
        import torch, fastgeom.torch
        from helpers.emulated_cuda import emulated_cuda
        with emulated_cuda({edit!r}):
            print(fastgeom.torch.box_iou(torch.ones(40, 4), torch.ones(40, 4), kind="xyxy").shape[0])
    """
    names = ("libasan.so", "libstdc++.so")
    libraries = " ".join(
        subprocess.check_output(["g++", f"-print-file-name={one}"], text=True).strip() for one in names
    )
    printed = python(program, is_planted, LD_PRELOAD=libraries, ASAN_OPTIONS="detect_leaks=0", PYTHONPATH=FOLDERS)
    assert "heap-buffer-overflow" in printed if is_planted else printed == "40"
