"""Which labels mark people. A label that could mean either is an error, not a guess."""

from collections.abc import Iterable
from dataclasses import dataclass

from acm_lite.data.annotations import Annotation
from acm_lite.data.annotations.vocabulary import is_region_label, make_word_set, split_words
from acm_lite.data.files import format_list
from acm_lite.data.folder.settings import SETTINGS_NAME, Settings

PERSON_WORDS = make_word_set(
    "head face person people human pedestrian man men woman women male female adult child "
    "children kid baby boy girl point keypoint dot kopf tete cabeza persona personne 人 人头"
)
OTHER_WORDS = make_word_set(
    "car truck bus van vehicle bicycle bike motorcycle motorbike boat train dog cat bird horse "
    "animal tree bench chair umbrella backpack handbag suitcase bag foot feet ankle knee hip "
    "shoulder elbow wrist hand"
)
# These suggest an area or an exclusion, so a label that has one is never counted by default.
DOUBTFUL_WORDS = make_word_set(
    "area zone region mask crowd group ignore ignored exclude excluded background no non not fake "
    "false poster reflection statue mannequin"
)


@dataclass(frozen=True)
class LabelRoles:
    people: frozenset[str]
    regions: frozenset[str]
    warnings: tuple[str, ...]


def normalize_label(label: str) -> tuple[str, ...]:
    """Return a label's words, without an instance number: head_12 gives head."""
    words = split_words(label)
    return words if "class" in words else tuple(word for word in words if not word.isdigit())


def classify_labels(annotations: Iterable[Annotation], settings: Settings) -> LabelRoles:
    sources = {shape.label: a.source for a in annotations for shape in a.shapes}
    counted = set(map(normalize_label, settings.count_labels))
    ignored = set(map(normalize_label, settings.ignore_labels))
    people: list[str] = []
    others: list[str] = []
    regions, unknown = [], []
    for label in sources:
        words = normalize_label(label)
        if words in ignored:
            continue
        stems = {*words, *(word.removesuffix("s") for word in words)}
        is_person, is_other = bool(stems & PERSON_WORDS), bool(stems & OTHER_WORDS)
        if words in counted or not words:
            people.append(label)
        elif is_region_label(label):
            regions.append(label)
        elif is_person != is_other and stems.isdisjoint(DOUBTFUL_WORDS):
            (people if is_person else others).append(label)
        else:
            unknown.append(label)
    unknown_words = set(map(normalize_label, unknown))
    if not people and len(unknown_words) == 1 and DOUBTFUL_WORDS.isdisjoint(*unknown_words):
        people, unknown = unknown, []  # the only class is the one to count, whatever its name
    if undecided := unknown or ([] if people else others):
        raise ValueError(
            f"{sources[undecided[0]]}: cannot tell whether to count the label "
            f"{format_list(map(repr, undecided))}: list it under count_labels or ignore_labels in "
            f"{SETTINGS_NAME}, or label a region of interest roi"
        )
    warnings = tuple(f"{sources[label]}: the label {label!r} is not counted" for label in others)
    return LabelRoles(frozenset(people), frozenset(regions), warnings)
