import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
import torch
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Polygon
from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

from acm_lite.data.images import (
    as_image,
    find_images,
    image_size,
    read_image,
    read_orientation,
    region_mask,
)

register_heif_opener()  # to write HEIC files

RGB = np.asarray(
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)).resize((64, 48))
)
GREY = RGB[..., 1]
ONE_HOT_PIXEL = RGB / 255
ONE_HOT_PIXEL[0, 0] = 200
HIGH_QUALITY = {"quality": 95, "chroma": 444}
LOSSLESS = {"png": {}, "tif": {}, "bmp": {}, "webp": {"lossless": True}}


def get_pixels(image):
    assert image.dtype == torch.uint8
    return image.permute(1, 2, 0).numpy().astype(int)


def save_image(path, image, **options):
    image.save(path, **options)
    return path


@pytest.mark.parametrize("suffix", LOSSLESS)
def test_lossless_formats_give_the_same_pixels(tmp_path, suffix):
    path = save_image(tmp_path / f"a.{suffix}", Image.fromarray(RGB), **LOSSLESS[suffix])
    assert (get_pixels(read_image(path)) == RGB).all()


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [("jpg", "RGB"), ("heic", "RGB"), ("jpg", "CMYK"), ("tif", "CMYK"), ("png", "RGBA")],
)
def test_other_formats_and_modes_keep_the_colours(tmp_path, suffix, mode):
    path = save_image(tmp_path / f"a.{suffix}", Image.fromarray(RGB).convert(mode), **HIGH_QUALITY)
    assert abs(get_pixels(read_image(path)) - RGB).mean() < 4


def test_a_palette_is_looked_up(tmp_path):
    palette = Image.fromarray(RGB).quantize()
    actual = get_pixels(read_image(save_image(tmp_path / "a.png", palette)))
    assert (actual == np.asarray(palette.convert("RGB"))).all()


@pytest.mark.parametrize(
    ("suffix", "dtype", "factor"),
    [
        ("png", "u1", 1),
        ("png", "u2", 257),
        ("png", "u2", 16),
        ("tif", "u2", 256),
        ("tif", ">u2", 257),
        ("tif", "i4", 257),
        ("tif", "f4", 1 / 255),
    ],
)
def test_grey_of_any_depth(tmp_path, suffix, dtype, factor):
    deep = Image.fromarray((GREY.astype(int) * factor).astype(dtype))
    assert (
        get_pixels(read_image(save_image(tmp_path / f"a.{suffix}", deep))) == GREY[..., None]
    ).all()


def write_png(path, array):
    path.write_bytes(imagecodecs.png_encode(array))


def write_planar_tiff(path, array):
    tifffile.imwrite(path, array.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("has_alpha", [False, True])
@pytest.mark.parametrize(
    "write",
    [
        write_png,
        write_planar_tiff,
        lambda path, array: tifffile.imwrite(path, array, photometric="rgb", byteorder=">"),
        lambda path, array: tifffile.imwrite(path, array, photometric="rgb", compression="lzw"),
    ],
)
def test_colour_of_any_depth_equals_its_8_bit_copy(tmp_path, write, has_alpha, bits):
    noise = np.random.default_rng(0).integers(0, 2 ** (bits - 8), RGB.shape, np.uint16)
    array = (RGB.astype(np.uint16) << (bits - 8)) + noise
    if has_alpha:
        array = np.dstack([array, np.full(GREY.shape, 2**bits - 1, np.uint16)])
    write(path := tmp_path / "a", array)
    assert (get_pixels(read_image(path)) == RGB).all()
    with Image.open(path) as image:
        assert (get_pixels(as_image(image)) == RGB).all()


@given(st.sampled_from([8, 10, 12, 14]), st.integers(0, 2**16 - 1), st.integers(1, 10))
def test_hot_pixels_do_not_set_the_bit_depth(bits, value, hot_count):
    array = GREY.astype(np.uint16) << (bits - 8)
    array[0, :hot_count] = value
    assert (get_pixels(as_image(array))[1:] == GREY[1:, :, None]).all()


def test_a_saturated_caption_does_not_set_the_bit_depth():
    array = GREY.astype(np.uint16) << 4
    array[:8] = 2**16 - 1
    actual = get_pixels(as_image(array))
    assert (actual[:8] == 255).all()
    assert (actual[8:] == GREY[8:, :, None]).all()


@pytest.mark.parametrize("factor", [16, 256, 257])
def test_a_dark_image_of_high_depth_stays_dark(factor):
    dark = RGB // 5
    assert (get_pixels(as_image(dark.astype(np.uint16) * factor)) == dark).all()


def test_a_white_is_zero_tiff_is_inverted(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", ~(GREY.astype("u2") * 257), photometric="miniswhite")
    assert (get_pixels(read_image(tmp_path / "a.tif")) == GREY[..., None]).all()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_16_bit_tiff_is_oriented_as_an_8_bit_one(tmp_path, orientation):
    for name, array in [("8.tif", RGB), ("16.tif", RGB.astype("u2") * 16)]:
        tifffile.imwrite(tmp_path / name, array, extratags=[(0x0112, "H", 1, orientation, True)])
    assert torch.equal(read_image(tmp_path / "16.tif"), read_image(tmp_path / "8.tif"))


def test_an_unsupported_tiff_names_the_cause(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB / 255, photometric="rgb")
    with pytest.raises(OSError, match="unsupported sample format"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize(("suffix", "mode"), [("png", "RGBA"), ("png", "LA"), ("tif", "RGBA")])
def test_a_transparent_image_is_an_error(tmp_path, suffix, mode):
    image = Image.fromarray(RGB).convert(mode)
    image.putalpha(0)
    with pytest.raises(ValueError, match=rf"a\.{suffix}: .*transparent"):
        read_image(save_image(tmp_path / f"a.{suffix}", image))


@pytest.mark.parametrize("alpha", [1, 128])
def test_a_translucent_image_keeps_its_colours(alpha):
    assert (get_pixels(as_image(np.dstack([RGB, np.full_like(GREY, alpha)]))) == RGB).all()


@pytest.mark.parametrize("suffix", ["tif", "gif", "png", "webp", "avif", "heic"])
def test_several_pages_or_frames_are_an_error(tmp_path, suffix):
    first, *rest = (Image.fromarray(np.roll(RGB, 9 * index, axis=0)) for index in range(3))
    path = save_image(tmp_path / f"a.{suffix}", first, save_all=True, append_images=rest)
    for read in (read_image, image_size):
        with pytest.raises(ValueError, match=rf"a\.{suffix}: .*3 pages or frames"):
            read(path)


@pytest.mark.parametrize("order", [1, -1])
def test_a_tiffs_thumbnail_is_not_a_page(tmp_path, order):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for array, subfile_type in [(RGB, 0), (RGB[::4, ::4], 1)][::order]:
            writer.write(array, subfiletype=subfile_type)
    assert (get_pixels(read_image(tmp_path / "a.tif")) == RGB).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"progressive": True},
        {"subsampling": 0},
        {"keep_rgb": True},
        {"format": "MPO", "save_all": True, "append_images": [Image.new("RGB", (8, 8))]},
    ],
)
@pytest.mark.parametrize("trailer", [b"", b"a motion photo's video"])
def test_a_jpeg_has_pillows_pixels(tmp_path, options, trailer):
    path = save_image(tmp_path / "a.jpg", Image.fromarray(RGB[:47, :61]), **options)
    path.write_bytes(path.read_bytes() + trailer)
    with Image.open(path) as image:
        assert (get_pixels(read_image(path)) == np.asarray(image)).all()


def test_edits_to_an_opened_jpeg_are_kept(tmp_path):
    with Image.open(save_image(tmp_path / "a.jpg", Image.fromarray(RGB))) as image:
        image.paste("white", (0, 0, 64, 48))
        assert (as_image(image) == 255).all()


def test_xmp_orientation_can_be_ignored(tmp_path):
    exif = Image.Exif()
    exif[0x010F] = "a camera"
    xmp = b'<rdf:Description tiff:Orientation="6"/>'
    path = save_image(tmp_path / "a.jpg", Image.fromarray(RGB), exif=exif, xmp=xmp)
    assert (read_orientation(path), read_orientation(path, exif_only=True)) == (6, 1)
    assert image_size(path) == read_image(path).shape[1:] == (64, 48)


def test_a_broken_heif_plugin_affects_only_heic_files(tmp_path):
    (tmp_path / "pillow_heif.py").write_text("raise AttributeError('built for another Pillow')")
    for name in ("a.jpg", "a.heic"):
        save_image(tmp_path / name, Image.fromarray(RGB))
    script = "from acm_lite.data.images import read_image as r; print(r('a.jpg').ndim); r('a.heic')"
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "3\n"
    assert "a.heic: reading HEIC needs `pip install" in result.stderr.splitlines()[-1]


def test_what_is_transparent_is_hidden():
    alpha = np.full((48, 64, 1), 255, np.uint8)
    alpha[:10] = 0
    actual = get_pixels(as_image(np.concatenate([RGB, alpha], axis=2)))
    assert (actual[:10] == 0).all()
    assert (actual[10:] == RGB[10:]).all()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_undone_once(tmp_path, suffix, orientation):
    image = Image.fromarray(RGB)
    exif = image.getexif()
    exif[0x0112] = orientation
    upright = np.asarray(ImageOps.exif_transpose(image))
    path = save_image(
        tmp_path / f"a.{suffix}", Image.fromarray(RGB), exif=exif.tobytes(), **HIGH_QUALITY
    )
    assert image_size(path) == upright.shape[:2]
    assert abs(get_pixels(read_image(path)) - upright).mean() < 5
    with path.open("rb") as file, Image.open(file) as opened:
        assert torch.equal(as_image(opened), read_image(path))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic"])
@pytest.mark.parametrize("fraction", [0, 0.1, 0.8])
def test_a_truncated_file_is_named(tmp_path, suffix, fraction):
    path = save_image(tmp_path / f"cut.{suffix}", Image.fromarray(RGB))
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises((OSError, ValueError), match=rf"cut\.{suffix}: [^\n]+$"):
        read_image(path)


@pytest.mark.parametrize("side", [9000, 11000, 60000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    path = save_image(tmp_path / "huge.png", Image.fromarray(RGB))
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(ValueError, match=r"huge\.png: .*80 megapixels"):
        read_image(path)


def test_the_size_needs_only_the_header(tmp_path):
    path = save_image(tmp_path / "a.png", Image.fromarray(RGB))
    path.write_bytes(path.read_bytes()[:100])
    assert image_size(path) == (48, 64)


@pytest.mark.parametrize("wrap", [np.asarray, torch.tensor])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
@pytest.mark.parametrize("array", [RGB, RGB / 255, RGB.astype("f4"), RGB.astype(int), RGB[::-1]])
def test_arrays_and_tensors_in_any_layout(wrap, order, array):
    expected = array if array.dtype == np.uint8 else RGB
    given = array.transpose(order)
    assert (
        get_pixels(as_image(wrap(given if wrap is np.asarray else given.copy()))) == expected
    ).all()


def test_a_narrow_tensor_is_read_channels_first():
    image = torch.arange(81, dtype=torch.uint8).reshape(3, 9, 3)
    assert torch.equal(as_image(image), image)


@pytest.mark.parametrize(
    "invalid",
    [
        RGB / 127 - 1,
        RGB / 100,
        RGB * 4.0,
        RGB * np.nan,
        RGB.astype(int) * 9,
        RGB > 9,
        ONE_HOT_PIXEL,
    ],
)
def test_an_ambiguous_range_is_an_error(invalid):
    with pytest.raises(ValueError, match="from 0 to 1 or from 0 to 255"):
        as_image(invalid)


@pytest.mark.parametrize("shape", [(9,), (9, 9, 9), (2, 3, 9, 9), (0, 9, 3)])
def test_other_shapes_are_errors(shape):
    with pytest.raises(ValueError, match="expected one image"):
        as_image(np.zeros(shape, np.uint8))


def test_find_images_in_natural_order_without_hidden_files(tmp_path):
    expected = ["2.jpg", "10.JPG", "a/1.HEIC", "B.png"]
    ignored = ["._2.jpg", "__MACOSX/2.jpg", ".ipynb_checkpoints/2.jpg", "a.txt", "c.jpg/d.txt"]
    root = tmp_path / ".hidden parent"
    for name in ignored + expected[::-1]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    assert find_images(root) == [root / name for name in expected]


def test_a_rectangle_covers_exactly_its_pixels():
    mask = region_mask([(2, 1), (7, 1), (7, 4), (2, 4)], (6, 9))
    assert mask[1:4, 2:7].all()
    assert mask.sum() == 15


@given(st.integers(0, 10**6))
def test_a_polygon_holds_the_pixel_centres_inside_it(seed):
    rng = np.random.default_rng(seed)
    angles = (np.arange(7) + rng.random(7)) * 2 * np.pi / 7
    corners = [20, 15] + rng.uniform(5, 30, (7, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    centres = np.mgrid[:30, :40][::-1].reshape(2, -1).T + 0.5
    expected = Polygon(corners).contains_points(centres).reshape(30, 40)
    assert (region_mask(corners, (30, 40)).numpy() == expected).all()


def test_masks_in_any_form(tmp_path):
    mask = GREY > 128
    path = save_image(tmp_path / "mask.jpg", Image.fromarray(mask).convert("L"), **HIGH_QUALITY)
    for form in (mask, torch.tensor(mask), mask.astype(int), mask * 255.0, path):
        assert torch.equal(region_mask(form, (48, 64)), torch.tensor(mask))


@pytest.mark.parametrize(
    "invalid",
    [
        np.ones((64, 48)),
        [(0, 0), (9, 9)],
        [(0, 0), (1, 0), (1, 1), (0, 1)],
        [(70, 0), (90, 0), (90, 9)],
        [(0, 0), (9, 0), (9, np.nan)],
    ],
)
def test_a_region_that_does_not_fit_is_an_error(invalid):
    with pytest.raises(ValueError, match="expected a region"):
        region_mask(invalid, (48, 64))
