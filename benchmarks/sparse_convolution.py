"""SECOND's sparse backbone on the sweep's small voxels, and its search for neighbours alone.

spconv's CPU kernels give wrong features on several threads, so the peer is a process of its own on one thread. It is
also timed on two, and marked as differing.
"""

import os
import pickle
import subprocess
import sys
from functools import partial

import numpy as np

import fastgeom
from benchmarks import peers, workloads
from benchmarks.faults import TESTS
from benchmarks.timing import THREADS, Timed, cost, race, speedups

SHAPE = [41, 1440, 1440]
#: The backbone's searches: whether each is submanifold, and its kernel, stride and padding.
SUBMANIFOLD = True, [3] * 3, [1] * 3, [1] * 3
SEARCHES = [SUBMANIFOLD]
for padding in ([1, 1, 1], [1, 1, 1], [0, 1, 1]):
    SEARCHES += [(False, [3] * 3, [2] * 3, padding), SUBMANIFOLD]
SEARCHES.append((False, [3, 1, 1], [2, 1, 1], [0] * 3))


def voxels(frames=1):
    """Return each voxel's mean point, and its frame, z, y and x."""
    torch, points, (size, bounds, *_) = peers.module("torch"), workloads.sweep()[0], workloads.GRIDS["small voxels"]
    found = fastgeom.voxelize(points, size, bounds=bounds, max_points=10, max_voxels=120_000)
    means = found.pad(points).sum(1) / np.diff(found.offsets)[:, None]
    indices = np.vstack([np.insert(found.cells[:, ::-1], 0, frame, 1) for frame in range(frames)])
    return torch.tensor(np.tile(means, (frames, 1))).float(), torch.tensor(indices).int(), SHAPE, frames


def backbone(spconv):
    sys.path.append(str(TESTS))
    from helpers.sparse_models import second_backbone

    torch, rng = peers.module("torch"), np.random.default_rng(50)
    model = second_backbone(spconv, voxels()[0].shape[1]).eval()
    for weight in (one for one in model.parameters() if one.ndim > 1):
        weight.data = torch.tensor(rng.normal(0, 2 / weight[0].numel() ** 0.5, weight.shape)).float()
    return model


def forward(spconv, model, given, has_backward=False):
    with peers.module("torch").set_grad_enabled(has_backward):
        output = model(spconv.SparseConvTensor(*given))
    if has_backward:
        model.zero_grad()
        output.features.backward(output.features.detach())
    return output


def our_searches(spconv, layers, given):
    """Return the number of pairs, as the layers go through them."""
    tensor, total = spconv.SparseConvTensor(*given), 0
    for layer in layers:
        link, tensor = layer.link(tensor)
        tensor.features = tensor.indices
        total += sum(sum(pairs.counts) for pairs in link.rules.listing(False, tensor.indices.device).chunks)
    return total


def their_searches(given):
    from spconv.pytorch import ConvAlgo, ops

    _, indices, shape, frames = given
    for subm, *window in SEARCHES:
        indices = ops.get_indice_pairs(indices, frames, shape, ConvAlgo.Native, *window, [1] * 3, [0] * 3, subm)[0]
        shape = ops.get_conv_output_size(shape, *window, [1] * 3)
    return len(indices)


def time_spconv(threads):
    import spconv.pytorch

    given, model = voxels(), backbone(spconv.pytorch)
    from helpers.sparse_models import by_site

    peers.module("torch").set_num_threads(threads)
    times = race({"all": partial(forward, spconv.pytorch, model, given), "search": partial(their_searches, given)}, 4)
    return Timed(times["all"].seconds, by_site(times["all"].result)), times["search"]


def second():
    from fastgeom.compat import spconv

    given, model = voxels(), backbone(spconv)
    from helpers.sparse_models import by_site

    calls = {"all": partial(forward, spconv, model, given), "both": partial(forward, spconv, model, given, True)}
    layers = [(spconv.SubMConv3d if subm else spconv.SparseConv3d)(1, 1, *window) for subm, *window in SEARCHES]
    ours = race(calls | {frames: partial(our_searches, spconv, layers, voxels(frames)) for frames in (1, 10)}, 4)
    assert ours[10].result == 10 * ours[1].result
    indices, features = by_site(ours["all"].result)
    for threads in (1, THREADS) if peers.module("spconv") else ():
        command, environment = [sys.executable, "-m", __name__, str(threads)], {"OMP_NUM_THREADS": str(threads)}
        whole, search = pickle.loads(subprocess.check_output(command, env=os.environ | environment))
        np.testing.assert_array_equal(whole.result[0], indices)
        is_same = (whole.result[1] - features).abs().max() < 1e-5 * features.abs().max()
        assert search.result == len(indices)
        assert is_same or threads > 1
        name = "spconv on one thread" if threads == 1 else "spconv" + " (its answer differs)" * (not is_same)
        yield from speedups("SECOND's sparse backbone, forward", ours["all"], {name: whole}, name)
        if threads > 1:
            yield from speedups("Its neighbours alone", ours[1], {"spconv": search}, "spconv")
    yield cost("The neighbours of ten sweeps", ours[10], "one sweep", ours[1])
    yield cost("The backbone, forward and backward", ours["both"], "forward", ours["all"])


BENCHMARKS = [second] if peers.module("torch") else []

if __name__ == "__main__":
    sys.stdout.buffer.write(pickle.dumps(time_spconv(int(sys.argv[1]))))
