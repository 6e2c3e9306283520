from fractions import Fraction
from itertools import accumulate

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from acm_lite import build_model, count
from acm_lite.inference import count_video
from acm_lite.inference.timeline import Timeline, sort_timestamps

av = pytest.importorskip("av")
from acm_lite.inference.video_decoding import read_frames  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

FRAME_RATE, FRAME_COUNT = 25, 100
VARIABLE_RATE_FORMATS = [
    ("a.mp4", "libx264"),
    ("a.mov", "mjpeg"),
    ("a.mkv", "libx264"),
    ("a.webm", "libvpx"),
    ("a.avi", "mjpeg"),
    ("a.wmv", "wmv2"),
    ("a.flv", "libx264"),
    ("a.ts", "libx264"),
    ("a.m2ts", "libx264"),
]
FORMATS = [*VARIABLE_RATE_FORMATS, ("a.avi", "libx264"), ("a.ogv", "libvpx")]


def draw_frame(index):
    """Dark noise, under eight squares that show `index` in binary."""
    pixels = np.random.default_rng(index).integers(0, 60, (64, 128, 3), np.uint8)
    pixels[:16] = np.repeat([255 * (index >> bit & 1) for bit in range(8)], 16)[:, None]
    return pixels


def read_index(pixels):
    return sum(
        int(pixels[4:12, 16 * bit + 4 : 16 * bit + 12].mean() > 128) << bit for bit in range(8)
    )


def write_video(path, codec, ticks=range(FRAME_COUNT), configure=None, audio_seconds=0):
    """Write a frame at each of `ticks`, in units of 1 / FRAME_RATE seconds."""
    options = {"movflags": "faststart"} if path.suffix in (".mp4", ".mov") else {}
    with av.open(str(path), "w", options=options) as container:
        pixel_format = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream = container.add_stream(codec, FRAME_RATE, width=128, height=64, pix_fmt=pixel_format)
        stream.codec_context.gop_size = 10
        stream.codec_context.bit_rate = 10**6
        if configure:
            configure(stream)
        if audio_seconds:
            audio = container.add_stream("aac", 8000, layout="mono")
            samples = np.zeros((1, 8000 * audio_seconds), np.float32)
            silence = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(audio.encode(silence) + audio.encode())
        for index, tick in enumerate(ticks):
            frame = av.VideoFrame.from_ndarray(draw_frame(index), "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, FRAME_RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def read_rows(path):
    return [(number, seconds, read_index(pixels)) for number, seconds, pixels in read_frames(path)]


def read_until_error(path, message):
    rows = []
    with pytest.raises(OSError, match=f"{path.name}: .*{message}"):
        for number, seconds, pixels in read_frames(path):
            rows.append((number, seconds, read_index(pixels)))
    return rows


def get_expected_rows(ticks):
    return [(i, pytest.approx(tick / FRAME_RATE, abs=1e-3), i) for i, tick in enumerate(ticks)]


def test_every_nth_frame_is_counted(tmp_path):
    path = write_video(tmp_path / "a.mkv", "ffv1", range(20))
    torch.manual_seed(0)
    model = build_model("acm-lite", pretrained=False).eval()
    frames = list(count_video(path, model, every=7, scale=1))
    assert [(frame.number, frame.seconds) for frame in frames] == [(0, 0), (7, 0.28), (14, 0.56)]
    expected = [count(pixels, model, scale=1).count for _, _, pixels in read_frames(path)][::7]
    assert [frame.prediction.count for frame in frames] == expected


@pytest.mark.parametrize(("name", "codec"), [*FORMATS, ("a.mpg", "mpeg2video"), ("a.h264", "h264")])
def test_frames_have_their_true_numbers_and_times(tmp_path, name, codec):
    assert read_rows(write_video(tmp_path / name, codec, range(30))) == get_expected_rows(range(30))


@pytest.mark.parametrize(("name", "codec"), VARIABLE_RATE_FORMATS)
def test_a_variable_frame_rate_is_not_a_gap(tmp_path, name, codec):
    ticks = [0, *np.random.default_rng(0).choice([1, 2, 5, 20], 40).cumsum().tolist()]
    assert read_rows(write_video(tmp_path / name, codec, ticks)) == get_expected_rows(ticks)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.flv"])
def test_a_longer_sound_track_is_not_a_truncation(tmp_path, name):
    rows = read_rows(write_video(tmp_path / name, "libx264", range(25), audio_seconds=3))
    assert [(number, index) for number, _, index in rows] == [(i, i) for i in range(25)]


def test_a_pause_in_an_intact_recording_is_a_warning(tmp_path):
    ticks = [*range(20), *range(70, 90)]
    with pytest.warns(UserWarning, match=r"gap.* 0\.76 to 2\.80 s"):
        rows = read_rows(write_video(tmp_path / "a.mkv", "libx264", ticks))
    assert rows == get_expected_rows(ticks)


def test_concatenated_transport_streams_play_on(tmp_path):
    path = write_video(tmp_path / "a.ts", "libx264", range(30))
    path.write_bytes(2 * path.read_bytes())
    assert read_rows(path) == [(i, t, i % 30) for i, t, _ in get_expected_rows(range(60))]


@pytest.mark.parametrize(("name", "codec"), FORMATS)
def test_lost_data_is_reported_and_the_other_frames_keep_their_numbers(tmp_path, name, codec):
    path = write_video(tmp_path / name, codec)
    content, expected = path.read_bytes(), get_expected_rows(range(FRAME_COUNT))
    start, end = int(0.35 * len(content)), int(0.6 * len(content))

    path.write_bytes(content[:start] + bytes(end - start) + content[end:])
    rows = read_until_error(path, r"gap at frames \d+ to \d+")
    assert (rows[0], rows[-1]) == (expected[0], expected[-1])
    # A frame that straddles the gap can decode without an error, to the wrong pixels.
    assert sum(row not in expected for row in rows) <= 1

    for length in (0, end | 1, int(0.96 * len(content)) | 1):
        path.write_bytes(content[:length])
        rows = read_until_error(path, "truncated")
        assert all(row in expected for row in rows)
        assert len(rows) >= 0.5 * FRAME_COUNT * length / len(content)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.mov", "libx264")])
def test_frames_that_cannot_be_numbered_are_not_counted(tmp_path, name, codec):
    content = (path := write_video(tmp_path / name, codec)).read_bytes()
    path.write_bytes(content[: len(content) // 3] + content[len(content) // 2 :])
    rows = read_until_error(path, "truncated")
    assert rows
    assert all(number == index for number, _, index in rows)


def test_timestamps_in_decoding_order_are_sorted():
    frames = zip([0, 3, 2, 4, 1, 7, 6, 8, 5, 10, 11, 9], "abcdefghijkl", strict=True)
    assert list(sort_timestamps(frames, interval=1)) == list(enumerate("abcdefghijkl"))


@given(st.sampled_from([24, 29.97, 30, 60]), st.integers(20, 60), st.integers(1, 100))
def test_a_gap_is_measured_from_millisecond_timestamps(rate, gap_start, gap_length):
    timeline = Timeline(1 / rate, 0, is_indexed=False, is_corrupt=True)
    numbers = [*range(gap_start), *range(gap_start + gap_length, 200)]
    assert [timeline.add_frame(round(number / rate, 3))[0] for number in numbers] == numbers
    assert len(timeline.gaps) == 1


@given(st.lists(st.tuples(st.floats(0.01, 2), st.booleans()), min_size=1))
def test_an_index_numbers_frames_at_any_rate(frames):
    timeline = Timeline(0.04, 0, is_indexed=True, is_corrupt=True)
    times = accumulate([0, *(interval for interval, _ in frames)])
    for number, (seconds, (_, is_lost)) in enumerate(zip(times, frames, strict=False)):
        timeline.add_packet(seconds)
        if not is_lost:
            assert timeline.add_frame(seconds) == (number, seconds)


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_frames_are_rotated_and_mirrored_as_displayed(tmp_path, name, is_mirrored, degrees):
    def configure(stream):
        stream.set_display_rotation(degrees, hflip=is_mirrored)  # anticlockwise, then mirrored

    *_, (_, _, pixels) = read_frames(write_video(tmp_path / name, "libx264", range(4), configure))
    assert read_index(np.rot90(pixels[:, ::-1] if is_mirrored else pixels, -degrees // 90)) == 3


@pytest.mark.parametrize(("ratio", "degrees", "shape"), [(2, 0, (64, 256)), (0.75, 90, (96, 64))])
def test_pixels_are_made_square(tmp_path, ratio, degrees, shape):
    def configure(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(ratio)
        stream.set_display_rotation(degrees)

    [(_, _, pixels)] = read_frames(write_video(tmp_path / "a.mp4", "libx264", [0], configure))
    assert pixels.shape == (*shape, 3)


def test_an_unknown_codec_is_an_error(tmp_path):
    path = write_video(tmp_path / "a.avi", "ffv1", range(3))
    path.write_bytes(path.read_bytes().replace(b"FFV1", b"QQQQ"))
    assert read_until_error(path, "codec") == []
