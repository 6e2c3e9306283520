"""A video file -> its intact frames, as a player displays them. Importing this needs PyAV."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import av
import av.logging
import numpy as np
from av.container import InputContainer
from av.format import Flags

from acm_lite.data.image_decoding import apply_orientation
from acm_lite.data.pixels import check_pixel_count
from acm_lite.inference.timeline import Timeline, sort_timestamps
from acm_lite.inference.truncation import is_truncated

DURATION_TOLERANCE_SECONDS = 0.25  # an intact file can end this much before its stated duration
RESYNC_BYTES = 2**15  # a demuxer searches at least this far for the next packet before it fails
SELF_CHECKING_CODECS = ("h264", "mpeg2video")  # their decoders flag corrupt frames
# The signs of a display matrix's (a, b, c, d) -> the equivalent EXIF orientation.
MATRIX_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


def read_frames(path: Path, every: int = 1) -> Iterator[tuple[int, float, np.ndarray]]:
    """Yield the number, time and (H, W, 3) pixels of frames 0, `every`, 2 * `every` and so on.

    After the last intact frame, raise OSError if the file is corrupt or truncated.
    """
    # Files only: a playlist that is named like a video could otherwise reach the network.
    # "sortdts" reads an AVI through its index, which keeps the frame numbers after a gap.
    options = {"protocol_whitelist": "file", "fflags": "+sortdts"}
    try:
        with _capture_errors() as log:
            container = av.open(str(path.resolve(strict=True)), options=options)
        with container:
            reader = FrameReader(path, container, log)
            for number, seconds, frame in reader:
                if number % every == 0:
                    yield number, seconds, _render_frame(frame, reader.stream)
            reader.check_complete()
    except av.FFmpegError as error:
        raise OSError(f"{path}: corrupt, truncated or not a video ({error.strerror})") from error


class FrameReader:
    """Decodes a container's main video stream, and collects the evidence of lost data."""

    def __init__(self, path: Path, container: InputContainer, log: list[tuple[int, str, str]]):
        stream = container.streams.best("video")
        if stream is None or stream.disposition & av.stream.Disposition.attached_pic:
            raise OSError(f"{path}: expected a video, but it has no video stream")
        assert isinstance(stream, av.VideoStream)
        if not (decoder := stream.codec_context):
            raise OSError(f"{path}: PyAV cannot decode its codec: save it as H.264")
        check_pixel_count(decoder.height or 1, decoder.width or 1)
        self.path, self.container, self.stream = path, container, stream
        self.format_name = container.format.name.split(",")[0]
        self.origin_seconds = (container.start_time or 0) / av.time_base
        self.end_seconds = 0.0  # of all streams: the stated duration is the longest one's
        self.has_errors = False
        self.is_truncated = is_truncated(path, self.format_name)
        # Frames that are identified by position cannot be numbered once bytes may be missing.
        self.stops_at_error = bool(container.format.flags & Flags.no_timestamps.value) or (
            self.is_truncated and self.format_name in ("avi", "mov")
        )
        self.timeline = Timeline(
            nominal_interval=1 / float(stream.guessed_rate or stream.average_rate or 25),
            start_seconds=self._convert_timestamp(stream.start_time) or 0.0,
            is_indexed=self.format_name == "mov" and stream.frames > 0 and not self.is_truncated,
            # Opening reads the first packets, but its errors can also concern mere metadata.
            is_corrupt=self._has_demuxer_error(log),
        )

    def __iter__(self) -> Iterator[tuple[int, float, av.VideoFrame]]:
        frames = self._decode_intact_frames()
        timed_frames = ((self._convert_timestamp(frame.pts), frame) for frame in frames)
        for timestamp, frame in sort_timestamps(timed_frames, self.timeline.nominal_interval):
            if not frame.key_frame and self.timeline.follows_gap(timestamp):
                self._record_error()  # skipped, because its reference frames are lost
            else:
                yield *self.timeline.add_frame(timestamp), frame

    def check_complete(self) -> None:
        """Raise OSError if frames were lost. Warn of jumps that have no sign of corruption."""
        timeline, problems = self.timeline, []
        if timeline.number < 0:
            raise OSError(f"{self.path}: corrupt or truncated: no frame could be decoded")
        if timeline.gaps and timeline.is_corrupt:
            problems.append(f"corrupt, with a gap at {_join_first(timeline.gaps)}")
        if self._ends_early() or (self.is_truncated and not problems):
            problems.append(f"truncated after frame {timeline.number} ({timeline.seconds:.2f} s)")
        if self.has_errors and not problems:
            problems.append(f"corrupt or truncated, and counted up to frame {timeline.number}")
        if problems:
            raise OSError(f"{self.path}: {'; '.join(problems)}: copy it again")
        if jumps := timeline.gaps + timeline.find_pauses():
            message = f"{self.path.name!r} has a gap, with no sign of corruption, at "
            warnings.warn(message + _join_first(jumps), stacklevel=2)

    def _decode_intact_frames(self) -> Iterator[av.VideoFrame]:
        """Skip each corrupt frame, and the frames predicted from it up to the next keyframe."""
        corrupt_since = None  # a timestamp, because the decoder's output lags behind its input
        # A transport stream also flags intact packets, where two segments were concatenated.
        trusts_decoder = self.format_name == "mpegts" and self.stream.name in SELF_CHECKING_CODECS
        for packet in chain(self._read_video_packets(), [None]):
            is_corrupt = packet is not None and packet.is_corrupt
            if is_corrupt and trusts_decoder:
                self.timeline.is_corrupt, is_corrupt = True, False
            if packet is None and self.format_name == "mpegts" and self.timeline.is_constant_rate:
                self.timeline.is_corrupt = True  # a jump at the very end means lost B-frames
            try:
                frames = self.stream.decode(packet)  # None flushes the decoder
            except av.FFmpegError:
                frames, is_corrupt = [], True
            if is_corrupt:
                self._record_error()
                if corrupt_since is None and packet is not None:
                    corrupt_since = packet.dts or 0
            for frame in frames:
                if frame.is_corrupt:
                    self._record_error()
                    corrupt_since = frame.pts or 0
                elif corrupt_since is None or (frame.pts or 0) < corrupt_since:
                    yield frame
                elif self.stops_at_error:
                    return
                elif frame.key_frame:
                    corrupt_since = None
                    yield frame

    def _read_video_packets(self) -> Iterator[av.Packet]:
        # AVI, ASF and MXF can store only decoding times. FFmpeg's guess of the display times
        # then starts late, by the decoder's delay.
        needs_offset = self.format_name in ("avi", "asf", "mxf")
        for packet in self._read_packets():
            if (timestamp := packet.dts if packet.pts is None else packet.pts) is not None:
                end = (timestamp + (packet.duration or 0)) * packet.time_base
                self.end_seconds = max(self.end_seconds, float(end))
            if packet.stream_index != self.stream.index:
                continue
            if needs_offset and packet.pts is not None and (packet.dts or 0) >= 0:
                self.origin_seconds += float((packet.pts - (packet.dts or 0)) * packet.time_base)
            needs_offset = False
            seconds = self._convert_timestamp(packet.pts)
            if seconds is not None and not packet.is_discard:
                self.timeline.add_packet(seconds)
            yield packet

    def _read_packets(self) -> Iterator[av.Packet]:
        """Yield the packets of all streams."""
        packets, follows_error = self.container.demux(), False
        retries_left = self.path.stat().st_size // RESYNC_BYTES
        while retries_left >= 0:
            try:
                with _capture_errors() as log:
                    packet = next(packets, None)
            except av.FFmpegError:
                self._record_error()
                packets, retries_left, follows_error = (
                    self.container.demux(),
                    retries_left - 1,
                    True,
                )
                continue
            if self._has_demuxer_error(log):
                self._record_error()
                follows_error = True
            if packet is None:
                return
            if follows_error and packet.size and packet.stream_index == self.stream.index:
                packet.is_corrupt |= not packet.is_keyframe  # its reference frames may be lost
                follows_error = False
            if packet.size:
                yield packet

    def _record_error(self) -> None:
        self.has_errors = self.timeline.is_corrupt = True

    def _has_demuxer_error(self, log: list[tuple[int, str, str]]) -> bool:
        """A demuxer skips what it cannot parse, and says so only in its log."""
        return any(source == self.container.format.name for _, source, _ in log)

    def _ends_early(self) -> bool:
        stated_seconds = (self.container.duration or 0) / av.time_base
        if self.format_name == "avi":  # FFmpeg shortens a truncated AVI's duration to fit
            stated_seconds = float(self.stream.frames * self.stream.time_base)
        tolerance = DURATION_TOLERANCE_SECONDS + self.timeline.interval
        return self.end_seconds < stated_seconds - tolerance

    def _convert_timestamp(self, timestamp: int | None) -> float | None:
        """Convert from the stream's time base to seconds on a player's clock."""
        if timestamp is None:
            return None
        seconds = float(timestamp * self.stream.time_base) - self.origin_seconds
        return seconds if abs(seconds) > 1e-5 else 0.0  # the origin is rounded to a microsecond


def _render_frame(frame: av.VideoFrame, stream: av.VideoStream) -> np.ndarray:
    """Return RGB pixels with the stream's pixel aspect ratio and display matrix applied."""
    width = max(1, round(frame.width * float(stream.sample_aspect_ratio or 1)))
    check_pixel_count(frame.height, width)
    pixels = frame.to_ndarray(format="rgb24", width=width, height=frame.height)
    orientation = 1
    if (side_data := frame.side_data.get("DISPLAYMATRIX")) is not None:
        matrix = np.frombuffer(bytes(side_data), np.int32)[[0, 1, 3, 4]].astype(float)
        signs = np.sign(matrix) * (abs(matrix) > abs(matrix).max() / 4)
        orientation = MATRIX_ORIENTATIONS.get(tuple(signs), 1)
    return apply_orientation(np.ascontiguousarray(pixels), orientation)


@contextmanager
def _capture_errors() -> Iterator[list[tuple[int, str, str]]]:
    """Collect this thread's FFmpeg errors as (level, source, message), without printing them."""
    level, skip_repeated = av.logging.get_level(), av.logging.get_skip_repeated()
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as log:
            yield log
    finally:
        av.logging.set_level(level)
        av.logging.set_skip_repeated(skip_repeated)


def _join_first(descriptions: list[str], limit: int = 5) -> str:
    remainder = f" and {len(descriptions) - limit} more" if len(descriptions) > limit else ""
    return ", ".join(descriptions[:limit]) + remainder
