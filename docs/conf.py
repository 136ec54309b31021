"""Sphinx settings."""

import importlib.util
import re
import sys
from pathlib import Path

from sphinx.ext.autodoc.mock import mock

import fastgeom

sys.path.append(str(Path(__file__).parent / "figures"))  # the examples' data

project = "fastgeom"
release = fastgeom.__version__
copyright = "2026, the fastgeom developers"

extensions = [
    "matplotlib.sphinxext.plot_directive",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.doctest",
    "sphinx.ext.intersphinx",
    "sphinx.ext.napoleon",
]
exclude_patterns = ["_build"]
html_theme = "furo"
html_title = "fastgeom"
default_role = "py:obj"  # `fastgeom.box_iou` links to its entry

# These modules use PyTorch as they are imported, and have no page.
need_torch = [
    "torch",
    "fastgeom.torch._library",
    "fastgeom.torch._ops",
    "fastgeom.torch._features",
    "fastgeom.torch._sparse",
]
autodoc_mock_imports = [] if importlib.util.find_spec("torch") else need_torch
if autodoc_mock_imports:  # Sphinx's stand-ins lack the operator that annotations such as `Tensor | None` need
    with mock(autodoc_mock_imports):
        stand_in = type(importlib.import_module("torch").Tensor).__base__
        stand_in.__or__ = stand_in.__ror__ = lambda first, _: first
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autosummary_generate = False
napoleon_use_ivar = True
napoleon_use_rtype = False
doctest_global_setup = "import numpy as np, fastgeom"
plot_formats = [("png", 100)]
plot_html_show_formats = False
plot_html_show_source_link = False
plot_rcparams = {"figure.constrained_layout.use": True}
plot_apply_rcparams = True

# These list only the names that the manual links to, so that a build needs no network.
intersphinx_mapping = {
    "numpy": ("https://numpy.org/doc/stable/", "inventories/numpy.txt"),
    "torch": ("https://docs.pytorch.org/docs/stable/", "inventories/torch.txt"),
}


def convert_links(app, name, source):
    """Turn relative links into Sphinx's checked roles. The pages use plain links, so that they work on GitHub too."""
    source[0] = re.sub(r"`([^`<]+) <(\w+)\.rst>`__", r":doc:`\1 <\2>`", source[0])
    source[0] = re.sub(r"`([^`<]+) <([\w./]+\.(?:csv|py))>`__", r":download:`\1 <\2>`", source[0])


def setup(app):
    app.connect("source-read", convert_links)
