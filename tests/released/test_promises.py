"""What each release promised: its programs keep working, and what they stored still opens. record.py made the files."""

import copy
import importlib
import json
import pickle
import pickletools
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

import fastgeom
from released import record

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/signatures.json"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
# NumPy 1 before 1.26 cannot open the arrays that NumPy 2 pickles.
needs_new_numpy = pytest.mark.skipif(np.__version__ < "1.26.1", reason="needs NumPy 1.26.1")


def only_gained_defaults(before, now):
    """Each argument is its name, its kind and its default."""
    positional = [one for one in before if one[1] in BY_POSITION]
    return (
        now[: len(positional)] == positional
        and all(one in now for one in before)
        and all(one in before or one[2] is not None or one[1].startswith("VAR") for one in now)
    )


@pytest.mark.parametrize(
    ("function", "is_allowed"),
    [
        (lambda a, b=1, c=2, *, d=3, e=4: 0, True),
        (lambda a, c=2, b=1, *, d=3: 0, False),
        (lambda a, b=2, *, d=3: 0, False),
        (lambda z, b=1, *, d=3: 0, False),
        (lambda a, *, b=1, d=3: 0, False),
        (lambda a, b=1: 0, False),
        (lambda a, b=1, *, d=3, e: 0, False),
    ],
)
def test_the_rule_for_signatures(function, is_allowed):
    before = record.parameters_of(lambda a, b=1, *, d=3: 0)
    assert only_gained_defaults(before, record.parameters_of(function)) == is_allowed


@each_release
@pytest.mark.parametrize("module_name", [f"fastgeom{name}" for name in record.MODULES])
def test_signatures(release, module_name):
    needs = {"torch": "torch", "mmcv": "torch", "pcdet": "torch", "spconv": "torch", "dask": "dask"}
    if needed := needs.get(module_name.rpartition(".")[2]):
        pytest.importorskip(needed)
    module, recorded = importlib.import_module(module_name), json.loads((release / "signatures.json").read_bytes())
    promised = {key.partition(":")[2]: value for key, value in recorded.items() if key.startswith(f"{module_name}:")}
    if module_name == "fastgeom.torch":  # CHANGELOG.md sends their users to the other module
        moved = promised.keys() & set(importlib.import_module("fastgeom.compat.mmcv").__all__)
        assert len(moved) <= 22
        check_signatures(fastgeom.compat.mmcv, {name: promised.pop(name) for name in moved})
    assert promised or module_name in ("fastgeom.compat.mmcv", "fastgeom.compat.spconv")  # early releases lack them
    check_signatures(module, promised)


def check_signatures(module, promised):
    assert promised.keys() <= set(module.__all__)
    for name, before in promised.items():
        now = record.describe(getattr(module, name))
        assert now.keys() == before.keys(), name
        assert now.get("fields") == before.get("fields"), name  # one more would break unpacking
        assert now.get("members", {}).items() >= before.get("members", {}).items(), name
        assert only_gained_defaults(before.get("parameters", []), now.get("parameters", [])), name
        for method, parameters in before.get("methods", {}).items():
            assert only_gained_defaults(parameters, now["methods"][method]), (name, method)


def arguments_of(schema):
    return [
        [f"{one.type} {one.name}", BY_POSITION[1], repr(one.default_value) if one.has_default_value() else None]
        for one in schema.arguments
    ]


@each_release
def test_operator_schemas(release):
    torch = pytest.importorskip("torch")
    current = {schema.name: schema for schema in map(torch._C.parse_schema, record.schemas())}
    for before in map(torch._C.parse_schema, (release / "schemas.txt").read_text(encoding="utf-8").splitlines()):
        now = current[before.name]
        assert only_gained_defaults(arguments_of(before), arguments_of(now)), before.name
        assert [str(one.type) for one in now.returns] == [str(one.type) for one in before.returns]


def contents(result):
    if isinstance(result, fastgeom.metrics.Evaluator):
        return contents(result.compute())
    if isinstance(result, fastgeom.Voxels):
        return (*result, result.pad(np.arange(3)))
    if isinstance(result, fastgeom.Polygons):
        return (*result, fastgeom.box_area(result, kind="polygon"))
    if not hasattr(result, "curve"):
        return tuple(result)
    curves = [tuple(result.curve(name, level)) for name in result.classes for level in result.thresholds]
    return (
        result.mean_ap,
        result.classes,
        result.thresholds,
        result.ap,
        result.recall,
        result.match,
        str(result),
        curves,
        {name: contents(one) for name, one in result.by_area.items()},
    )


def check_same_results(loaded):
    expected = record.results()
    assert len(loaded) >= 7  # as in the first release
    for name, result in loaded.items():
        assert type(result) is type(expected[name])
        whole = slice(3) if name == "TransposePlan" else slice(None)  # its tiles may change between releases
        np.testing.assert_equal(contents(result)[whole], contents(expected[name])[whole])


@each_release
@needs_new_numpy
def test_pickled_results_open(release):
    loaded = pickle.loads((release / "results.pickle").read_bytes())
    check_same_results(loaded)
    check_same_results(pickle.loads(pickle.dumps(loaded)))
    check_same_results(copy.deepcopy(loaded))


@each_release
@needs_new_numpy
def test_pickled_results_open_before_fastgeom_is_imported(release, python):
    path = release / "results.pickle"
    program = f"import pickle; print(*pickle.load(open({str(path)!r}, 'rb')))"
    assert python(program) == " ".join(pickle.loads(path.read_bytes()))


def test_new_pickles_name_only_public_modules():
    words = {word for _, word, _ in pickletools.genops(pickle.dumps(record.results())) if isinstance(word, str)}
    assert {word for word in words if "fastgeom" in word} == {"fastgeom", "fastgeom.metrics", "fastgeom.tiling"}


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("*/layers.pt")), ids=lambda path: path.parent.name)
def test_pickled_layers_open_before_fastgeom_is_imported(path, python):
    pytest.importorskip("torch")
    program = f"""
        import importlib, sys, torch
        saved = torch.load({str(path)!r}, weights_only=False)
        sys.path.append({str(path.parents[2])!r})
        from released import record
        torch.testing.assert_close(record.outputs_of_layers(saved["layers"]), saved["outputs"])
        assert repr(saved["layers"]) == repr(record.layers())
        current = set(record.layers().functions.values())
        for key, function in saved["layers"].functions.items():
            assert function in current and function.__name__ == key.partition(":")[2], key
        print(len(saved["layers"].functions))
    """
    assert int(python(program)) > 50


def test_new_layers_name_only_public_modules():
    pytest.importorskip("torch")
    words = {word for _, word, _ in pickletools.genops(pickle.dumps(record.layers())) if isinstance(word, str)}
    modules = {word for word in words if "fastgeom" in word and ":" not in word}
    assert modules == {"fastgeom.compat.mmcv", "fastgeom.compat.pcdet", "fastgeom.torch"}


@each_release
@pytest.mark.parametrize("name", ["traced.pt", "exported.pt2"])
def test_saved_models_run(release, name, python, tmp_path):
    """In a new process that imports only what the manual asks for."""
    pytest.importorskip("torch", minversion="2.13")  # the one that saved them
    path = str(release / name)
    program = f"""
        import sys, numpy as np, torch, fastgeom.torch
        model = torch.jit.load({path!r}) if {name == "traced.pt"} else torch.export.load({path!r}).module()
        sys.path.append({str(release.parents[1])!r})
        from released import record
        np.savez({str(tmp_path / "outputs.npz")!r}, *record.outputs_of(model))
    """
    python(program)
    with np.load(tmp_path / "outputs.npz") as outputs, np.load(release / "model_outputs.npz") as expected:
        assert outputs.files == expected.files
        for key in expected.files:
            assert (outputs[key].shape, outputs[key].dtype) == (expected[key].shape, expected[key].dtype)
            np.testing.assert_allclose(outputs[key], expected[key], rtol=1e-6, atol=1e-7)


@each_release
@pytest.mark.parametrize("name", ["traced.pt", "exported.pt2"])
def test_a_saved_model_calls_every_operator_and_holds_no_path(release, name):
    with zipfile.ZipFile(release / name) as archive:
        text = b"".join(map(archive.read, archive.namelist())).decode("latin-1")
    promised = re.findall(r"fastgeom::(\w+)", (release / "schemas.txt").read_text(encoding="utf-8"))
    assert set(re.findall(r"ops\.fastgeom\.(\w+)", text)) == set(promised)
    assert not re.search(r"\w\.py\b", text)
