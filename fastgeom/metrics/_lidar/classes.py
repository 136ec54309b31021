"""A benchmark's classes, a user's own, and the class of each box. Names match in any letter case."""

from collections.abc import Mapping, Sequence
from typing import Any, Final, NamedTuple

import numpy as np

from fastgeom._inputs.arrays import as_exact_array
from fastgeom._inputs.detections import one_per_box
from fastgeom._inputs.label_values import checked_value
from fastgeom._inputs.labels import as_labels, dense_codes, labels_at
from fastgeom._typing import Array, ArrayLike

_BLOCK: Final = 2**18  # names at a time; a whole data set of Python strings would take gigabytes


class Vocabulary(NamedTuple):
    benchmark: str
    classes: Mapping[str, Any]  # those that it scores, each with its setting
    others: Sequence[str]  # those that it knows, and does not score
    aliases: Mapping[str, str]


def key_of(name: Any) -> Any:
    return (name.decode() if isinstance(name, bytes) else name).casefold() if isinstance(name, str | bytes) else name


def settings_by_class(vocabulary: Vocabulary, classes: Sequence[Any] | None, name: str, given: Any) -> dict[Any, Any]:
    """Return the classes to score, each with its setting: given by class, given for all, or the benchmark's."""
    if isinstance(classes, str):
        classes = [classes]
    by_class = given if isinstance(given, Mapping) else {}
    names = [
        checked_value("classes", one) for one in ((by_class or vocabulary.classes) if classes is None else classes)
    ]
    if not names or len(set(map(key_of, names))) < len(names):
        raise ValueError(f"classes must be one or more names that are distinct, ignoring case, got {names}")
    if given is not None and not isinstance(given, Mapping):
        return dict.fromkeys(names, given)
    known = {key_of(one): value for one, value in [*vocabulary.classes.items(), *by_class.items()]}
    if lacking := [one for one in names if key_of(one) not in known]:
        raise ValueError(f"{lacking[0]!r} is not a {vocabulary.benchmark} class, so {name} must have an entry for it")
    return {one: known[key_of(one)] for one in names}


class Names:
    """Numbers the classes to score from 0, and then the benchmark's other names."""

    def __init__(self, vocabulary: Vocabulary, classes: Sequence[Any]) -> None:
        self._vocabulary, self._classes = vocabulary, list(classes)
        keys = dict.fromkeys(map(key_of, [*classes, *vocabulary.classes, *vocabulary.others]))
        self.numbers = {key: number for number, key in enumerate(keys)}
        self.numbers = {alias: self.numbers[key_of(one)] for alias, one in vocabulary.aliases.items()} | self.numbers

    def numbered(self, name: str, labels: ArrayLike | None, count: int, rows: Array | None) -> Array:
        """Return the class index of each of the given rows, or of all rows."""
        if labels is None:
            if count and len(self._classes) > 1:
                raise ValueError(f"{name} must be given, unless classes names only one class")
            return np.zeros(count if rows is None else len(rows), np.int16)
        given = one_per_box(name, as_exact_array(name, labels), count)
        given = given if rows is None else given[rows]
        numbers = np.empty(len(given), np.int16 if len(self.numbers) < 2**15 else np.int64)
        for start in range(0, len(given), _BLOCK):
            block = given[start : start + _BLOCK]
            codes, examples = dense_codes(as_labels((name, block, len(block)))[0])
            distinct = [self._number_of(name, one) for one in labels_at(name, block, len(block), examples)]
            numbers[start : start + _BLOCK] = np.take(distinct, codes)
        return numbers

    def _number_of(self, name: str, label: Any) -> int:
        if (number := self.numbers.get(key_of(label))) is not None:
            return number
        advice = "add it to classes, or drop its rows"
        if isinstance(label, int) and isinstance(self._classes[0], str):
            advice = "pass class names instead of indices, such as np.array(names)[labels]"
        raise ValueError(
            f"{name} has {label!r}, which is none of the classes {self._classes}, nor one that "
            f"{self._vocabulary.benchmark} ignores; {advice}"
        )
