"""Sphinx settings."""

import csv
import importlib.util
import sys
from pathlib import Path

import fastgeom
from fastgeom._conversion.formats import FORMATS

sys.path.append(str(Path(__file__).parent / "figures"))  # the examples' data

project = "fastgeom"
release = fastgeom.__version__
copyright = "2026, the fastgeom developers"

extensions = [
    "matplotlib.sphinxext.plot_directive",
    "sphinx.ext.autodoc",
    "sphinx.ext.doctest",
    "sphinx.ext.napoleon",
]
exclude_patterns = ["_build"]
html_theme = "furo"
html_title = "fastgeom"

autodoc_mock_imports = [] if importlib.util.find_spec("torch") else ["torch"]
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
napoleon_use_rtype = False
doctest_global_setup = "import numpy as np, fastgeom"
plot_formats = [("png", 100)]
plot_html_show_formats = False
plot_html_show_source_link = False
plot_rcparams = {"figure.constrained_layout.use": True}
plot_apply_rcparams = True

# formats.rst shows the very table that drives box_convert.
table = Path(__file__).parent / "_build" / "formats.csv"
table.parent.mkdir(exist_ok=True)
with table.open("w", encoding="utf-8", newline="") as file:
    csv.writer(file).writerows((f"``{name}``", f"``{one.fields}``", one.note) for name, one in FORMATS.items())
