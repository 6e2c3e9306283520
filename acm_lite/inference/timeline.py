"""The true number and time of each decoded frame, and a record of the frames that are missing."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from heapq import heappop, heappush

REORDER_WINDOW = 8  # frames; a timestamp that goes back further starts a concatenated recording
MIN_PAUSE_SECONDS, MIN_PAUSE_INTERVALS = 0.3, 4


def sort_timestamps[T](
    frames: Iterable[tuple[float | None, T]], interval: float
) -> Iterator[tuple[float | None, T]]:
    """Yield frames in their order, with their timestamps reassigned in ascending order.

    Some files with B-frames store timestamps in decoding order, not in display order.
    """
    window: deque[T] = deque()
    heap: list[float] = []
    for timestamp, frame in frames:
        is_break = timestamp is None or (heap and timestamp < max(heap) - REORDER_WINDOW * interval)
        while len(window) > (0 if is_break else REORDER_WINDOW):
            yield heappop(heap), window.popleft()
        if timestamp is None:
            yield None, frame
        else:
            heappush(heap, timestamp)
            window.append(frame)
    while window:
        yield heappop(heap), window.popleft()


@dataclass
class Timeline:
    """Numbers frames in display order.

    A jump in the timestamps is ambiguous. In an intact file it is a variable frame rate, and the
    next frame has the next number. Once `is_corrupt` is set, the frames in between were lost.
    """

    nominal_interval: float  # seconds per frame, according to the header
    start_seconds: float  # the time of frame 0
    is_indexed: bool  # every frame has a packet, even if its bytes are lost
    is_corrupt: bool = False
    number: int = -1  # of the latest frame
    seconds: float = 0.0
    gaps: list[str] = field(default_factory=list)
    _offset_seconds: float = 0.0
    _pending: list[float] = field(default_factory=list)  # a heap of packets' timestamps
    _intervals: Counter[float] = field(default_factory=Counter)
    _pauses: list[tuple[float, float]] = field(default_factory=list)

    @property
    def interval(self) -> float:
        """The usual time between frames, measured, because a header's rate is often wrong."""
        usual = self._get_usual_intervals()
        if not usual:
            return self.nominal_interval
        return sum(interval * count for interval, count in usual.items()) / usual.total()

    @property
    def is_constant_rate(self) -> bool:
        return self._get_usual_intervals().total() >= 0.9 * self._intervals.total() > 0

    def add_packet(self, timestamp: float) -> None:
        heappush(self._pending, timestamp)

    def follows_gap(self, timestamp: float | None) -> bool:
        """Return whether corruption took frames between the latest one and `timestamp`."""
        if not self.is_corrupt or self.is_indexed or timestamp is None:
            return False
        return timestamp + self._offset_seconds - self.seconds > 1.5 * self.interval

    def add_frame(self, timestamp: float | None) -> tuple[int, float]:
        """Return the number and time of the next intact frame."""
        is_first = self.number < 0
        previous = self.start_seconds - self.nominal_interval if is_first else self.seconds
        seconds = (
            previous + self.interval if timestamp is None else timestamp + self._offset_seconds
        )
        if not is_first and seconds < previous - REORDER_WINDOW * self.nominal_interval:
            self._offset_seconds += previous + self.interval - seconds
            seconds = previous + self.interval

        if missing_count := self._count_missing_frames(previous, seconds):
            first, last = self.number + 1, self.number + missing_count
            frames = f"frames {first} to {last}" if last > first else f"frame {first}"
            self.gaps.append(f"{frames} ({max(previous, 0):.2f} to {seconds:.2f} s)")
        elif not is_first and seconds > previous:
            self._intervals[round(seconds - previous, 5)] += 1
            if seconds - previous > MIN_PAUSE_SECONDS:
                self._pauses.append((previous, seconds))
        self.number, self.seconds = self.number + 1 + missing_count, seconds
        return self.number, seconds

    def find_pauses(self) -> list[str]:
        """Describe the long jumps in a video whose frame rate is otherwise constant."""
        if not self.is_constant_rate:
            return []
        return [
            f"{start:.2f} to {end:.2f} s"
            for start, end in self._pauses
            if end - start > MIN_PAUSE_INTERVALS * self.interval
        ]

    def _count_missing_frames(self, previous: float, seconds: float) -> int:
        undecoded = []
        while self._pending and self._pending[0] + self._offset_seconds <= seconds + 1e-6:
            undecoded.append(heappop(self._pending) + self._offset_seconds)
        if self.is_corrupt and not self.is_indexed:
            return max(0, round((seconds - previous) / self.interval) - 1)
        # A packet close to a decoded frame is its second field, or a hidden reference frame.
        margin = 1e-6 if self.is_corrupt else 0.75 * self.nominal_interval
        return sum(previous + margin < time < seconds - margin for time in undecoded)

    def _get_usual_intervals(self) -> Counter[float]:
        """Return those near the mode: in milliseconds, 30 frames a second alternate 33 and 34."""
        mode = max(self._intervals, key=self._intervals.__getitem__, default=0)
        return Counter({k: n for k, n in self._intervals.items() if abs(k - mode) < mode / 4})
