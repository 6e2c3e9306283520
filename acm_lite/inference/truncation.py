"""Detects truncation from a container's framing, which FFmpeg does not expose."""

import struct
from pathlib import Path
from uuid import UUID

ASF_FILE_PROPERTIES = UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le
MATROSKA_SEGMENT = b"\x18\x53\x80\x67\x01"  # the element's ID, and the marker of a 7-byte size
WINDOW_BYTES = 2**16  # more than the largest Ogg page


def is_truncated(path: Path, format_name: str) -> bool:
    """Return whether a file in FFmpeg's format `format_name` provably lacks its end."""
    file_size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(WINDOW_BYTES)
        file.seek(max(0, file_size - WINDOW_BYTES))
        tail = file.read()

    if format_name == "avi":
        return file_size < int.from_bytes(head[4:8], "little") < 2**32 - 1
    if format_name == "mov":
        return _find_media_end(path) > file_size
    if format_name == "matroska" and (start := head.find(MATROSKA_SEGMENT)) >= 0:
        stated_size = int.from_bytes(head[start + 5 : start + 12])
        return stated_size < 2**56 - 1 and file_size < start + 12 + stated_size  # all ones: unknown
    if format_name == "asf" and 0 <= (start := head.find(ASF_FILE_PROPERTIES)) < len(head) - 92:
        stated_size, flags = struct.unpack_from("<Q40xI", head, start + 40)
        return not flags & 1 and file_size < stated_size  # flag 1: a broadcast, of unknown size
    if format_name == "mpegts":
        # The last packets start with the sync byte, at a fixed distance from the end.
        return not any(
            set(tail[-size::-stride][:3]) == {0x47}
            for size, stride in ((188, 188), (188, 192), (204, 204))
        )
    if format_name == "ogg":
        page = tail[tail.rfind(b"OggS") :]
        if len(page) < 27:
            return True
        body_start = 27 + page[26]
        is_last_page = page[5] & 4
        return not is_last_page or len(page) < body_start + sum(page[27:body_start])
    return False


def _find_media_end(path: Path) -> int:
    """Return the offset at which an MP4's last "mdat" box says that it ends."""
    offset = media_end = 0
    with path.open("rb") as file:
        while len(header := file.read(16)) == 16:
            size, box_type, large_size = struct.unpack(">I4sQ", header)
            size = large_size if size == 1 else size
            if not 8 <= size < 2**48:  # 0: the box extends to the end of the file
                break
            offset += size
            if box_type == b"mdat":
                media_end = offset
            file.seek(offset)
    return media_end
