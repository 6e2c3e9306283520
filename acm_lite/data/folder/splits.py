"""The split that the name of a directory, file or subset stands for."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from acm_lite.data.annotations.vocabulary import make_word_set, split_words
from acm_lite.data.files import format_list
from acm_lite.data.folder.listing import File

SPLIT_ORDER = (None, "train", "validation", "test")  # an image in two splits belongs to the later
SPLIT_SPELLINGS = {
    "train": "train training trn trainval entrenamiento treino entrainement 训练 训练集",
    "validation": "val valid validate validating validation dev development eval evaluate "
    "evaluation validacion validacao validierung 验证 验证集",
    "test": "test tests testing tst holdout heldout prueba teste 测试 测试集",
}
SPLIT_WORDS = {word: split for split, words in SPLIT_SPELLINGS.items() for word in words.split()}
FILLER_WORDS = make_word_set(
    "data dataset set split subset part image img photo picture pic frame sample file folder dir "
    "list label annotation ann gt ground truth json csv mat crowd"
)
FILLER = re.compile(rf"(?:(?:{'|'.join(sorted(FILLER_WORDS))})s?)+")
SPLIT_WORD = re.compile(rf"(?:{FILLER.pattern})?({'|'.join(SPLIT_WORDS)})(?:{FILLER.pattern})?")


@lru_cache(maxsize=4096)
def _parse_name(name: str) -> tuple[str | None, bool]:
    """Return the split that `name` mentions, and whether `name` consists of nothing else."""
    words = re.sub(r"\b(hold|held) out\b", "holdout", " ".join(split_words(name))).split()
    splits = {SPLIT_WORDS[match[1]] for word in words if (match := SPLIT_WORD.fullmatch(word))}
    if not splits:
        return None, False
    is_exact = all(
        SPLIT_WORD.fullmatch(word) or FILLER.fullmatch(word) or word.isdigit() or len(word) == 1
        for word in words
    )
    if splits >= {"train", "test"}:  # train_test_split/ holds splits, and is not one
        return "mixed", False
    return next(split for split in ("test", "train", "validation") if split in splits), is_exact


def parse_split(name: str, exact: bool = True) -> str | None:
    """Return "train" for Train or train_images and, unless `exact`, for mall_train too."""
    split, is_exact = _parse_name(name)
    return split if (is_exact or not exact) and split != "mixed" else None


def parse_path_split(directories: Sequence[str]) -> str | None:
    return next(filter(None, map(parse_split, reversed(directories))), None)


def select_later_split(*splits: str | None) -> str | None:
    return max(splits, key=SPLIT_ORDER.index)


def assign_directory_splits(root: Path, images: list[File], files: Iterable[File]) -> list[str]:
    """Set each file's `split` from its directories. Return the problems with the layout."""
    problems = []
    splits: dict[tuple[str, ...], str | None] = {}
    # train_station/ is a split only beside a directory that names another split.
    mentioned = {parse_split(name, False) for d in {i.directories for i in images} for name in d}
    accepts_inexact = len(mentioned - {None}) > 1
    for file in (files := list(files)):
        if file.directories not in splits:
            splits[file.directories] = parse_path_split(file.directories) or next(
                (s for n in file.directories if accepts_inexact and (s := parse_split(n, False))),
                None,
            )
        file.split = splits[file.directories]
    for directories in dict.fromkeys(image.directories for image in images):
        path = "/".join(directories)
        if len(set(map(parse_split, directories)) - {None}) > 1:
            problems.append(f"{path} is inside one split and named after another: rename it")
        elif not splits[directories] and any(
            _parse_name(name)[0] not in (None, "train") for name in directories
        ):
            problems.append(f"{path} may or may not be a split: name it test, or rename it")
    if not any(image.split for image in images) and (root_split := parse_split(root.name)):
        for file in files:
            file.split = root_split
    return problems


def assign_prefix_splits(images: list[File]) -> None:
    """Set `split` from names such as train_001.jpg and test_001.jpg, if both kinds occur."""
    splits = [_parse_prefix(image.stem.rstrip("0123456789")) for image in images]
    if len(set(splits) - {None}) > 1:
        for image, split in zip(images, splits, strict=True):
            image.split = split


def _parse_prefix(name: str) -> str | None:
    return parse_split(name) if SPLIT_WORD.search(name.casefold()) else None


def resolve_split(
    root: Path, split: str, images: list[File], present: set[str | None]
) -> set[str | None]:
    """Return the values of `File.split` that make up `split`, given those that are `present`."""
    present = present - {None}
    if split == "all" or (not present and split != "test"):
        return set(SPLIT_ORDER)
    if not present:  # any guess here could score a network on its own training images
        raise ValueError(
            f"{root} has no test split: move the images into train/ and test/, or use the split "
            f'"all" (--split all) for a network that was trained on other images'
        )
    if unassigned := [image for image in images if image.split is None]:
        raise ValueError(
            f"{root}: expected every image in train/, val/ or test/, got {format_list(unassigned)}"
        )
    if split == "test" and "test" not in present and "validation" in present:
        return {"validation"}
    return {split}
