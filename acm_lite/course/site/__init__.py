"""The course as a static site, built by Sphinx. It needs no network, to build or to view."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from acm_lite.course.site.pages import collect_sources
from acm_lite.course.site.publishing import publish_files

REQUIRED_PACKAGES = ("sphinx", "myst_parser", "furo", "latex2mathml")


def write_site(directory: Path, solutions: bool = True) -> None:
    """Write the lessons, the assignments and the manual as HTML, starting at index.html."""
    if not all(map(find_spec, REQUIRED_PACKAGES)):
        raise OSError(f"the site needs Sphinx: run `pip install {' '.join(REQUIRED_PACKAGES)}`")
    publish_files(build_html(collect_sources(solutions)), directory)


def build_html(sources: dict[str, bytes]) -> dict[str, bytes]:
    """Return the files of the site, by relative path. Sphinx prints its warnings to stderr."""
    with TemporaryDirectory() as temporary_directory:
        source_directory, html_directory, cache_directory = (
            Path(temporary_directory, name) for name in ("source", "html", "cache")
        )
        for name, content in sources.items():
            (source_directory / name).parent.mkdir(parents=True, exist_ok=True)
            (source_directory / name).write_bytes(content)
        options = ["--quiet", "--conf-dir", Path(__file__).parent, "--doctree-dir", cache_directory]
        command = [sys.executable, "-P", "-m", "sphinx", *options, source_directory, html_directory]
        if status := subprocess.run(list(map(str, command))).returncode:
            raise OSError(f"Sphinx failed with exit status {status}: see its message above")
        files = {
            path.relative_to(html_directory).as_posix(): path.read_bytes()
            for path in html_directory.rglob("*")
            if path.is_file()
        }
    return files | {"index.html": files["README.html"]}
