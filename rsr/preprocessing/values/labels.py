"""Parses nominal columns, and merges the spellings of each label."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from decimal import Context, Decimal
from functools import lru_cache

import numpy as np

from rsr.base.arrays import get_code_dtype
from rsr.base.formatting import quote_value
from rsr.base.table import Attribute, Encoding, Label, format_number
from rsr.io.literals.missing_tokens import ALWAYS_MISSING_TOKENS, get_missing_tokens
from rsr.io.literals.numbers import DIGIT_CODE_PATTERN, PLAIN_NUMBER_PATTERN
from rsr.io.raw_table import RawColumn
from rsr.preprocessing.values.column import ColumnNote, NominalColumn

_BOOLEAN_TOKENS = frozenset({"yes", "no", "y", "n", "true", "false", "t", "f"})
_TWO_LETTER_WORDS = frozenset({"no", "on", "ok"})  # Other labels this short are codes, whose case is significant.
_MERGED_LABELS_NOTE = (
    "Labels that differ only in letter case or spelling count as one value: {}. "
    "--case-sensitive keeps letter case apart."
)


def is_boolean(labels: Iterable[Label]) -> bool:
    """Whether `labels` are two boolean tokens, ignoring case and missing values."""
    tokens = {label.lower() for label in labels if label is not None}
    return len(tokens) == 2 and tokens <= _BOOLEAN_TOKENS


def has_irregular_case_variants(labels: Collection[Label]) -> bool:
    """Whether case folding merges one of `labels` that is not in lower, upper or title case with another.

    >>> has_irregular_case_variants(["AaBb", "aabb"]), has_irregular_case_variants(["Yes", "YES", "PayPal"])
    (True, False)
    """
    keys = {label: normalize_label(label, True) for label in labels if label}
    key_counts = Counter(keys.values())
    words = (word for label, key in keys.items() if key_counts[key] > 1 for word in re.findall(r"[^\W\d_]+", label))
    return any(word not in (word.lower(), word.upper(), word.capitalize()) for word in words)


def has_fractions(column: RawColumn) -> bool:
    """Whether an entry of `column` is a number with a nonzero fractional part, and so may be a version."""
    return any(_is_fraction(text.strip()) for text in column.deduplicated.get_texts() if text and "." in text)


def has_version_variants(column: RawColumn) -> bool:
    """Whether two entries of `column` are one fraction with different trailing zeros, as 3.1 and 3.10 are."""
    texts = {text.strip() for text in column.deduplicated.get_texts() if text and "." in text}
    fractions = [text.rstrip("0") for text in texts if _is_fraction(text)]
    return len(set(fractions)) < len(fractions)


def _is_fraction(text: str) -> bool:
    return bool(PLAIN_NUMBER_PATTERN.fullmatch(text) and text.partition(".")[2].strip("0"))


def _canonicalize_text(text: str, exact_numbers: bool) -> str:
    """Normalize the whitespace and Unicode form of `text` and, unless `exact_numbers`, the spelling of a number."""
    text = " ".join(text.replace("\0", "").replace("\u200b", "").replace("\ufeff", "").split())
    if exact_numbers or len(text) > 300 or not PLAIN_NUMBER_PATTERN.fullmatch(text):
        return unicodedata.normalize("NFC", text)
    integer_part, _, fraction = text.partition(".")
    if DIGIT_CODE_PATTERN.fullmatch(integer_part) and not fraction.strip("0"):
        return integer_part
    number = float(text)
    is_exact = Context(prec=400, traps=[]).create_decimal(text) == Decimal(repr(number))
    return format_number(number) if is_exact else text


@lru_cache(1 << 16)
def normalize_label(label: str, fold_case: bool, exact_numbers: bool = False) -> str:
    """Return a key that is equal for all spellings of `label`. With `exact_numbers`, `1.0` is not `1`.

    >>> [normalize_label(text, True) for text in ("YES", "Yes.", "A", "1.0", "01")]
    ['yes', 'yes', 'A', '1', '01']
    """
    key = _canonicalize_text(label, exact_numbers)
    folded = unicodedata.normalize("NFKC", key).casefold().removesuffix(".")
    return folded if fold_case and (len(folded) > 2 or folded in _TWO_LETTER_WORDS) else key


def compute_label_key(label: Label, encoding: Encoding) -> Label:
    """Return the key that identifies `label` across files under `encoding`."""
    if label is None or encoding.verbatim:
        return label
    return normalize_label(label, encoding.fold_case, encoding.exact_numbers)


class LabelIndex:
    """Maps labels that were saved from another table to the codes of one attribute."""

    def __init__(self, attribute: Attribute) -> None:
        self._encoding = attribute.encoding
        self._codes = defaultdict[Label, list[int]](list)
        for code, label in enumerate(attribute.labels):
            self._codes[compute_label_key(label, self._encoding)].append(code)

    def find_codes(self, *labels: Label) -> frozenset[int]:
        """Return the codes that match any of `labels`: values, intervals of bins, or None for a missing cell."""
        codes = set[int]()
        for label in labels:
            if self._encoding.cuts is not None and label and label.startswith("("):
                codes.update(self._encoding.parse_interval(label))
            else:
                codes.update(self._codes[compute_label_key(label, self._encoding)])
        return frozenset(codes)


def parse_labels(column: RawColumn, encoding: Encoding) -> NominalColumn:
    """Parse `column` as nominal under `encoding`. The most frequent spelling of a label represents it."""
    column = column.deduplicated
    assert column.codes is not None
    spellings = _list_spellings(column, encoding)
    keys = [compute_label_key(spelling, encoding) for spelling in spellings]
    code_by_key = {key: code for code, key in enumerate(dict.fromkeys(keys))}
    if len(code_by_key) == len(keys):
        return NominalColumn(encoding, column.codes, tuple(spellings), code_counts=column.code_counts)
    label_by_key: dict[Label, Label] = {}
    for index in np.argsort(-column.count_entries(), kind="stable"):
        label_by_key.setdefault(keys[index], spellings[index])
    variants = [
        spelling
        for spelling, key in zip(spellings, keys, strict=True)
        if spelling and spelling != label_by_key[key] and not PLAIN_NUMBER_PATTERN.fullmatch(spelling)
    ]
    codes = column.expand_to_rows(np.array([code_by_key[key] for key in keys], get_code_dtype(len(code_by_key))))
    note = ColumnNote(_MERGED_LABELS_NOTE, f"{quote_value(variants[0])} in {column.name}") if variants else None
    return NominalColumn(encoding, codes, tuple(label_by_key[key] for key in code_by_key), column.code_counts, note)


def _list_spellings(column: RawColumn, encoding: Encoding) -> list[Label]:
    """Return the text of each entry of `column`, or None where `encoding` reads it as missing."""
    missing_tokens = get_missing_tokens(encoding)
    if encoding.verbatim and column.declared_type == "label":
        return [None if text in missing_tokens else text for text in column.get_texts()]
    missing_tokens |= ALWAYS_MISSING_TOKENS
    return [None if (text := (cell or "").strip()) in missing_tokens else text for cell in column.get_texts()]
