"""The curves of the synthetic data set."""

import data_set as data

import fastgeom

groups = {name: getattr(data, name) for name in ("images", "labels", "truth_images", "truth_labels")}
report = fastgeom.metrics.evaluate(
    data.boxes, data.scores, data.truth, protocol="coco", ignore=data.difficult, **groups
)
report.plot(0.75).figure.set_size_inches(6.5, 3.2)
