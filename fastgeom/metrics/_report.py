"""The result of an evaluation, and its table and curves."""

import math
import reprlib
from collections.abc import Hashable
from typing import Any, Final, NamedTuple

import numpy as np

from fastgeom._inputs.detections import threshold_number
from fastgeom._inputs.label_values import plain_value
from fastgeom._kernels.enums import Verdict
from fastgeom._pickling import public_in
from fastgeom._typing import Array
from fastgeom.metrics._tables import aligned

# The table has a column for each threshold, or with more than a few only for the usual ones.
_FEW_THRESHOLDS: Final = 4
_USUAL_THRESHOLDS: Final = (0.5, 0.75)
_LONGEST_LEGEND: Final = 20


# Pickles from version 0.2.0 name this class, in this module.
class Ranking(NamedTuple):
    """The detections by class and descending score, each class's offset, and its ground-truth count."""

    verdicts: Array
    scores: Array
    starts: Array
    label_counts: Array
    #: In the report on a range of areas: each class's detections within it.
    in_range: Array | None = None


@public_in("fastgeom.metrics")
class Curve(NamedTuple):
    """A precision-recall curve: arrays ``recall``, ``precision`` and ``score``, by descending detection score."""

    recall: Array
    precision: Array
    score: Array


@public_in("fastgeom.metrics")
class Report:
    """The result of :func:`evaluate`. It displays as a table when printed, or in a notebook.

    Attributes
    ----------
    mean_ap : float
        The mean of ``ap`` over the thresholds and over the classes that have non-ignored ground truth. NaN if there are
        none.
    classes : ndarray, shape (C,)
        The sorted labels of the detections and the ground truth. With no labels there is one class, 0.
    thresholds : ndarray, shape (T,)
        The IoU thresholds. With per-class thresholds, the shape is (C, 1).
    ap : ndarray, shape (C, T)
        AP per class and threshold. NaN for a class with no ground truth, or only ignored ground truth.
    recall : ndarray, shape (C, T)
        The recall over all counted detections. NaN where ``ap`` is NaN.
    match : ndarray of int64, shape (N, T)
        The row of ``truth`` that each detection matched, even if it is ignored, or -1.
    by_area : dict
        A report for each of the ``area_ranges``, by its name.
    """

    _numbered: Array | None = None  # the classes that `_numbers` was made from
    _numbers: dict[Any, int]

    def __init__(self, classes: Array, thresholds: Array, ap: Array, recall: Array, match: Array, ranking: Ranking):
        self.classes, self.thresholds, self.ap, self.recall, self.match = classes, thresholds, ap, recall, match
        self.mean_ap = _mean_of_numbers(ap)
        self.by_area: dict[Any, Report] = {}
        self._ranking = ranking

    def __getstate__(self) -> dict[str, Any]:
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return {**public, "_ranking": tuple(self._ranking)}  # so that a pickle names nothing private

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"by_area": {}} | state, _ranking=Ranking(*state["_ranking"]))

    def curve(self, label: Any = None, threshold: float | None = None) -> Curve:
        """Return the precision-recall :class:`Curve` of one class, with a point for each non-ignored detection.

        ``label`` may be left out if there is one class. The default ``threshold`` is the first.
        """
        number = self._number_of(label)
        return self._curve(number, self._column(threshold, number))

    def plot(self, threshold: float | None = None, ax: Any = None) -> Any:
        """Plot each class's precision-recall curve at one IoU threshold, and return the matplotlib axes.

        The default ``threshold`` is the first. ``ax`` is the axes to draw on, by default those of a new figure.
        """
        import matplotlib.pyplot as plt

        column = self._column(threshold)
        axes = plt.subplots(layout="constrained")[1] if ax is None else ax
        numbers = np.flatnonzero(self._ranking.label_counts).tolist()
        styles = ("-", "--", ":", "-.")  # the ten colours repeat
        lines = [axes.plot(*self._curve(k, column)[:2], styles[i // 10 % 4])[0] for i, k in enumerate(numbers)]
        level = f"IoU {self.thresholds[column]:g}" if self.thresholds.ndim == 1 else "each class's IoU"
        title = f"mAP {_mean_of_numbers(self.ap[:, column]):.3f} at {level}"
        axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.03), title=title)
        if 0 < len(lines) <= _LONGEST_LEGEND:
            names = [f"{self.ap[k, column]:.3f} {self.classes[k]}".replace("$", r"\$") for k in numbers]
            axes.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", frameon=False)
        return axes

    def __repr__(self) -> str:
        lines = aligned(self._table())
        rule = "-" * len(lines[0])
        end = 1 + len(self.classes)
        return "\n".join([lines[0], rule, *lines[1:end], rule, *lines[end:]])

    def _repr_html_(self) -> str:
        from html import escape

        def line(tag: str, cells: list[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

        header, *rows = self._table()
        body = "".join(line("td", row) for row in rows[: len(self.classes)])
        means = "".join(line("th", row) for row in rows[len(self.classes) :])
        # The two classes keep a notebook from reading dollar signs as mathematics.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><thead>{line("th", header)}</thead>'
            f"<tbody>{body}</tbody><tfoot>{means}</tfoot></table>"
        )

    def _table(self) -> list[list[str]]:
        """Return the header, a row for each class, and the means over all and over each range of areas."""
        counts = {"truths": self._ranking.label_counts, "detections": self._ranking.in_range}
        counted = {name: np.diff(self._ranking.starts) if one is None else one for name, one in counts.items()}
        columns = [["class", *map(str, self.classes), "all"]]
        columns += [[name, *map(str, values), str(values.sum())] for name, values in counted.items()]
        if self.thresholds.ndim > 1:
            columns += [["IoU", *(f"{threshold:g}" for threshold in self.thresholds[:, 0]), "-"]]
        columns += [[name, *map(_figure, [*one, _mean_of_numbers(one)])] for name, one in self._figures().items()]
        by_area = [[str(name), *report._table()[-1][1:]] for name, report in self.by_area.items()]
        return [list(row) for row in zip(*columns, strict=True)] + by_area

    def _figures(self) -> dict[str, Array]:
        figures = {"recall": self.recall.mean(axis=1)}
        if self.thresholds.ndim > 1:
            return figures | {"AP": self.ap[:, 0]}
        percents = [f"{100 * threshold:g}" for threshold in self.thresholds]
        for percent, threshold, ap in zip(percents, self.thresholds, self.ap.T, strict=True):
            if len(percents) <= _FEW_THRESHOLDS or np.isclose(threshold, _USUAL_THRESHOLDS).any():
                figures[f"AP{percent}"] = ap
        if len(percents) > 1:
            figures[f"AP{100 * self.thresholds.min():g}-{100 * self.thresholds.max():g}"] = self.ap.mean(axis=1)
        return figures

    def _number_of(self, label: Any) -> int:
        if label is None and len(self.classes) == 1:
            return 0
        if self._numbered is not self.classes:  # a user may have put names in the place of numbers
            self._numbered, self._numbers = self.classes, {name: k for k, name in enumerate(self.classes.tolist())}
        value = plain_value(label.item() if getattr(label, "shape", None) == () and not np.isscalar(label) else label)
        if not isinstance(value, Hashable) or value not in self._numbers:
            names = reprlib.repr(self.classes.tolist())
            raise ValueError(f"label must be one of the report's classes, {names}, got {label!r}")
        return self._numbers[value]

    def _column(self, threshold: float | None, number: int | None = None) -> int:
        if threshold is None:
            return 0
        threshold = threshold_number("threshold", threshold)
        if self.thresholds.ndim > 1 and number is None:
            raise ValueError(f"each class has its own threshold, so threshold must be None, got {threshold}")
        thresholds = self.thresholds if self.thresholds.ndim == 1 else self.thresholds[number]
        column = int(np.abs(thresholds - threshold).argmin())
        if not math.isclose(thresholds[column], threshold, rel_tol=1e-6):
            raise ValueError(f"threshold must be one of the report's, {thresholds.tolist()}, got {threshold}")
        return column

    def _curve(self, number: int, column: int) -> Curve:
        rows = slice(*self._ranking.starts[number : number + 2])
        verdicts = self._ranking.verdicts[rows, column]
        is_counted = verdicts != int(Verdict.UNCOUNTED)
        right = np.cumsum(verdicts[is_counted] == int(Verdict.RIGHT))
        recall = right / (self._ranking.label_counts[number] or np.nan)
        return Curve(recall, right / np.arange(1, len(right) + 1), self._ranking.scores[rows][is_counted])


def _mean_of_numbers(values: Array) -> float:
    numbers = values[~np.isnan(values)]
    return float(numbers.mean()) if numbers.size else math.nan


def _figure(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"
