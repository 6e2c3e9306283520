"""Drafts and confirmed annotations on disk. A file that is replaced moves to a backup."""

import json
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np

from acm_lite.course.annotator.existing import Existing, Marks, Snapshot, make_marks
from acm_lite.data.folder.pairing import normalize_stem
from acm_lite.data.folder.settings import SETTINGS_NAME
from acm_lite.data.points_csv import encode_points_csv
from acm_lite.files import write_atomic

STATE_DIRECTORY = ".annotator"  # hidden, so the dataset does not read it
Status = Literal["suggested", "draft", "confirmed"]


class AnnotationStore:
    """The images of a directory, by index."""

    def __init__(self, root: Path) -> None:
        self.root, self.snapshot = root, Snapshot(root)
        self.names = list(self.snapshot.images)
        self.statuses: list[Status] = [self._get_status(name) for name in self.names]

    def read_existing(self, index: int) -> Existing:
        return self.snapshot.read(self.names[index])

    def is_labelled(self, index: int) -> bool:
        return self.snapshot.is_labelled(self.names[index])

    def read_draft(self, index: int) -> Marks | None:
        paths = self._get_draft_paths(self.names[index])
        if not paths[0].exists():
            return None
        rows = (path.read_text(encoding="utf-8").splitlines()[1:] for path in paths)
        return make_marks(
            *(np.loadtxt(r, delimiter=",", ndmin=2).tolist() if r else [] for r in rows)
        )

    def save_draft(self, index: int, marks: Marks) -> None:
        """Save `marks` where the dataset does not read them. The confirmed files do not change."""
        name = self.names[index]
        if self.is_labelled(index) and marks == self.read_existing(index).marks:
            self._delete_draft(index)
            return
        points_path, region_path = self._get_draft_paths(name)
        points_path.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(region_path, encode_points_csv(marks.region))
        write_atomic(points_path, encode_points_csv(marks.points))  # last: it marks the draft
        self.statuses[index] = "draft"

    def confirm(self, index: int, marks: Marks) -> None:
        """Make `marks` the image's annotation, or raise an error and change no file."""
        if 0 < len(marks.region) < 3:
            raise ValueError(f"expected a region of 3 or more vertices, got {len(marks.region)}")
        name = self.names[index]
        self.snapshot = Snapshot(self.root)  # the files may have changed since they were shown
        if not self.is_labelled(index) or marks != self.read_existing(index).marks:
            self._replace_annotation(name, marks)
        self._delete_draft(index)

    def _replace_annotation(self, name: str, marks: Marks) -> None:
        before = self.snapshot
        # An image can have only one annotation. So a file that covers several images is
        # replaced by a CSV file for each.
        sources = before.get_sources(name) | {self._get_output_paths(name)[0]}
        names = [n for n in before.images if n == name or before.get_sources(n) & sources]
        expected = {other: before.read(other) for other in names}
        expected[name] = expected[name]._replace(marks=marks)

        contents: dict[Path, bytes] = {}
        for other, ((points, region), mask, size) in expected.items():
            points_path, region_path = self._get_output_paths(other, is_shared=len(names) > 1)
            if other == name or (
                before.is_labelled(other) and before.get_sources(other) <= sources
            ):
                contents[points_path] = encode_points_csv(points, size)
            if other == name and other in before.region_paths and (region or mask is None):
                sources.add(before.region_paths[other])
            if region and (other == name or other not in before.region_paths):
                contents[region_path] = encode_points_csv(region)

        # A CSV file's points have no label, so a label such as "class 0" stops being the only one.
        if (labels := before.find_implicit_labels()) and not (self.root / SETTINGS_NAME).exists():
            settings = f"count_labels = {json.dumps(labels, ensure_ascii=False)}\n"
            contents[self.root / SETTINGS_NAME] = settings.encode()

        with _replace_files(self.root, sources, contents):
            after = Snapshot(self.root)
            if after.get_splits() != before.get_splits():
                raise ValueError(
                    f"cannot replace the annotation file of {name}, since it assigns images to "
                    f"splits: move the images into train/, val/ and test/ first"
                )
            for other, (expected_marks, mask, _) in expected.items():
                actual = after.read(other)
                is_mask_lost = mask is not None and actual.mask is None and not actual.marks.region
                if actual.marks != expected_marks or is_mask_lost:
                    raise ValueError(
                        f"{other} would not read back as shown, so no file was changed"
                    )
        self.snapshot = after

    def _get_output_paths(self, name: str, is_shared: bool = True) -> tuple[Path, Path]:
        """Return NAME.csv and NAME_roi.csv. The first stays in the directory of an old sidecar."""
        path = self.root / name
        key = normalize_stem(path.stem)
        stem = path.stem if self.snapshot.has_unique_stem(name) else path.name
        sidecars = [] if is_shared else sorted(self.snapshot.get_sources(name))
        directory = next((s.parent for s in sidecars if key in normalize_stem(s.stem)), path.parent)
        return directory / f"{stem}.csv", path.with_name(f"{stem}_roi.csv")

    def _get_draft_paths(self, name: str) -> tuple[Path, Path]:
        directory = self.root / STATE_DIRECTORY / "drafts"
        return directory / f"{name}.csv", directory / f"{name}_roi.csv"

    def _delete_draft(self, index: int) -> None:
        for path in self._get_draft_paths(self.names[index]):
            path.unlink(missing_ok=True)
        self.statuses[index] = "confirmed"

    def _get_status(self, name: str) -> Status:
        if self._get_draft_paths(name)[0].exists():
            return "draft"
        return "confirmed" if self.snapshot.is_labelled(name) else "suggested"


@contextmanager
def _replace_files(root: Path, old_paths: set[Path], contents: dict[Path, bytes]) -> Iterator[None]:
    """Move `old_paths` to a new backup and write `contents`. An exception undoes both."""
    moved: dict[Path, Path] = {}
    written: list[Path] = []
    try:
        if existing_paths := [path for path in {*old_paths, *contents} if path.exists()]:
            (parent := root / STATE_DIRECTORY / "backups").mkdir(parents=True, exist_ok=True)
            backup = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=parent))
            for path in existing_paths:
                (target := backup / path.relative_to(root)).parent.mkdir(
                    parents=True, exist_ok=True
                )
                moved[path] = Path(shutil.move(path, target))
        for path, content in contents.items():
            write_atomic(path, content)
            written.append(path)
        yield
    except BaseException:
        for path in written:
            path.unlink()
        for path, target in moved.items():
            shutil.move(target, path)
        raise
