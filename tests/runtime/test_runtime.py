"""Instruction sets, threads and fork."""

import importlib.metadata
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl

import fastgeom
from fastgeom._drivers.common import team
from fastgeom._runtime import process, threads
from fastgeom._runtime.isa import SUPPORTED_ISAS, use_isa
from helpers import scenes

needs_openmp = pytest.mark.skipif(not team.openmp_date, reason="this build is serial")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
SHOW_CONFIG = "import fastgeom; fastgeom.show_config()"


def test_show_config(isa, capsys):
    fastgeom.show_config()
    lines = dict(line.split(": ", 1) for line in capsys.readouterr().out.splitlines())
    assert lines["fastgeom"] == importlib.metadata.version("fastgeom")
    assert lines["instruction set"].startswith(isa)
    assert lines["OpenMP"].startswith("yes" if team.openmp_date else "no (this build is serial)")
    assert int(lines["threads"]) >= 1


def test_the_environment_forces_an_instruction_set(python, isa):
    assert f"instruction set: {isa}" in python(SHOW_CONFIG, FASTGEOM_ISA=isa)


def test_an_unknown_instruction_set_is_refused(python):
    message = python(SHOW_CONFIG, fails=True, FASTGEOM_ISA="mmx")
    assert "FASTGEOM_ISA must be one of 'baseline', 'avx2', 'avx512', got 'mmx'" in message


def test_an_instruction_set_that_the_cpu_lacks_is_refused(monkeypatch):
    monkeypatch.setitem(SUPPORTED_ISAS, "avx2", False)
    with pytest.raises(ImportError, match="needs a CPU with AVX2"):
        use_isa("avx2")


def test_only_numpy_is_imported(python):
    program = """
        import sys, numpy
        before = set(sys.modules)
        import fastgeom
        added = {name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names
        print(*sorted(name for name in added if "cython" not in name and name != "numpy"))
    """
    assert python(program) == "fastgeom"


def test_an_unbuilt_checkout_explains_itself(python, tmp_path):
    unbuilt = shutil.ignore_patterns("*.so", "*.pyd")
    shutil.copytree(Path(fastgeom.__file__).parent, tmp_path / "fastgeom", ignore=unbuilt)
    assert "pip install -e ." in python("import fastgeom", fails=True)


@needs_openmp
def test_omp_num_threads_and_threadpoolctl_set_the_default(python):
    assert "threads: 3" in python(SHOW_CONFIG, OMP_NUM_THREADS="3")
    for limit in (1, os.cpu_count() + 1):
        with threadpoolctl.threadpool_limits(limit, user_api="openmp"):
            assert threads.team_size(None) == limit


@needs_linux
def test_affinity_caps_the_default(python):
    program = """
        import os, fastgeom
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        fastgeom.show_config()
    """
    assert "threads: 1" in python(program).splitlines()


@needs_linux
def test_pinned_openmp_threads_do_not_shrink_the_default(python):
    assert python(SHOW_CONFIG, OMP_PROC_BIND="true") == python(SHOW_CONFIG)


@needs_openmp
def test_a_cgroup_quota_caps_only_the_default(monkeypatch):
    monkeypatch.setattr(process, "cgroup_quota", lambda: 0.5)
    monkeypatch.setattr(threads, "_HAS_OMP_NUM_THREADS", False)
    monkeypatch.setattr(threads, "_processors", lambda: 16)
    assert (threads.team_size(None), threads.team_size(2)) == (1, 2)
    with threadpoolctl.threadpool_limits(8, user_api="openmp"):  # as PyTorch does by itself, with the physical cores
        assert threads.team_size(None) == 1


@needs_linux
@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "max 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, np.inf),
        (
            "4:cpu,cpuacct:/x",
            {"cpu,cpuacct/cpu.cfs_quota_us": "300", "cpu,cpuacct/cpu.cfs_period_us": "100"},
            3,
        ),
        ("4:cpuacct,cpu:/", {"cpu,cpuacct/cpu.cfs_quota_us": "300", "cpu,cpuacct/cpu.cfs_period_us": "100"}, 3),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, np.inf),
    ],
)
def test_reading_the_cgroup_quota(tmp_path, membership, files, expected):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert process.cgroup_quota(str(tmp_path / "membership"), str(tmp_path)) == expected


@needs_linux
@needs_openmp
def test_only_large_calls_start_threads(python):
    program = """
        import os, numpy as np, fastgeom
        before = len(os.listdir("/proc/self/task"))
        for n in (8, 300):
            fastgeom.box_iou_rotated(np.ones((n, 5)), np.ones((n, 5)), threads=3)
            print(len(os.listdir("/proc/self/task")) - before)
    """
    assert python(program).split() == ["0", "2"]


@needs_linux
@needs_openmp
def test_after_a_loss_the_default_is_serial_for_a_while_but_a_number_is_obeyed(python):
    program = """
        import os, time, numpy as np, fastgeom
        from fastgeom._drivers.common import backoff
        boxes, before = np.ones((900, 5)), len(os.listdir("/proc/self/task"))

        def helpers_after(threads):
            assert fastgeom.box_iou_rotated(boxes, boxes, threads=threads).all()
            print(len(os.listdir("/proc/self/task")) - before)

        backoff.record_wave(wall=9, busy=1)
        fastgeom.box_iou_rotated(boxes[:200], boxes[:200])
        helpers_after(None)
        helpers_after(2)
        time.sleep(1.1)  # the longest backoff
        helpers_after(None)
    """
    assert python(program, OMP_NUM_THREADS="3").split() == ["0", "1", "2"]


def test_the_backoff_starts_short_and_doubles_until_threads_pay_again(python):
    program = """
        from fastgeom._drivers.common import backoff

        def stall():
            backoff.record_wave(wall=0.02, busy=0.01)
            print(backoff.backoff_seconds())

        for _ in range(9):
            stall()
        backoff.record_wave(wall=1, busy=2)
        stall()
    """
    seconds = np.array(python(program).split(), float)
    assert np.all(seconds <= [0.0101, 0.0201, 0.0401, 0.0801, 0.1601, 0.3201, 0.6401, 0.6401, 0.6401, 0.0101])
    assert seconds[6:9].max() > 0.33


@needs_openmp
def test_tasks_that_paused_in_a_parallel_wave_finish_in_a_serial_one(python):
    program = """
        import threading, time, numpy as np, fastgeom
        from fastgeom._drivers.common import backoff, team
        first, second = np.random.default_rng(0).uniform(1, 9, (2, 4000, 5))
        expected = fastgeom.best_overlap(first, second, threads=1)
        for _ in range(9):  # a wave may end just as the second thread's task does
            threading.Timer(0.02, backoff.record_wave, (9, 1)).start()
            np.testing.assert_array_equal(fastgeom.best_overlap(first, second), expected)
            if team.handover_count():
                break
            time.sleep(1.1)  # the longest backoff
        print(team.handover_count())
    """
    assert int(python(program, OMP_NUM_THREADS="2")) > 0


def test_a_build_without_an_instruction_sets_module_does_not_choose_it(python):
    hide = "import sys; sys.modules['fastgeom._kernels.avx2'] = sys.modules['fastgeom._kernels.avx512'] = None; "
    assert "baseline (available: baseline)" in python(hide + SHOW_CONFIG)


@pytest.mark.skipif(not SUPPORTED_ISAS["avx512"], reason="needs a CPU with AVX-512")
def test_avx512_gives_the_bits_of_avx2(python):
    program = f"import sys; sys.path.append({str(Path(__file__).parents[1])!r}); from helpers import digest"
    program += "; print(digest.of_results())"
    assert python(program, FASTGEOM_ISA="avx512") == python(program, FASTGEOM_ISA="avx2")


def test_an_absurd_thread_count_is_harmless():
    assert np.all(fastgeom.box_iou_rotated(np.ones((200, 5)), np.ones((200, 5)), threads=10**30) == 1)


def test_python_threads_may_call_at_once(rng):
    sets = [scenes.rotated(rng, 150) for _ in range(24)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(fastgeom.box_iou_rotated, sets, sets))
    np.testing.assert_array_equal(results, fastgeom.box_iou_rotated(sets, sets))


FORK = """
    import ctypes, os, signal, numpy as np

    def use_fastgeom():
        import fastgeom
        return fastgeom.box_iou_rotated(np.ones((300, 5)), np.ones((300, 5)), threads=2).sum()

    def use_openmp_elsewhere():
        body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
        ctypes.CDLL("libgomp.so.1").GOMP_parallel(body, None, 2, 0)

    {before}
    if os.fork() == 0:
        signal.alarm(30)  # a child that hangs must not outlive the test
        print(use_fastgeom(), flush=True)
        os._exit(0)
    print(os.wait()[1], use_fastgeom())
"""


@needs_linux
@pytest.mark.parametrize(
    "before", ["use_fastgeom()", "use_openmp_elsewhere()", "import fastgeom; use_openmp_elsewhere()"]
)
def test_a_forked_child_does_not_hang(python, before):
    assert python(FORK.format(before=before)).split() == ["90000.0", "0", "90000.0"]
