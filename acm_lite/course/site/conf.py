"""Sphinx's configuration: https://www.sphinx-doc.org/en/master/usage/configuration.html"""

import re
from posixpath import dirname, join, normpath
from typing import Any

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx

project = html_title = "acm-lite"
extensions = ["myst_parser", "sphinx.ext.githubpages"]
root_doc = "README"
source_suffix = {".md": "markdown", ".ipynb": "markdown"}  # see pages.convert_notebook
smartquotes = False  # it would turn the -- of an option into a dash
highlight_language = "text"

myst_enable_extensions = ["dollarmath", "strikethrough"]
myst_dmath_double_inline = True
myst_heading_anchors = 6

html_theme = "furo"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_math_renderer = "mathml"  # browsers draw it themselves; MathJax would come from a CDN
html_copy_source = html_show_copyright = html_use_index = False


def render_math(translator: Any, node: nodes.Element) -> None:
    display = "block" if isinstance(node, nodes.math_block) else "inline"
    # As in TeX, a norm's bars keep their height unless they follow \left and \right.
    latex = re.sub(r"(?<!left)(?<!right)\\[lr]Vert", r"\\text{‖}", node.astext())
    translator.body.append(convert(latex, display=display))
    raise nodes.SkipNode


def unlink_source_files(app: Sphinx, doctree: nodes.document) -> None:
    """Leave only the text of a link to code: the site has none, as tests can hold solutions."""
    for link in list(doctree.findall(pending_xref)):
        if link.get("refdomain") is None and not link["reftarget"].startswith("#"):
            path = normpath(join(dirname(app.env.docname), link["reftarget"]))
            if not path.startswith(("docs/", "notebooks/")):  # those are broken links, and reported
                link.replace_self(link.children)


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (render_math, None), (render_math, None))
    app.connect("doctree-read", unlink_source_files)
