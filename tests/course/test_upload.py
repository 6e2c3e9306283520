"""Lesson 11's upload button and example directories."""

import os
import shutil
from pathlib import Path

import nbformat
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image
from playwright.sync_api import expect, sync_playwright
from running import get_lesson_path, require_tool
from session import LessonSession
from test_browser import BROWSERS, open_lesson, start_lab

from acm_lite import count, load_dataset
from acm_lite.course.figures import encode_image
from acm_lite.course.lesson11 import runs, scenes, upload
from acm_lite.data.images import read_image, to_pil
from acm_lite.data.synthetic import synthetic_scene
from acm_lite.drawing import format_count


@pytest.fixture(autouse=True)
def enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def image():
    return synthetic_scene(30, shape=(96, 128)).image


@pytest.fixture(scope="module")
def content(image):
    """The image as a phone stores it: rotated, with an orientation tag."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return encode_image(to_pil(image).transpose(Image.Transpose.ROTATE_90), "png", exif=exif)


def send_file(uploader, name, content, chunk_bytes=5000):
    """Send chunks as upload.js does, and return the last status and buffers."""
    reply = {"offset": 0}
    while "offset" in reply:
        request = {"upload": "1", "name": name, "size": len(content), "offset": reply["offset"]}
        chunk = memoryview(content)[reply["offset"] :][:chunk_bytes]
        reply, buffers = uploader.receive_chunk(request, chunk)
    return reply["status"], buffers


def test_an_upload_is_counted_upright_and_outlives_its_widget(image, content):
    assert upload.select_photo(None, "default") == "default"
    status, buffers = send_file(upload.Uploader(), "My crowd.PNG", content)
    assert format_count(count(image).count) in status and len(buffers) == 1
    assert "uploads/My-crowd.png" in upload.Uploader().status
    assert torch.equal(read_image(upload.select_photo(None, "default")), image)


def test_the_photo_parameter_overrides_an_upload(content):
    status, _ = send_file(upload.Uploader("square.jpg"), "crowd.png", content)
    assert "use square.jpg. Set photo = None" in status
    assert upload.select_photo("square.jpg", "default") == "square.jpg"


@pytest.mark.parametrize(
    ("name", "invalid", "cause"),
    [
        ("notes.jpg", b"not an image", "expected a JPEG"),
        ("empty.jpg", b"", "expected a JPEG"),
        ("notes.txt", b"text", "ends in one of"),
        ("huge.jpg", bytes(2 * 10**6), "at most 1 MB, got 2"),
    ],
    ids=["text", "empty", "suffix", "huge"],
)
def test_a_bad_upload_is_explained_and_changes_nothing(name, invalid, cause, content, monkeypatch):
    monkeypatch.setattr(upload, "MAX_BYTES", 10**6)
    uploader = upload.Uploader()
    send_file(uploader, "first.png", content)
    status, buffers = send_file(uploader, name, invalid)
    assert cause in status.removeprefix(f"Could not count {name}: ") and not buffers
    assert list(upload.DIRECTORY.iterdir()) == [Path("uploads/first.png")]
    assert send_file(uploader, "second.png", content)[1]


def test_a_chunk_out_of_order_is_refused():
    request = {"upload": "1", "name": "a.png", "size": 20, "offset": 10}
    assert "interrupted" in upload.Uploader().receive_chunk(request, bytes(10))[0]["status"]


def test_an_upload_never_replaces_another_file(image, content):
    first = upload.save_upload("image.png", content)
    second = upload.save_upload("image.png", encode_image(to_pil(image), "png"))
    assert first != second and first.read_bytes() == content
    os.utime(second, (0, 0))
    assert upload.save_upload("image.png", content) == upload.find_latest_upload() == first


@settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(stem=st.text(max_size=300) | st.sampled_from(["../up", "/root", "..\\up", "__MACOSX", ".a"]))
def test_any_name_gives_a_visible_file_in_the_directory(content, stem):
    shutil.rmtree(upload.DIRECTORY, ignore_errors=True)
    path = upload.save_upload(f"{stem}x.png", content)
    assert path.parent == upload.DIRECTORY and upload.find_latest_upload() == path


def test_the_example_dataset_is_written_once_and_an_edit_starts_a_new_run(tmp_path):
    root = scenes.create_example_dataset()
    for split, counts in scenes.COUNTS.items():
        assert load_dataset("folder", split, root).counts == list(counts)

    def choose_directory():
        samples = load_dataset("folder", "train", scenes.create_example_dataset())
        return runs.choose_run_directory("cafn", samples, {"steps": 1})

    points_path, directory = root / "train/train-00.csv", choose_directory()
    assert choose_directory() == directory
    header, _, *rows = points_path.read_text().splitlines()
    points_path.write_text("\n".join([header, "5,5", *rows]))
    assert choose_directory() != directory
    assert list(tmp_path.iterdir()) == [tmp_path / root]


def test_the_stop_button_gives_one_line():
    with pytest.raises(runs.TrainingInterrupted) as raised, runs.handle_stop_button():
        raise KeyboardInterrupt
    (line,) = raised.value._render_traceback_()
    assert "again to resume" in line


@pytest.mark.slow
def test_the_lesson_uses_an_upload_and_a_directory_without_changing_them(tmp_path, content):
    upload.save_upload("phone $1$.png", content)
    root = scenes.create_example_dataset("mine")
    files = {path: path.read_bytes() for path in root.rglob("*.*")}
    lesson = LessonSession(get_lesson_path("11"), tmp_path, {"folder": "mine", "steps": 1})
    assert "phone-1: 128 x 96 pixels" in lesson.output_text
    assert {path: path.read_bytes() for path in root.rglob("*.*")} == files
    assert not (tmp_path / "example-camera").exists()


@pytest.mark.slow
def test_a_browser_uploads_more_than_the_websocket_limit(tmp_path):
    chromium = require_tool(next(filter(None, map(shutil.which, BROWSERS)), None), "Chromium")
    noise = torch.randint(256, (3, 1800, 2400), generator=torch.Generator().manual_seed(0))
    to_pil(noise.byte()).save("large.png")
    assert Path("large.png").stat().st_size > 11 * 2**20
    Path("<b>bad.jpg").write_text("not an image")
    expect.set_options(timeout=120_000)
    with start_lab(tmp_path) as server, sync_playwright() as playwright:
        path = tmp_path / "lessons" / get_lesson_path("11").name
        notebook = nbformat.read(path, 4)
        last = next(i for i, cell in enumerate(notebook.cells) if "select_photo" in cell.source)
        notebook.cells = notebook.cells[: last + 1]
        nbformat.write(notebook, path)
        page = open_lesson(playwright.chromium.launch(executable_path=chromium), server, "11", "a")

        def run_all_cells(expected_text):
            page.get_by_role("menuitem", name="Run", exact=True).click()
            page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
            expect(page.locator(".jp-OutputArea", has_text=expected_text)).to_have_count(1)

        run_all_cells("Until you upload")
        page.get_by_label("Upload a photo").set_input_files("<b>bad.jpg")
        expect(page.get_by_text("Could not count <b>bad.jpg")).to_have_count(1)
        page.get_by_label("Upload a photo").set_input_files("large.png")
        expect(page.get_by_alt_text("Your photo")).to_be_visible()
        assert Path("lessons/uploads/large.png").read_bytes() == Path("large.png").read_bytes()
        run_all_cells("large: 2400 x 1800 pixels")
