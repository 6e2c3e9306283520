"""`acm-lite site`: its links, its solutions, its search, and the user's files beside it."""

import json
import shutil
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from threading import Thread
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from playwright.sync_api import expect, sync_playwright
from running import require_tool, run_python
from test_browser import BROWSERS

from acm_lite.cli import main
from acm_lite.course.notebooks import PACKAGE, get_tags, list_notebooks
from acm_lite.course.saving import WIDGET_VIEW
from acm_lite.course.site import build_html
from acm_lite.course.site.pages import collect_sources, convert_notebook
from acm_lite.course.site.publishing import publish_files


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """The directory of the whole site, and Sphinx's warnings."""
    require_tool(find_spec("sphinx"), "Sphinx")
    directory = tmp_path_factory.mktemp("site")
    process = run_python("-m", "acm_lite", "site", directory, cwd=directory)
    assert process.returncode == 0, process.stderr
    return directory, process.stderr


@pytest.fixture
def site(build):
    return build[0]


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def parse_page(content):
    return BeautifulSoup(content, "html.parser")


@pytest.mark.slow
def test_sphinx_finds_no_broken_reference(build):
    _, warnings = build
    assert not warnings, warnings


@pytest.mark.slow
def test_every_link_and_anchor_resolves_offline(site):
    pages = {path: parse_page(path.read_bytes()) for path in site.rglob("*.html")}
    anchors = {path: {tag["id"] for tag in page.select("[id]")} for path, page in pages.items()}
    broken, linked = [], set()
    for path, page in pages.items():
        for tag in page.select("[href], [src]"):
            url = urlsplit(tag.get("href", tag.get("src")))
            if tag.name == "a" and url.scheme:
                continue  # the reader may follow a link out, but a page loads nothing from outside
            target = (path.parent / unquote(url.path)).resolve() if url.path else path
            has_anchor = not url.fragment or unquote(url.fragment) in anchors.get(target, ())
            if url.netloc or not (target.is_relative_to(site) and target.is_file() and has_anchor):
                broken.append((path.name, url.geturl()))
            linked.add(target)
    assert not broken
    sources = [*list_notebooks(), *PACKAGE.parent.glob("docs/*.md")]
    assert {site / path.parent.name / f"{path.stem}.html" for path in sources} <= linked


@pytest.mark.slow
def test_every_figure_formula_and_solution_is_rendered(site):
    for path in list_notebooks():
        cells = nbformat.read(path, 4).cells
        page = parse_page((site / f"notebooks/{path.stem}.html").read_bytes()).article
        bundles = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
        figures = [data for data in bundles if {"image/png", "image/jpeg"} & data.keys()]
        assert [tag["alt"] for tag in page("img")] == [data["text/plain"] for data in figures]
        assert len(page("details")) == sum("solution" in get_tags(cell) for cell in cells)
        assert not [tag.text for tag in page("math") if "\\" in tag.text]  # unknown commands
        for tag in page(["pre", "code", "math"]):
            tag.clear()
        assert "$" not in page.text and "**" not in page.text, path.name


@pytest.mark.slow
def test_search_and_mathematics_work_in_a_browser(site):
    executable = require_tool(next(filter(None, map(shutil.which, BROWSERS)), None), "Chromium")
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, sync_playwright() as playwright:
        Thread(target=server.serve_forever, daemon=True).start()
        origin, urls, errors = f"http://127.0.0.1:{server.server_port}/", [], []
        try:
            browser = playwright.chromium.launch(executable_path=executable)
            page = browser.new_page(viewport={"width": 1400, "height": 1000})
            page.on("request", lambda request: urls.append(request.url))
            page.on("pageerror", lambda error: errors.append(error))
            page.goto(origin)
            page.get_by_placeholder("Search").fill("geometry-adaptive kernel")
            page.keyboard.press("Enter")
            page.locator("#search-results a[href*='01_density_maps']").first.click()
            expect(page.locator("math[display=block]").first).to_be_visible(timeout=30_000)
        finally:
            server.shutdown()
    assert not errors and all(url.startswith(origin) for url in urls)


def test_no_source_of_a_site_for_students_holds_a_solution():
    with_solutions, without = (b"".join(collect_sources(flag).values()) for flag in (True, False))
    cells = [cell for path in list_notebooks() for cell in nbformat.read(path, 4).cells]
    solutions = [cell.source.encode() for cell in cells if "solution" in get_tags(cell)]
    assert solutions
    assert all(solution in with_solutions and solution not in without for solution in solutions)


@pytest.mark.slow
def test_rebuilding_without_solutions_leaves_no_trace_of_them(tmp_path):
    require_tool(find_spec("sphinx"), "Sphinx")
    widget = new_output("display_data", {WIDGET_VIEW: {"model_id": "a"}, "text/plain": "Controls"})
    printed = new_output("stream", text="```\n<b>printed</b>")
    cells = [
        new_markdown_cell("# Lesson"),
        new_code_cell("explorer", outputs=[widget, printed]),
        new_markdown_cell("The answer is quokka.", metadata={"tags": ["solution"]}),
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "01_a.ipynb")
    readme = {"README.md": b"# Course\n\n```{toctree}\nnotebooks/01_a\n```"}
    for solutions in (True, False):
        sources = readme | convert_notebook(tmp_path / "01_a.ipynb", solutions)
        publish_files(build_html(sources), tmp_path / "site")
        files = read_files(tmp_path / "site")
        names = {name for name, content in files.items() if b"quokka" in content}
        assert names == ({"notebooks/01_a.html", "searchindex.js"} if solutions else set())
    blocks = [tag.text.strip() for tag in parse_page(files["notebooks/01_a.html"])("pre")]
    assert blocks == ["explorer", "Controls", printed.text]


def test_publishing_replaces_the_previous_site_and_nothing_else(tmp_path):
    publish_files({"index.html": b"1", "pages/removed.html": b"1"}, tmp_path)
    (tmp_path / "pages/syllabus.html").write_bytes(b"mine")
    publish_files({"index.html": b"2"}, tmp_path)
    files = read_files(tmp_path)
    del files[".acm-lite-site.json"]
    assert files == {"index.html": b"2", "pages/syllabus.html": b"mine"}


@pytest.mark.parametrize("name", ["index.html", "removed.html", "added.html"])
def test_publishing_changes_nothing_if_it_would_lose_a_file(name, tmp_path):
    publish_files({"index.html": b"1", "removed.html": b"1"}, tmp_path)
    (tmp_path / name).write_bytes(b"mine")
    before = read_files(tmp_path)
    with pytest.raises(FileExistsError, match=name):
        publish_files({"index.html": b"2", "added.html": b"2"}, tmp_path)
    assert read_files(tmp_path) == before


def test_a_manifest_cannot_name_a_file_outside_its_directory(tmp_path):
    publish_files({"index.html": b"1"}, tmp_path)
    digest = json.loads((tmp_path / ".acm-lite-site.json").read_text())["index.html"]
    (tmp_path / "site").mkdir()
    (tmp_path / "site/.acm-lite-site.json").write_text(json.dumps({"../index.html": digest}))
    with pytest.raises(FileExistsError):
        publish_files({}, tmp_path / "site")
    assert (tmp_path / "index.html").exists()


def test_a_missing_generator_names_the_packages_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "myst_parser", None)
    result = CliRunner().invoke(main, ["site", str(tmp_path)])
    assert result.exit_code == 1 and "pip install sphinx myst_parser furo" in result.output
