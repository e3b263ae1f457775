"""Sphinx's settings, for the copy of the README and these pages that ./build-docs makes."""

import re

project = html_title = "momentry"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = html_copy_source = False
myst_heading_anchors = 3
default_role = "py:obj"
autodoc_typehints = "none"
napoleon_use_ivar = True


def with_contents(app, name, source):
    """The side bar lists the guides and the gallery, and then the pages of the README's table."""
    if name == "index":
        pages = ["docs/guide-register", "docs/guide-count", "docs/guide-fit", "docs/gallery"]
        pages += re.findall(r"^\| \[.*?\]\((.*?)\.md\)", source[0], re.M)
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", *pages, "```"])


def setup(app):
    app.connect("source-read", with_contents)
