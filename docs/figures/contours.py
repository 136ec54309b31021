"""The contours of a mask over the ground truth, each with its IoU."""

import cv2
import matplotlib.pyplot as plt
import numpy as np
from curved_text import mask, truth

import fastgeom

contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
_, iou = fastgeom.best_overlap(contours, truth, kind="polygon")

axes = plt.figure(figsize=(7, 3.2)).gca()
for outline in truth:
    axes.fill(*np.transpose(outline), color="lightgray")
for contour, value in zip(contours, iou, strict=True):
    axes.fill(*contour[:, 0].T, fill=False, color="C0" if value > 0.5 else "C3")
    axes.text(*contour[0, 0] - [0, 2], f"IoU {value:.2f}")
axes.set(aspect="equal", ylim=(120, 0))
