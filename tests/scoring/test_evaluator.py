"""One image at a time gives what the stacked arrays give."""

import pickle
import pickletools
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from fastgeom.metrics import Evaluator, evaluate
from helpers import scenes
from helpers.scoring_scenes import data_set

BOX = [0, 0, 4, 2, 0]
OPTIONS = {"protocol": "coco", "max_detections": 6, "area_ranges": {"small": (0, 900)}}


def images_of(rng, kind):
    """Image 0 has no detections, image 6 no truth, and image 7 nothing."""
    data = data_set(rng, kind.replace("polygon", "quadri"))
    crowd, areas = rng.random(len(data.truth)) < 0.1, rng.uniform(0, 2000, len(data.truth))
    of_found = {"boxes": data.boxes, "scores": data.scores, "labels": data.labels}
    of_truth = {"truth": data.truth, "truth_labels": data.truth_labels, "ignore": data.ignore}
    return [
        {name: one[data.images == i] for name, one in of_found.items()}
        | {
            name: one[data.truth_images == i]
            for name, one in (of_truth | {"crowd": crowd, "truth_areas": areas}).items()
        }
        for i in range(8)
    ]


def collected(images, convert=lambda one: one, first_id=None, **options):
    evaluator = Evaluator(**OPTIONS, **options)
    for number, image in enumerate(images):
        image_id = None if first_id is None else first_id + number
        evaluator.update(**{name: convert(one) for name, one in image.items()}, image=image_id)
    return evaluator


def check(report, images, **options):
    flat = {name: np.concatenate([image[name] for image in images]) for name in images[0]}
    for name, side in [("images", "boxes"), ("truth_images", "truth")]:
        flat[name] = np.repeat(range(len(images)), [len(image[side]) for image in images])
    expected = evaluate(**flat, **OPTIONS, **options)
    assert expected.mean_ap > 0
    assert str(report) == str(expected)
    for one, other in [(report, expected), (report.by_area["small"], expected.by_area["small"])]:
        np.testing.assert_equal(
            (one.ap, one.match, one.curve(one.classes[1])), (other.ap, other.match, other.curve(other.classes[1]))
        )


@pytest.mark.parametrize("kind", [*scenes.RANDOM, "polygon"])
@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist])
def test_it_equals_evaluate(rng, kind, convert):
    images = images_of(rng, kind)
    evaluator = pickle.loads(pickle.dumps(collected(images, convert, kind=kind)))
    check(evaluator.compute(), images, kind=kind)
    evaluator.update(**images[2])
    check(evaluator.compute(), [*images, images[2]], kind=kind)


def test_named_classes_with_their_own_thresholds(rng):
    names, thresholds = np.array(list("abcde")), dict(zip("abcde", [0.5, 0.8, 0.3, 0.5, 0.5], strict=True))
    images = [one | {key: names[one[key]] for key in ("labels", "truth_labels")} for one in images_of(rng, "rotated")]
    evaluator = collected(images, thresholds=thresholds)
    with pytest.raises(ValueError, match="has none for 'z'"):
        evaluator.update([BOX], [1], [], labels=["z"])
    check(evaluator.compute(), images, thresholds=thresholds)
    evaluator.update([[0] * 5], [0], [], labels=["padding"])


def test_tensors_on_another_device_that_require_grad(rng):
    torch = pytest.importorskip("torch")
    from helpers.other_device import DEVICE, Device

    def convert(array):
        tensor = torch.tensor(array)
        return tensor.bfloat16().to(DEVICE).requires_grad_() if tensor.is_floating_point() else tensor.to(DEVICE)

    images = images_of(rng, "rotated")
    rounded = [{name: torch.tensor(one).bfloat16().float().numpy() for name, one in image.items()} for image in images]
    with Device():
        evaluator = collected(images, convert)
    check(evaluator.compute(), rounded)


def test_lists_of_rings_that_require_grad():
    ring = pytest.importorskip("torch").tensor([[0.0, 0], [4, 0], [0, 4]], requires_grad=True)
    evaluator = Evaluator(kind="polygon", protocol="voc12")
    evaluator.update([[ring]], [ring.sum()], [ring])
    assert evaluator.compute().mean_ap == 1


@pytest.mark.parametrize("kind", ["rotated", "polygon"])
def test_it_copies_what_it_keeps(rng, kind):
    images = images_of(rng, kind)
    given = pickle.loads(pickle.dumps(images))
    evaluator = collected(given, kind=kind)
    for array in (array for image in given for array in image.values()):
        array[:] = 1
    check(evaluator.compute(), images, kind=kind)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"truth": [[np.nan] * 5]}, "truth must be finite"),
        ({"scores": [np.nan]}, "scores must not be NaN"),
        ({"scores": [1, 2]}, "scores must have shape"),
        ({"labels": ["car"]}, "labels must have the same type as the other labels, which are numbers, got str"),
        ({"truth_labels": None}, "truth_labels must be given for all detections and ground truth"),
        ({"labels": [0.5]}, "labels must hold integers"),
        ({"labels": [[1, 2]]}, "one class for each box"),
        ({"crowd": [1, 1]}, "crowd must have shape"),
        ({"truth_areas": [-1]}, "truth_areas must not be negative"),
    ],
)
def test_a_bad_image_raises_at_once_and_leaves_the_rest(rng, change, message):
    images = images_of(rng, "rotated")
    evaluator = collected(images)
    with pytest.raises((TypeError, ValueError), match=message):
        evaluator.update(**{"boxes": [BOX], "scores": [1], "truth": [BOX], "labels": [1], "truth_labels": [1]} | change)
    check(evaluator.compute(), images)


def test_what_only_some_images_give():
    evaluator = Evaluator(area_ranges={"small": (0, 10)})
    assert np.isnan(evaluator.compute().mean_ap)
    evaluator.update([BOX], [1], [BOX])
    evaluator.update([], [], [BOX, BOX, [0] * 5], ignore=[1, 0, 0], truth_areas=[1, 11, -1])
    report = evaluator.compute()
    assert (report.recall.item(), report.by_area["small"].recall.item()) == (0.5, 1)


@pytest.mark.parametrize(("label", "thresholds"), [(7, None), ("car", None), ("car", {"car": 0.5})])
def test_padding_needs_no_labels(label, thresholds):
    evaluator, padding = Evaluator(thresholds=thresholds), np.zeros((2, 5))
    evaluator.update(padding, [0, 0], padding)
    assert np.isnan(evaluator.compute().mean_ap)
    evaluator.update([BOX], [1], [BOX], labels=[label], truth_labels=[label])
    report = evaluator.compute()
    assert (report.classes.tolist(), report.match.ravel().tolist()) == ([label], [-1, -1, 2])


def test_merging_compares_default_thresholds():
    first, same, other = (Evaluator(thresholds=defaultdict(lambda one=one: one)) for one in (0.7, np.float32(0.7), 0.5))
    first.merge(same)
    with pytest.raises(ValueError, match=r"the same default threshold, got 0\.7 and 0\.5"):
        first.merge(other)


def test_merging(rng):
    images = images_of(rng, "rotated")
    first, second, third = (collected(images[a:b], first_id=a, threads=b) for a, b in [(0, 3), (2, 5), (5, 8)])
    for wrong, message in [
        (Evaluator(), "the same protocol"),
        (collected(images), "needs each image's id"),
        (collected(images[3:], first_id=0), "two images with different ground truth have the id 0"),
        (3, "takes evaluators, got int"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            first.merge(second, wrong)
    check(first.merge(second, [third, first, pickle.loads(pickle.dumps(second))]).compute(), images)
    check(second.compute(), images[2:5])
    words = {word for _, word, _ in pickletools.genops(pickle.dumps(first)) if isinstance(word, str)}
    assert {word for word in words if "fastgeom" in word} == {"fastgeom.metrics"}


def test_two_gloo_ranks(rng, python, tmp_path):
    if not pytest.importorskip("torch.distributed").is_available():
        pytest.skip("this PyTorch has no gloo")
    images = images_of(rng, "rotated")[:7]  # so the sampler repeats one
    (tmp_path / "images").write_bytes(pickle.dumps(images))
    program = f"""
        import pathlib, pickle, torch, torch.distributed as dist
        from fastgeom.metrics import Evaluator

        def validate(rank):
            folder = pathlib.Path({str(tmp_path)!r})
            dist.init_process_group("gloo", (folder / "store").as_uri(), rank=rank, world_size=2)
            evaluator = Evaluator(**{OPTIONS})
            images = pickle.loads((folder / "images").read_bytes())
            for number in torch.utils.data.DistributedSampler(images, shuffle=False):
                tensors = {{name: torch.tensor(one) for name, one in images[number].items()}}
                evaluator.update(**tensors, image=torch.tensor([number]))
            parts = [None] * dist.get_world_size()
            dist.all_gather_object(parts, evaluator)
            (folder / str(rank)).write_bytes(pickle.dumps(parts[0].merge(parts[1:]).compute()))
            dist.destroy_process_group()

        if __name__ == "__main__":
            torch.multiprocessing.spawn(validate, nprocs=2)
    """
    python(program, **{"GLOO_SOCKET_IFNAME": "lo"} if Path("/sys/class/net/lo").exists() else {})
    for rank in "01":
        assert str(pickle.loads((tmp_path / rank).read_bytes())) == str(collected(images).compute())


def test_an_image_counts_once():
    evaluator = Evaluator(protocol="voc12")
    for image, boxes in [("a", [BOX]), ("b", []), (Path("c"), []), (["a"], [BOX]), ("c", [])]:
        evaluator.update(boxes, [1] * len(boxes), [BOX], image=image)
    with pytest.raises(ValueError, match="image 'b' was added before, with different boxes"):
        evaluator.update([BOX], [1], [BOX], image="b")
    assert evaluator.compute().mean_ap == pytest.approx(1 / 3)


def test_finding_boxes_only_where_there_are_none_is_no_error():
    evaluator = Evaluator()
    evaluator.update([BOX], [1], [])
    evaluator.update([], [], [BOX])
    assert evaluator.compute().mean_ap == 0


def test_an_evaluator_pickled_with_no_cap_has_none():
    boxes = np.arange(150)[:, None] * [9, 0, 0, 0, 0] + BOX
    evaluator = Evaluator(protocol="coco")
    evaluator.update(boxes, np.ones(150), boxes)
    state = evaluator.__getstate__()
    state["options"]["max_detections"], state["images"] = None, [state["images"][0][:8]]  # as 0.3.0 wrote them
    evaluator.__setstate__(state)
    assert evaluator.compute().mean_ap == 1
