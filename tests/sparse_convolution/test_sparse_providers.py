"""Which provider gets the name spconv; the voxel generators; and our layers beside the real ones, where installed."""

import importlib.util
import pickle
from pathlib import Path

import numpy as np
import pytest

from helpers import cloud_oracles as oracles

torch = pytest.importorskip("torch")
spconv = pytest.importorskip("fastgeom.compat.spconv")

TESTS = str(Path(__file__).parents[1])
CHOICE = """
    import fastgeom, torch
    from fastgeom.compat import _sparse_provider

    torch.cuda.is_available = lambda: {has_gpu}
    _sparse_provider.install()
    import spconv, spconv.pytorch, cumm.tensorview
    from spconv.pytorch.conv import SparseConvolution
    from spconv.utils import Point2VoxelCPU3d

    assert spconv.__version__ == "2.3.8"
    assert spconv.pytorch.conv.SparseConvolution is SparseConvolution
    spconv.constants.SPCONV_USE_DIRECT_TABLE = False
    fastgeom.show_config()
    print(SparseConvolution.__module__, Point2VoxelCPU3d.__module__)
    try:
        SparseConvolution.forward(None, type("OnHost", (), {{"features": torch.ones(1, 1)}}))
    except Exception as error:
        print(error)
"""


def write_package(folder, name, is_cpu_only=False):
    files = {
        "__init__": f"from . import constants\n__version__ = {'2.3.8' if name == 'spconv' else '1.0.0'!r}",
        "constants": "",
        "cppconstants": "raise ImportError('libcudart')" if is_cpu_only is None else f"CPU_ONLY_BUILD = {is_cpu_only}",
        "utils": "class Point2VoxelCPU3d: pass",
        "pytorch/__init__": "from . import conv",
        "pytorch/utils": "",
        "pytorch/conv": "class SparseConvolution:\n    def forward(self, x): pass",
    }
    (folder / name / "pytorch").mkdir(parents=True)
    for path, text in files.items():
        (folder / name / f"{path}.py").write_text(text)


@pytest.mark.parametrize(
    ("has_gpu", "is_cpu_only", "has_triton", "chosen"),
    [
        (True, False, True, "spconv"),
        (True, True, True, "spconv-triton"),
        (True, None, False, "fastgeom"),  # a build that does not load
        (False, False, True, "fastgeom"),
    ],
)
def test_the_choice(python, tmp_path, has_gpu, is_cpu_only, has_triton, chosen):
    write_package(tmp_path, "spconv", is_cpu_only)
    if has_triton:
        write_package(tmp_path, "spconv_triton")
    else:
        (tmp_path / "spconv_triton.py").write_text("raise ImportError")
    if chosen == "spconv":
        (tmp_path / "cumm").mkdir()
        (tmp_path / "cumm/tensorview.py").touch()
    printed = python(CHOICE.format(has_gpu=has_gpu))
    modules = {
        "spconv": "spconv.pytorch.conv spconv.utils\nspconv's CPU kernels give wrong features",
        "spconv-triton": "spconv_triton.pytorch.conv fastgeom.compat.spconv",
        "fastgeom": "fastgeom.compat.spconv fastgeom.compat.spconv",
    }
    assert modules[chosen] in printed
    assert f"sparse convolution: {chosen}{'; on this GPU' if has_gpu and chosen == 'fastgeom' else chr(10)}" in printed


@pytest.mark.parametrize("axes", [2, 3])
def test_voxel_generators(rng, axes):
    points, size, low, high = rng.normal(0, 2, (500, 4)).astype(np.float32), [1, 0.5, 2], [-3, -2, -2], [3, 2, 2]
    grid = (size, low + high) if axes == 3 else ([*size[:2], 200], [*low[:2], -100, *high[:2], 100])
    expected, all_of_each = oracles.voxels(points, *grid, 3, 30), oracles.voxels(points, *grid)
    generator = getattr(spconv, f"Point2VoxelCPU{axes}d")(size[:axes], low[:axes] + high[:axes], 4, 30, 3)
    voxels, cells, counts = (one.numpy() for one in pickle.loads(pickle.dumps(generator)).point_to_voxel(points))
    assert cells[:, ::-1].tolist() == [list(cell[:axes]) for cell in expected]
    assert counts.tolist() == list(map(len, expected.values()))
    np.testing.assert_array_equal(
        voxels, [np.pad(points[rows], [(0, 3 - len(rows)), (0, 0)]) for rows in expected.values()]
    )

    filled, *_, numbers = generator.generate_voxel_with_id(torch.tensor(points), empty_mean=True)
    np.testing.assert_allclose(filled.mean(1), [points[rows].mean(0) for rows in expected.values()], atol=1e-6)
    owners = {row: number for number, cell in enumerate(expected) for row in all_of_each[cell]}
    assert numbers.tolist() == [owners.get(row, -1) for row in range(500)]
    gathered = spconv.gather_features_by_pc_voxel_id(torch.arange(30.0)[:, None], numbers, -1)
    assert gathered.flatten().tolist() == numbers.tolist()


BESIDE = """
    import importlib, os, sys, torch
    sys.path.append({tests!r})
    import numpy as np
    from fastgeom.compat import spconv as ours
    from helpers.sparse_models import by_site, second_backbone

    theirs, device = importlib.import_module("{package}.pytorch"), {device!r}
    points = torch.tensor(np.load(os.environ["FASTGEOM_TEST_DATA"] + "/data/kitti_000008.npz")["points"])
    settings = [0.1, 0.1, 0.1], [0, -40, -3, 70.4, 40, 1], 4, 9000, 5
    voxels, cells, counts, _ = found = ours.PointToVoxel(*settings).generate_voxel_with_id(points)
    if device == "cpu":
        generator = importlib.import_module("{package}.pytorch.utils").PointToVoxel(*settings)
        torch.testing.assert_close(found, generator.generate_voxel_with_id(points), rtol=0, atol=0)

    def others(spconv):
        return spconv.SparseSequential(
            spconv.SubMConv3d(4, 16, 1),
            spconv.SparseConv3d(16, 16, 3, 2, 1, bias=False, indice_key="a"),
            spconv.SubMConv3d(16, 16, (1, 3, 5), dilation=2, bias=False),
            spconv.SparseInverseConv3d(16, 16, 3, "a", bias=False),
            spconv.SparseMaxPool3d(2),
            spconv.SparseConvTranspose3d(16, 16, 3, 2, 1, bias=False),
        )

    def run(spconv, model, device):
        given = voxels.sum(1) / counts[:, None], torch.nn.functional.pad(cells, (1, 0))
        output = model.to(device)(spconv.SparseConvTensor(*(one.to(device) for one in given), [41, 800, 704], 1))
        if {trains}:
            output.features.sin().mean().backward()
        return output.spatial_shape, *by_site(output), [one.grad.cpu() for one in model.parameters() if {trains}]

    for build in (second_backbone, others):
        first, second = build(ours), build(theirs)
        second.load_state_dict(first.state_dict())
        torch.testing.assert_close(run(ours, first, "cpu"), run(theirs, second, device), rtol=1e-3, atol=2e-4)
    print("equal")
"""


@pytest.mark.parametrize(("package", "device"), [("spconv", "cpu"), ("spconv_triton", "cuda")])
def test_beside_the_real_one(python, shared, package, device):
    """spconv's CPU kernels are right on one thread only, and have no backward pass."""
    if importlib.util.find_spec(package) is None or (device == "cuda" and not torch.cuda.is_available()):
        pytest.skip(f"needs {package} on the device {device}")
    program = BESIDE.format(tests=TESTS, package=package, device=device, trains=device == "cuda")
    assert python(program, timeout=400, OMP_NUM_THREADS="1").endswith("equal")
