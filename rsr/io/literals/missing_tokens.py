"""The tokens that mean a missing cell."""

from collections.abc import Collection, Iterable

from rsr.base.table import Encoding, Label

ALWAYS_MISSING_TOKENS = frozenset({"", "?"})
# Missing in a numeric column. In a nominal column they may be Namibia or "no medication".
_NUMERIC_MISSING_TOKENS = frozenset(
    {"na", "n/a", "nan", "-nan", "null", "\\n", "none", "<null>", "<na>", "nat"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}  # spreadsheet errors
)
# Written by R, pandas, databases and spreadsheets. Unlike "None" or "N/A", these are not survey answers.
_PROGRAM_MISSING_TOKENS = frozenset({"NA", "NaN", "nan", "<NA>", "NaT", "NULL", "#N/A"})


def is_missing_token(text: str) -> bool:
    """Whether `text` is missing in a numeric column."""
    return text.lower() in _NUMERIC_MISSING_TOKENS


def find_missing_tokens(texts: Iterable[str | None]) -> tuple[str, ...]:
    """Return the distinct `texts`, such as NA, that are missing in a numeric column, sorted."""
    short_texts = {text.strip() for text in texts if text and len(text) < 16}
    return tuple(sorted(filter(is_missing_token, short_texts)))


def are_program_tokens_missing(labels: Collection[str]) -> bool:
    """Whether the tokens that programs write for a missing cell are missing in a column of the distinct `labels`.

    >>> are_program_tokens_missing({"yes", "no", "NA"}), are_program_tokens_missing({"EU", "AS", "NA"})
    (True, False)
    """
    if "" in labels and not _PROGRAM_MISSING_TOKENS.isdisjoint(labels):  # The writer leaves missing cells empty.
        return False
    return not has_two_letter_codes(labels) and set(labels) != {"NA"}


def has_two_letter_codes(labels: Iterable[Label]) -> bool:
    """Whether `NA` would be one code among other `labels`, as Namibia is among countries."""
    return sum(len(label) == 2 and label.isupper() and label != "NA" for label in labels if label) >= 2


def get_missing_tokens(encoding: Encoding) -> frozenset[str]:
    """Return the texts that `encoding` reads as missing, besides `ALWAYS_MISSING_TOKENS`."""
    return frozenset(encoding.missing_words).union(_PROGRAM_MISSING_TOKENS if encoding.program_gaps else ())


def is_possible_label(token: str) -> bool:
    """Whether the missing-value `token` is also a word or an abbreviation, unlike `NaN` or `#DIV/0!`."""
    return token.lower() in ("na", "n/a", "none") or token in ("null", "Null", "Nan", "Nat", "NAT")
