"""Download, check and export. Downloads come from a server of the test's own, on loopback."""

import io
import runpy
import struct
import sys
import tarfile
import threading
import zipfile
import zlib
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from scipy.io import savemat

from acm_lite import density_map
from acm_lite.data import load_dataset
from acm_lite.data.benchmarks import BENCHMARKS
from acm_lite.data.benchmarks.benchmark import Archive
from acm_lite.data.check import check_dataset
from acm_lite.data.download import download
from acm_lite.data.export import export_density_maps

NAME = "ucf-cc-50"


@pytest.fixture(autouse=True)
def remove_real_urls(monkeypatch):
    monkeypatch.setitem(BENCHMARKS, NAME, replace(BENCHMARKS[NAME], terms="Its terms", archives=()))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="module")
def members():
    image, mat = io.BytesIO(), io.BytesIO()
    Image.new("L", (40, 30)).save(image, "JPEG")
    savemat(mat, {"annPoints": np.array([[3.0, 4], [9, 9]])})
    kinds = {".jpg": image.getvalue(), "_ann.mat": mat.getvalue()}
    return {f"UCF_CC_50/{i}{end}": data for i in range(1, 51) for end, data in kinds.items()}


def pack_zip(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return packed.getvalue()


def pack_tar(members):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return packed.getvalue()


def pack_rar(members):
    """RAR 3 without compression, which needs no outside program."""

    def make_block(kind, flags, body):
        head = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(head) & 0xFFFF) + head

    packed = b"Rar!\x1a\x07\x00" + make_block(0x73, 0, bytes(6))
    for name, data in members.items():
        fields = len(data), len(data), 2, zlib.crc32(data), 0x50210000, 20, 0x30, len(name), 0x20
        packed += (
            make_block(0x74, 0x8000, struct.pack("<IIBIIBBHI", *fields) + name.encode()) + data
        )
    return packed


@pytest.fixture
def serve():
    """Return a function that makes some bytes the benchmark's archive."""
    reply = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(reply["status"])
            self.send_header("Content-Length", str(len(reply["body"])))
            self.end_headers()
            self.wfile.write(reply["body"][: reply["cut"]])

    def publish(body, status=200, cut=None, md5=None):
        reply.update(body=body, status=status, cut=cut)
        url = f"http://127.0.0.1:{server.server_port}/archive?dl=1"
        BENCHMARKS[NAME] = replace(BENCHMARKS[NAME], archives=(Archive(url, md5),))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield publish
        server.shutdown()


@pytest.fixture
def photos(tmp_path):
    (root := tmp_path / "photos").mkdir()
    for name, table in (("a.jpg", "5,5\n30,20\n30,20"), ("$\\frac$.png", ""), ("b.jpg", "9,9")):
        if Path(name).name == name:  # Windows has no backslash in names
            Image.new("RGB", (40, 30), "grey" if table else "red").save(root / name)
            (root / name).with_suffix(".csv").write_text(table)
    return root


def run_script(name, *arguments):
    main = runpy.run_path(str(Path(__file__).parents[1] / "data_scripts" / name))["main"]
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


@pytest.mark.parametrize("pack", [pack_zip, pack_tar, pack_rar])
def test_download_once(tmp_path, serve, members, pack, capsys):
    serve(pack(members))
    assert load_dataset(NAME, "all", download(NAME, tmp_path)).counts == [2] * 50
    assert "Its terms" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == [NAME]
    serve(b"", status=500)
    assert download(NAME, tmp_path) == tmp_path


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (lambda m: (pack_zip(m), 200, 999), "bytes short"),
        (lambda m: (b"gone", 404), "404"),
        (lambda m: (b"<html>Too many requests</html>",), "web page"),
        (lambda m: (pack_zip(m)[:5000],), "cut off"),
        (lambda m: (pack_zip(m).replace(b"JFIF", b"JFIX"),), "could not unpack"),
        (lambda m: (pack_zip(dict(list(m.items())[:-1])),), "50_ann.mat"),
        (lambda m: (pack_zip({"other.txt": b"1"}),), "does not hold"),
        (lambda m: (pack_zip({**m, "../../out.txt": b"1"}),), "outside the output directory"),
        (lambda m: (pack_tar({**m, "../../out.txt": b"1"}),), "outside the output directory"),
        (lambda m: (pack_rar({**m, "..\\..\\out.txt": b"1"}),), "outside the output directory"),
    ],
)
def test_a_failed_download_leaves_nothing(tmp_path, serve, members, reply, message):
    serve(*reply(members))
    with pytest.raises((OSError, ValueError), match=message):
        download(NAME, tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_checksum(tmp_path, serve, members):
    serve(pack_zip(members), md5="0" * 32)
    with pytest.raises(OSError, match="known archive"):
        download(NAME, tmp_path)


def test_own_archive_and_an_incomplete_directory(tmp_path, members):
    (archive := tmp_path / "mine.zip").write_bytes(pack_zip(members))
    arguments = NAME, "--data", tmp_path / "data", "--archive", archive
    assert run_script("download.py", *arguments).exit_code == 0
    next(tmp_path.rglob("7.jpg")).unlink()
    result = run_script("download.py", *arguments)
    assert result.exit_code == 1 and "Missing: 7.jpg" in result.output
    assert archive.exists() and len(list(tmp_path.rglob("*.jpg"))) == 49


def test_check(photos, tmp_path):
    report = check_dataset("folder", root=photos)
    assert report.ok and "images, 4 people" in report.lines[0]
    assert "a.jpg = b.jpg" in str(report) and "1 points in all repeat" in str(report)
    assert report.sheet.axes[-1].collections[0].get_offsets().tolist()[:2] == [[5, 5], [30, 20]]
    sheet = tmp_path / "sheet.png"
    assert run_script("check.py", "folder", "--data", photos, "--sheet", sheet).exit_code == 0
    assert sheet.read_bytes().startswith(b"\x89PNG")
    (photos / "b.csv").unlink()
    result = run_script("check.py", "folder", "--data", photos)
    assert result.exit_code == 1 and "no annotation for b.jpg" in result.output


def test_export(photos, tmp_path):
    out, dataset = tmp_path / "maps", load_dataset("folder", "all", photos)
    assert run_script("export_density.py", "folder", "--data", photos, "--out", out).exit_code == 0
    assert np.array_equal(
        np.load(out / "a.npy"), density_map([[5, 5], [30, 20], [30, 20]], (30, 40))
    )
    with pytest.raises(FileExistsError, match="overwrite"):
        export_density_maps(dataset, out, sigma=2)
    assert len(list(out.iterdir())) == len(dataset)


def test_export_h5(photos, tmp_path):
    h5py = pytest.importorskip("h5py")
    dataset = load_dataset("folder", "all", photos)
    paths = export_density_maps(dataset, tmp_path / "maps", "h5", 2)
    for path, people in zip(paths, dataset.counts, strict=True):
        with h5py.File(path) as file:
            assert file["density"][()].sum() == pytest.approx(people)
            assert file["points"].shape == (people, 2)


def test_only_h5_export_needs_h5py(photos, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    arguments = "export_density.py", "folder", "--data", photos, "--out", tmp_path / "maps"
    assert run_script(*arguments).exit_code == 0
    result = run_script(*arguments, "--format", "h5")
    assert result.exit_code == 1 and "needs h5py" in result.output
