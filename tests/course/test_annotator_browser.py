"""The annotator in JupyterLab and Chromium."""

import re
import shutil

import nbformat
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from running import require_tool
from test_browser import BROWSERS, start_lab

from acm_lite import load_dataset
from acm_lite.data.images import to_pil
from acm_lite.data.points_csv import encode_points_csv

WIDTH, HEIGHT, POINT_COUNT = 4000, 3000, 3000
HOSTILE_NAME = "b <i>&amp;.png"
# Zooms on every animation frame, and returns the sorted times between frames in milliseconds.
MEASURE_FRAME_TIME = """async (viewport) => {
  const { left, top } = viewport.getBoundingClientRect();
  const times = [];
  for (let frame = 0; frame < 80; frame++) {
    const event = { clientX: left + 400, clientY: top + 250, deltaY: frame < 40 ? -5 : 5 };
    viewport.dispatchEvent(new WheelEvent("wheel", event));
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, i) => time - times[i]).sort((a, b) => a - b);
}"""


class Driver:
    def __init__(self, page):
        self.page, self.root = page, page.locator(".acm-annotator")
        self.status = self.root.get_by_role("status")

    def press(self, name):
        self.root.get_by_role("button", name=name, exact=True).click()

    def convert_to_screen(self, x, y):
        """Wait for the next frame, and return the screen position of an image pixel."""
        self.page.evaluate("new Promise(requestAnimationFrame)")
        box = self.root.locator(".photo").bounding_box()
        return box["x"] + x * box["width"] / WIDTH, box["y"] + y * box["height"] / HEIGHT

    def click(self, x, y):
        self.page.mouse.click(*self.convert_to_screen(x, y))

    def drag(self, start, end):
        start, end = self.convert_to_screen(*start), self.convert_to_screen(*end)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=4)
        self.page.mouse.up()


@pytest.mark.slow
def test_a_user_corrects_3000_points_on_12_megapixels(tmp_path):
    chromium = require_tool(
        next(filter(None, map(shutil.which, BROWSERS)), None), "Chromium on the PATH"
    )
    expect.set_options(timeout=120_000)
    (directory := tmp_path / "images").mkdir()
    scene = to_pil(load_dataset("synthetic", "test")[0].image)
    scene.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC).save(directory / "a.jpg")
    scene.save(directory / HOSTILE_NAME)
    points = np.random.default_rng(0).uniform((0, 600), (WIDTH, HEIGHT), (POINT_COUNT, 2))
    points[:2] = (500, 300), (1000, 300)  # apart from the rest
    (directory / "a.csv").write_bytes(encode_points_csv(points.tolist()))
    source = f"from acm_lite.course import annotate_images\nannotate_images({str(directory)!r})"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}

    with start_lab(tmp_path) as server, sync_playwright() as playwright:
        nbformat.write(notebook, tmp_path / "lessons/annotate.ipynb")
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1400, "height": 1100})
        page.set_default_timeout(120_000)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"{server['url']}lab/tree/annotate.ipynb?token={server['token']}")
        page.get_by_text(re.compile(r"Python 3.* \| Idle")).wait_for()
        page.locator(".jp-CodeCell .cm-content").press("Control+Enter")
        driver = Driver(page)
        expect(driver.status).to_contain_text("suggestion")  # it resumes at the second image
        expect(driver.root.locator("option")).to_have_text(["✓ a.jpg", f"○ {HOSTILE_NAME}"])
        page.screenshot(path=tmp_path / "suggested.png")

        driver.press("Previous")
        expect(driver.status).to_have_text("3000 points: confirmed")
        viewport = driver.root.locator(".viewport")
        frame_milliseconds = viewport.evaluate(MEASURE_FRAME_TIME)
        print(f"median frame time: {np.median(frame_milliseconds):.1f} ms")
        assert frame_milliseconds[3] < 100  # among the fastest, since CI shares its cores
        driver.press("Fit")

        driver.click(500, 300)
        expect(driver.status).to_have_text("2999 points: draft saved, not confirmed")
        page.keyboard.press("z")
        expect(driver.status).to_have_text("3000 points: confirmed")
        page.keyboard.press("y")
        driver.drag((1000, 300), (1500, 200))
        driver.press("Region")
        for vertex in [(-50, 100), (2500, 100), (2500, 2900), (-50, 2900)]:
            driver.click(*vertex)
        expect(driver.status).to_contain_text("in the region: draft saved")
        page.screenshot(path=tmp_path / "region.png")

        driver.press("Points")
        page.mouse.move(*driver.convert_to_screen(2000, 400))
        for _ in range(4):
            page.mouse.wheel(0, -200)
        expect(driver.root.locator(".photo")).to_have_attribute("style", re.compile(r"scale\(1\."))
        driver.drag((2100, 450), (2000, 400))  # pans
        driver.click(2000, 400)
        expect(driver.status).to_contain_text(re.compile("3000 points.*draft saved"))
        people = int(re.search(r"(\d+) in the region", driver.status.inner_text())[1])
        page.screenshot(path=tmp_path / "zoomed.png")

        page.keyboard.press("Enter")
        expect(driver.status).to_contain_text("suggestion")
        suggested_count = int(driver.status.inner_text().split()[0])
        driver.press("Confirm")
        expect(driver.root.locator(".progress")).to_have_text("2 of 2 confirmed")
        assert not [error for error in errors if "blob:" in (error.stack or "")]

    dataset = load_dataset("folder", "all", directory)
    assert dataset.counts == [pytest.approx(people, abs=2), suggested_count]
    saved = dataset[0].points.numpy()
    assert saved[0] == pytest.approx((1500, 200), abs=8)  # a screen pixel is 5.5 image pixels
    assert saved[-1] == pytest.approx((2000, 400), abs=1)
    assert saved[1:-1] == pytest.approx(points[2:], abs=0.01)
