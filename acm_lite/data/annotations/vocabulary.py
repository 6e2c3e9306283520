"""Splitting of the names that people give to labels, columns and directories into words."""

import re
import unicodedata
from functools import lru_cache


@lru_cache(maxsize=4096)
def split_words(name: str) -> tuple[str, ...]:
    """Return lowercase words, numbers and % signs: "headX_2 (%)" gives head, x, 2, %."""
    spaced = re.sub(r"([a-z])([A-Z])", r"\1 \2", unicodedata.normalize("NFKD", name))
    letters = "".join(c for c in spaced.casefold() if not unicodedata.combining(c))
    return tuple(re.findall(r"[^\W\d_]+|\d+|%", letters))


def is_region_label(label: str) -> bool:
    words = split_words(label)
    return "roi" in words or words == ("region", "of", "interest")


def make_word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())
