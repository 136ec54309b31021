"""Sphinx settings."""

import fastgeom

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

autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_rtype = False
doctest_global_setup = "import numpy as np, fastgeom"
plot_formats = [("png", 100)]
plot_html_show_formats = False
plot_html_show_source_link = False
plot_rcparams = {"figure.constrained_layout.use": True}
plot_apply_rcparams = True
