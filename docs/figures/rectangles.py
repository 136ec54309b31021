"""The integral behind the area that two rectangles share."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Polygon, Rectangle

left, right, bottom, top = -1.0, 3.0, -1.3, 1.2
corners = (np.array([-1, 1, 1, -1, -1]) * 2.4 + np.array([-1j, -1j, 1j, 1j, -1j]) * 0.9) * np.exp(0.6j)
outline = np.interp(np.linspace(0, 4, 801), np.arange(5), corners)
clamped = np.column_stack([outline.real.clip(left, right), outline.imag.clip(bottom, top)])

_, panels = plt.subplots(1, 2, figsize=(8.5, 3.4))
for axes, title in zip(panels, ["On A's axes, from B's centre", "B's outline, clamped to A"], strict=True):
    axes.add_patch(Rectangle((left, bottom), right - left, top - bottom, fill=False, edgecolor="gray"))
    axes.plot(corners.real, corners.imag, color="C0", alpha=1 if axes is panels[0] else 0.3)
    axes.text(2.6, -1.1, "A", color="gray")
    axes.text(-2.1, -0.9, "B", color="C0")
    axes.set(title=title, aspect="equal", xlim=(-3, 3.5), ylim=(-2.4, 2.4))
panels[1].add_patch(Polygon(clamped, facecolor="#cfe3f3", edgecolor="C1", linewidth=2))
for point, moved in zip(outline[::25], clamped[::25], strict=True):
    panels[1].plot([point.real, moved[0]], [point.imag, moved[1]], color="C1", linewidth=0.5)
