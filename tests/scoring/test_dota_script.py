"""examples/score_dota.py, on files as users have them."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

SCRIPT = Path(__file__).parents[2] / "examples/score_dota.py"
pytestmark = pytest.mark.skipif(not SCRIPT.exists(), reason="the examples are only in a checkout")

LABELS = "0 0 4 0 4 2 0 2 ship 0\n9 9 13 9 13 11 9 11 ship 0\n20 0 24 0 24 2 20 2 ship 1\n"
RESULTS = "P1 0.9 0 0 4 0 4 2 0 2\nP1 0.8 9 9 13 9 13 11 9 11\n"


@pytest.fixture
def last_line(tmp_path, monkeypatch, capsys):
    def run(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        monkeypatch.setattr(sys, "argv", ["score_dota.py", str(tmp_path / "labels"), str(tmp_path / "results")])
        runpy.run_path(str(SCRIPT))
        return capsys.readouterr().out.splitlines()[-1].split()

    return run


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("ship 0", "ship"),
        lambda text: text.replace("ship 0", "ship 0.0").replace("ship 1", "ship 2"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(" ", ","),
        lambda text: text.replace(" ", ", ").replace("ship", '"ship"'),
        lambda text: text.replace(" ", "\t").replace("\n", "\r\n\r\n"),
        lambda text: "\ufeffimagesource:GoogleEarth\ngsd:null\n" * ("ship" in text) + text,
    ],
)
def test_other_ways_to_write_the_files(last_line, change):
    files = {"labels/P1.TXT": change(LABELS), "results/task1_ship.txt": change(RESULTS)}
    assert last_line(files) == ["all", "2", "2", "1.000", "1.000"]


@pytest.mark.parametrize(
    ("labels", "results", "message"),
    [
        (LABELS.replace("13 9 13", "13 13"), RESULTS, r"P1.txt, line 2: expected x1"),
        (LABELS.replace("ship 1", "small vehicle"), RESULTS, r"P1.txt, line 3"),
        (LABELS.replace("ship 1", "1"), RESULTS, r"P1.txt, line 3"),
        (LABELS, RESULTS.replace("0.8", "0,8"), r"Task1_ship.txt, line 2: expected image"),
        (LABELS, RESULTS.replace("0.9", "nan"), r"Task1_ship.txt, line 1"),
        (LABELS, RESULTS.replace("P1 0.8", "P2 0.8"), "no label file for 1 of the results' images, such as 'P2'"),
        (LABELS.replace("ship", "Ship"), RESULTS, "'ship' where truth_labels has 'Ship'"),
    ],
)
def test_what_cannot_be_read_stops_it(last_line, labels, results, message):
    with pytest.raises(SystemExit, match=message):
        last_line({"labels/P1.txt": labels, "results/Task1_ship.txt": results})


def test_an_empty_folder(last_line):
    with pytest.raises(SystemExit, match=r"results holds no \.txt files"):
        last_line({"labels/P1.txt": LABELS})


def test_real_data(shared, last_line):
    found, truth = shared("dota_det.npz"), shared("dota_gt.npz")
    files = {f"labels/{image}.txt": "imagesource:GoogleEarth\ngsd:0.1\n" for image in found["image_names"]}

    def write(name, *words):
        files[name] = files.get(name, "") + " ".join(map(str, words)) + "\n"

    images, classes = truth["image_names"][truth["image"]], truth["class_names"][truth["labels"]]
    for row in np.flatnonzero(np.isin(images, found["image_names"])):
        write(f"labels/{images[row]}.txt", *truth["quads"][row], classes[row], truth["difficult"][row])
    images, classes = found["image_names"][found["image"]], found["class_names"][found["labels"]]
    for image, name, score, quad in zip(images, classes, found["scores"], found["quads"], strict=True):
        write(f"results/Task1_{name}.txt", image, score, *quad)
    assert last_line(files)[-1] == "0.570"
