"""fastgeom.dask on two worker processes, against the in-memory results."""

import numpy as np
import pytest

import fastgeom
from helpers import scenes
from helpers.comparing import assert_identical, peak_memory

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
lazy = pytest.importorskip("fastgeom.dask")


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


def check(name, arrays, chunks, **options):
    inputs = [x if size is None else da.from_array(x, size) for x, size in zip(arrays, chunks, strict=True)]
    result, expected = getattr(lazy, name)(*inputs, **options), getattr(fastgeom, name)(*arrays, **options)
    assert isinstance(result, da.Array)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    assert_identical(result.compute(), expected)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("rotated", {"clockwise": False}),
        ("xyxy", {}),
        ("cuboid", {}),
        ("quadri", {}),
        ("3d", {"z_origin": "center"}),
        ("3d", {"bev": True}),
    ],
)
def test_overlap(rng, kind, options):
    first, second = (scenes.RANDOM[kind](rng, 50).astype(np.float32) for _ in range(2))
    check("box_iou", (first, second[:33].astype(float)), [(17, 3), None], kind=kind, mode="iof", **options)
    if kind != "xyxy":
        check(f"box_iou_{kind}", (first, second), [20, 15], aligned=True, threads=2, **options)


@pytest.mark.parametrize("aligned", [False, True])
def test_batches_single_rows_and_corners(rng, aligned):
    quads = scenes.quadri(rng, 24, span=20)
    check(
        "box_iou_quadri",
        (quads.reshape(2, 1, 12, 4, 2), quads.reshape(2, 12, 8)),
        [(1, 1, 5, 2, 1), 7],
        aligned=aligned,
    )
    check("box_iou_quadri", (quads[0], quads.reshape(2, 12, 8)), [None, 5], aligned=aligned)
    check("box_iou_quadri", (quads[0], quads[1]), [4, None], aligned=aligned)
    check("box_iou_quadri", ([], quads[:0].astype(np.float32)), [None, 4], aligned=aligned)


@pytest.mark.parametrize("sizes", [(0, 1, 0), (0, 0, 0), (2, 0, 1)])
def test_the_empty_chunks_that_a_filter_leaves(sizes):
    cubes = np.ones((sum(sizes), 7))
    for aligned in (False, True):
        check("box_iou_3d", (cubes, cubes), [(sizes, 7), None], aligned=aligned)
    for name in ("points_in_boxes_part", "points_in_boxes_count"):
        check(name, (cubes, np.ones((2, 7))), [(sizes, 7), None])
        check(name, (np.ones((2, 3)), cubes), [None, (sizes, 7)])


def test_empty_lists_give_float64():
    check("box_iou_rotated", ([], []), [None, None])
    assert lazy.overlapping_pairs([]).compute().value.dtype == np.float64


def test_a_set_against_itself(rng):
    boxes = scenes.rotated(rng, 30)
    chunked = da.from_array(boxes, (11, 5))
    np.testing.assert_array_equal(lazy.box_iou_rotated(chunked, chunked), fastgeom.box_iou_rotated(boxes, boxes))


def test_a_large_numpy_input_is_cut_and_nothing_is_computed():
    boxes = np.ones((100_000, 5))
    assert lazy.box_iou_rotated(boxes, boxes).chunksize == (4096, 4096)


@pytest.mark.parametrize("name", ["points_in_boxes_part", "points_in_boxes_count"])
def test_points(rng, name):
    points, boxes = rng.uniform(0, [100, 100, 3, 1], (3000, 4)), scenes.boxes_3d(rng, 30)
    check(name, (points, boxes), [(700, 2), None], margin=0.5)
    check(name, (points, boxes), [None, (8, 4)], z_origin="center")
    check(name, (points.reshape(3, -1, 4), boxes.reshape(3, -1, 7)), [(2, 400, 4), (1, 4, 7)])
    check(name, (points.reshape(3, -1, 4), []), [400, None])
    check(name, ([], boxes), [None, 8])


@pytest.mark.parametrize(("kind", "mode"), [("rotated", "iou"), ("quadri", "iof"), ("3d", "ios")])
def test_overlapping_pairs(rng, kind, mode):
    boxes, labels = scenes.detections(rng, kind, 300).astype(np.float32), rng.choice(["car", "van"], 300)
    boxes = boxes[np.argsort(boxes[:, 0])]
    chunked = da.from_array(boxes, ((90, 0, 110, 100), 4))
    for given, options in [
        ((chunked,), {}),
        ((chunked,), {"labels1": labels}),
        ((chunked, boxes[::2]), {"threshold": 0.3}),
        ((boxes[:50], chunked), {"labels1": labels[:50].astype(object), "labels2": da.from_array(labels, 70)}),
    ]:
        result = lazy.overlapping_pairs(*given, kind=kind, mode=mode, **options).compute()
        expected = fastgeom.overlapping_pairs(*given, kind=kind, mode=mode, **options)
        assert type(result) is type(expected)
        assert len(expected.row) > 20
        for ours, theirs in zip(result, expected, strict=True):
            assert_identical(ours, theirs)


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")  # so that the calls can be counted
def test_chunks_that_are_apart_get_no_pair_work_and_tasks_get_one_thread(monkeypatch):
    calls, original = [], fastgeom.overlapping_pairs

    def counted(boxes1, *others, **options):
        calls.extend([options["threads"]] * (len(boxes1) > 0))
        return original(boxes1, *others, **options)

    monkeypatch.setattr(fastgeom, "overlapping_pairs", counted)
    towns = da.from_array(np.repeat(np.ones((4, 5)) + np.arange(4)[:, None] * [9, 0, 0, 0, 0], 3, axis=0), (3, 5))
    with dask.config.set(scheduler="synchronous"):
        assert len(lazy.overlapping_pairs(towns, towns).compute().row) == 36
    assert calls == [1] * 4


def test_max_pairs_counts_all_chunks():
    boxes = da.ones((20, 5), chunks=5)
    assert len(lazy.overlapping_pairs(boxes, max_pairs=190).compute().row) == 190
    with pytest.raises(ValueError, match="more than max_pairs=189"):
        lazy.overlapping_pairs(boxes, max_pairs=189).compute()


def test_bad_arguments_fail_before_any_computing():
    boxes = da.ones((20, 5), chunks=5)
    for call, message in [
        (lambda: lazy.box_iou_3d(boxes, boxes), r"boxes1 must have shape \(n, 7\), got \(20, 5\)"),
        (lambda: lazy.box_iou_rotated(boxes, boxes, "dice"), "mode must be one of"),
        (lambda: lazy.box_iou_rotated(boxes, boxes[:1], aligned=True), "got 20 and 1"),
        (lambda: lazy.box_iou_rotated(boxes, boxes[boxes[:, 0] > 0]), r"pass boxes2.compute_chunk_sizes\(\)"),
        (lambda: lazy.overlapping_pairs(boxes, labels1=(boxes[boxes[:, 0] > 0][:, 0],)), "labels1 must have known"),
        (lambda: lazy.overlapping_pairs(boxes, labels1=boxes[boxes[:, 0] > 0]), "labels1 must have known"),
        (lambda: lazy.points_in_boxes_count(boxes[:, :2], []), "points must have shape"),
        (lambda: lazy.points_in_boxes_part(boxes, [], z_origin="top"), "z_origin must be one of"),
        (lambda: lazy.overlapping_pairs(boxes, threshold=2), "threshold must lie in"),
        (lambda: lazy.overlapping_pairs(boxes, labels1=[1, 2]), r"labels1 must have shape \(20,\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_an_empty_filtered_set_with_labels():
    boxes, labels = da.ones((20, 5), chunks=(5, 2)), da.arange(20, chunks=7)
    none, no_labels = boxes[boxes[:, 0] > 1].compute_chunk_sizes(), labels[labels < 0].compute_chunk_sizes()
    assert len(lazy.overlapping_pairs(none, labels1=no_labels).compute().row) == 0
    assert len(lazy.overlapping_pairs(boxes, none, labels1=labels, labels2=no_labels).compute().row) == 0


@pytest.mark.parametrize("name", ["points_in_boxes_part", "points_in_boxes_count"])
def test_points_need_no_known_chunk_sizes(rng, name):
    points, boxes = rng.uniform(0, [100, 100, 3, 1], (3000, 4)), scenes.boxes_3d(rng, 30)
    points[:700, 3] = 0
    chunked = da.from_array(points, (700, 4))
    result = getattr(lazy, name)(chunked[chunked[:, 3] > 0.5], da.from_array(boxes, 8)).compute()
    assert_identical(result, getattr(fastgeom, name)(points[points[:, 3] > 0.5], boxes))


def test_rings_records_and_labels_of_several_parts(rng):
    quads, labels = scenes.quadri(rng, 40, span=20), (rng.integers(0, 2, 40), rng.choice(["car", "van"], 40))
    rings = np.tile(quads, 2)[:, :10].reshape(40, 5, 2)
    check("box_iou_quadri", (rings, quads.reshape(40, 4, 1, 2)), [(15, 2, 1), 9])
    records = np.rec.fromarrays(rng.uniform(0, [100, 100, 3], (500, 3)).T, names="x,y,z").view(np.ndarray)
    for chunks in (200, None):
        check("points_in_boxes_count", (records, scenes.boxes_3d(rng, 9)), [chunks, None])
    expected = fastgeom.overlapping_pairs(quads, kind="quadri", labels1=labels)
    for given in [(da.from_array(labels[0], 7), labels[1]), da.from_array(np.column_stack(labels), (11, 1))]:
        found = lazy.overlapping_pairs(da.from_array(rings, 15), kind="quadri", labels1=given).compute()
        assert_identical(found, expected)


class OnDisk:
    """Sliced like an h5py data set, and counts what is read."""

    def __init__(self, array):
        self.array, self.shape, self.dtype, self.items_read = array, array.shape, array.dtype, 0

    def __getitem__(self, key):
        self.items_read += self.array[key].size
        return self.array[key]

    def __array__(self, *_, **__):
        return self[...]


def test_stored_arrays_are_not_read_while_the_graph_is_built(rng, tmp_path):
    boxes, points = scenes.boxes_3d(rng, 5000, span=2000), rng.uniform(0, [2000, 2000, 3], (9000, 3))
    stored = OnDisk(boxes), OnDisk(points), OnDisk(np.arange(5000) % 3)
    iou, counts = lazy.box_iou_3d(stored[0], boxes[:9]), lazy.points_in_boxes_count(stored[1], stored[0])
    pairs = lazy.overlapping_pairs(stored[0], kind="3d", labels1=stored[2])
    assert [array.items_read for array in stored] == [0, 0, 0]
    assert_identical(iou.compute(), fastgeom.box_iou_3d(boxes, boxes[:9]))
    assert_identical(counts.compute(), fastgeom.points_in_boxes_count(points, boxes))
    assert_identical(pairs.compute(), fastgeom.overlapping_pairs(boxes, kind="3d", labels1=np.arange(5000) % 3))

    mapped = np.lib.format.open_memmap(tmp_path / "boxes.npy", "w+", float, (200_000, 4, 2))
    mapped[-1] = np.nan  # reading it all would raise
    assert peak_memory(lazy.box_iou_quadri, mapped, np.ones((3, 8))) < mapped.nbytes / 10


def test_query_planning_is_refused_by_name(python):
    program = "import dask.array; dask.config.set({'array.query-planning': True}); import fastgeom.dask"
    assert "does not support Dask's experimental array.query-planning" in python(program, fails=True)


@pytest.mark.parametrize("kind", scenes.RANDOM)
def test_points_in_each_kind(rng, kind):
    points = rng.uniform(0, [100, 100, 5], (3, 700, 3))[..., : 2 if kind in ("rotated", "quadri") else 3]
    boxes = scenes.RANDOM[kind](rng, 60).reshape(3, 20, -1)
    lazy_points, lazy_boxes = da.from_array(points, (2, 300, 1)), da.from_array(boxes, (1, 7, 3))
    for lazy, eager in [
        ((lazy_points, lazy_boxes), (points, boxes)),
        ((lazy_points[0][lazy_points[0, :, 0] > 30], boxes[0]), (points[0][points[0, :, 0] > 30], boxes[0])),
        (([], boxes[0]), ([], boxes[0])),
        ((points, []), (points, [])),
    ]:
        for name in ("points_in_boxes_part", "points_in_boxes_count", "points_in_boxes_indices"):
            result = getattr(fastgeom.dask, name)(*lazy, kind=kind).compute()
            np.testing.assert_equal(result, getattr(fastgeom, name)(*eager, kind=kind))
    assert len(list(fastgeom.dask.points_in_boxes_indices(points, boxes, kind=kind))) == 2


def test_cuboids_and_anticlockwise_boxes(rng):
    cuboids, flat = scenes.cuboids(rng, 50), scenes.rotated(rng, 50)
    lazy = da.from_array(cuboids, (20, 4))
    np.testing.assert_equal(
        fastgeom.dask.box_iou_cuboid(lazy, cuboids).compute(), fastgeom.box_iou_cuboid(cuboids, cuboids)
    )
    for boxes, options in [(cuboids, {"kind": "cuboid"}), (flat, {"clockwise": False})]:
        result = fastgeom.dask.overlapping_pairs(da.from_array(boxes, (20, 4)), **options).compute()
        np.testing.assert_equal(tuple(result), tuple(fastgeom.overlapping_pairs(boxes, **options)))


def test_a_row_axis_of_one_broadcasts_within_a_batch(rng):
    boxes = scenes.xyxy(rng, 9)
    check("box_iou", (boxes[:, None], boxes[None]), [4, 4], kind="xyxy", mode="giou", aligned=True)


def test_other_lazy_collections_are_refused_before_they_are_computed():
    def never():
        raise AssertionError

    frames = pytest.importorskip("dask.dataframe")
    meta = {"x": float, "y": float, "z": float}
    frame, delayed, boxes = frames.from_delayed([dask.delayed(never)()], meta), dask.delayed(never)(), np.ones((1, 7))
    for value, advice in [(frame, "to_dask_array"), (delayed, "from_delayed"), ([delayed], "concatenate")]:
        for call in (
            lambda value: lazy.points_in_boxes_count(value, boxes),
            lambda value: lazy.points_in_boxes_part(boxes, value),
            lambda value: lazy.box_iou(value, value),
            lambda value: lazy.overlapping_pairs(value),
            lambda value: lazy.overlapping_pairs(boxes, kind="3d", labels1=value),
        ):
            with pytest.raises(TypeError, match=advice):
                call(value)


def test_named_columns_and_the_limit_on_pairs():
    records = np.array([(0, 4, 0, 2)] * 3, [(name, "f8") for name in ("xmin", "xmax", "ymin", "ymax")])
    for boxes in (records, da.from_array(records, 2), pytest.importorskip("pandas").DataFrame(records)):
        assert lazy.box_iou(boxes, [0, 0, 2, 2], kind="xyxy").compute().tolist() == [0.5] * 3
    with pytest.raises(ValueError, match="more than max_pairs=11 "):
        lazy.points_in_boxes_indices(da.ones((4, 2), chunks=1), records, kind="xyxy", max_pairs=11).compute()
    with pytest.raises(ValueError, match=r"pass points\.T"):
        lazy.points_in_boxes_count(da.ones((4, 900)), np.ones((1, 7)))
