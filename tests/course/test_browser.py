"""`acm-lite lab`, and the sliders as a student meets them, in Chromium."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from running import get_lesson_path, require_tool

from acm_lite.course.refresh import ENVIRONMENT

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},  # keep cells in the page off screen
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}


@contextmanager
def start_lab(directory):
    """Run the command with settings of its own, and yield the server's address and token."""
    for name, values in SETTINGS.items():
        file = directory / f"settings/@jupyterlab/{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True)
        file.write_text(json.dumps(values))
    private = {
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
    }
    env = os.environ | ENVIRONMENT | {name: str(directory / sub) for name, sub in private.items()}
    options = "--no-browser --allow-root --ip=127.0.0.1 --LabApp.extension_manager=readonly"
    command = [sys.executable, "-m", "acm_lite", "lab", *options.split()]
    server = subprocess.Popen(command, cwd=directory, env=env | {"OMP_NUM_THREADS": "1"})
    try:
        deadline = time.monotonic() + 120
        while not list(directory.glob("runtime/*-open.html")):  # written after the .json
            assert server.poll() is None and time.monotonic() < deadline, "JupyterLab did not start"
            time.sleep(0.2)
        yield json.loads(next(directory.glob("runtime/jpserver-*.json")).read_text())
    finally:
        server.terminate()
        server.wait(60)


def open_lesson(browser, server, number, workspace):
    page = browser.new_page(viewport={"width": 1400, "height": 1000})
    page.set_default_timeout(120_000)
    url = f"{server['url']}lab/workspaces/{workspace}/tree/{get_lesson_path(number).name}"
    page.goto(f"{url}?token={server['token']}")
    page.get_by_text(re.compile(r"Python 3.* \| Idle")).wait_for()
    return page


def run_all_cells(page):
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click(timeout=20_000)
    page.locator(".widget-vbox").first.wait_for()
    expect(page.locator(".jp-InputPrompt", has_text="*")).to_have_count(0)
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)


def increment_slider(box):
    """Move an explorer's first slider one step to the right, and wait for another image."""
    image = box.locator("img")
    image.scroll_into_view_if_needed()
    pixels, url = image.screenshot(), image.get_attribute("src")
    box.get_by_role("slider").first.press("ArrowRight")
    expect(image).not_to_have_attribute("src", url)
    image.evaluate("image => image.decode()")
    assert image.screenshot() != pixels


@pytest.mark.slow
def test_a_student_runs_answers_saves_and_reopens_a_lesson(tmp_path):
    chromium = require_tool(
        next(filter(None, map(shutil.which, BROWSERS)), None), "Chromium on the PATH"
    )
    expect.set_options(timeout=120_000)
    with start_lab(tmp_path) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = open_lesson(browser, server, "01", "first")
        run_all_cells(page)
        increment_slider(page.locator(".widget-vbox"))
        page.screenshot(path=tmp_path / "sliders.png")

        editor = page.locator(".jp-CodeCell .cm-content", has_text="check.corner_mass")
        editor.fill("corner_mass = 0.5\ncheck.corner_mass(corner_mass)")
        editor.press("Control+Enter")
        expect(page.locator(".jp-OutputArea", has_text="two edges meet")).to_have_count(1)
        expect(page.locator("details[open]")).to_have_count(0)
        page.locator("summary", has_text="Solution").nth(1).click()
        expect(page.locator("details[open] code")).to_be_visible()
        page.screenshot(path=tmp_path / "exercises.png")

        with page.expect_response(lambda r: r.request.method == "PUT" and "/contents/" in r.url):
            page.keyboard.press("Control+s")
        saved = (tmp_path / "lessons" / get_lesson_path("01").name).read_text(encoding="utf-8")
        assert "corner_mass = 0.5\\n" in saved and "jupyter.widget" not in saved
        page.close()

        page = open_lesson(browser, server, "01", "second")
        expect(page.get_by_text("to get the interactive controls")).to_have_count(1)
        expect(page.get_by_text("model not found")).to_have_count(0)
