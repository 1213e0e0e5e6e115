"""Parses the per-column options `--na COL=TEXT` and `--cuts COL=A,B`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from rsr.base.errors import InputError, UsageError
from rsr.base.formatting import quote_value
from rsr.base.options import ReadOptions
from rsr.base.table import ColumnKind
from rsr.io.column_names import ColumnResolver
from rsr.io.literals.dates import is_ambiguous_date, parse_date
from rsr.io.literals.numbers import DIGIT_CODE_PATTERN, PLAIN_NUMBER_PATTERN
from rsr.io.literals.times import parse_time
from rsr.io.raw_table import RawTable
from rsr.preprocessing.binning import Cuts


def resolve_missing_tokens(
    options: ReadOptions, names: Sequence[str]
) -> tuple[tuple[str, ...], dict[str, tuple[str, ...]]]:
    """Return the `--na` tokens of `options` that apply to all columns, and those for single columns of `names`."""
    global_tokens = []
    column_tokens: dict[str, tuple[str, ...]] = {}
    for setting in options.missing_tokens:
        index, token = _split_na_setting(setting, names)
        if index is None:
            global_tokens.append(token)
        else:
            column_tokens[names[index]] = (*column_tokens.get(names[index], ()), token.strip())
    return tuple(global_tokens), column_tokens


def resolve_na_positions(options: ReadOptions, names: Sequence[str]) -> ReadOptions:
    """Return `options` with `names` in place of positions in `--na`, so that they also apply to a column subset."""
    global_tokens, column_tokens = resolve_missing_tokens(options, names)
    if not column_tokens:
        return options
    column_settings = (f"{name}={token}" for name, tokens in column_tokens.items() for token in tokens)
    return replace(options, na=(*global_tokens, *column_settings))


def _split_na_setting(setting: str, names: Sequence[str]) -> tuple[int | None, str]:
    """Return the column index (None for all columns) and the token of `setting`. Both parts may contain `=`."""
    for offset in reversed([offset for offset, character in enumerate(setting) if character == "=" and offset]):
        try:
            return ColumnResolver(names).resolve_column(setting[:offset]), setting[offset + 1 :]
        except InputError:
            continue
    return None, setting


def validate_na_columns(options: ReadOptions, raw: RawTable) -> None:
    """Raise InputError for `--na a=b` if `raw` has neither a column `a` nor a cell `a=b`."""
    global_tokens, _ = resolve_missing_tokens(options, raw.names)
    for token in global_tokens:
        name, equals_sign, _ = token.partition("=")
        if name and equals_sign and not any(token in column.deduplicated.get_texts() for column in raw.columns):
            raise ColumnResolver(raw.names, raw.source).create_unknown_column_error(name)


def resolve_user_cuts(options: ReadOptions, resolver: ColumnResolver) -> dict[int, list[str]]:
    """Return the unparsed `--cuts` of `options`, by column index."""
    cut_texts = {}
    for setting in options.cut_settings:
        column, _, cuts = setting.rpartition("=")
        cut_texts[resolver.resolve_column(column)] = [cut.strip() for cut in cuts.split(",")]
    return cut_texts


def parse_cuts(texts: Sequence[str], name: str, kind: ColumnKind, unit: str) -> Cuts:
    """Return `texts` as the cuts of column `name`. Raise UsageError unless they are ascending values of its `kind`."""
    cuts = []
    for text in texts:
        cut = _parse_cut(text, kind, unit)
        if cut is None or not math.isfinite(cut):
            examples = {"date": "dates such as 2024-03-01", "time": "times such as 8:30:00"}
            expected = examples.get(kind, "numbers such as 1500 or 2.5, separated by commas")
            raise UsageError(f"--cuts for {quote_value(name)} must be {expected}, not {quote_value(text)}.")
        cuts.append(cut)
    if any(low >= high for low, high in pairwise(cuts)):
        fix = "Write numbers with a decimal point and no thousands separator."
        raise UsageError(f"--cuts for {quote_value(name)} must ascend, got {quote_value(','.join(texts))}. {fix}")
    return tuple(cuts)


def _parse_cut(text: str, kind: ColumnKind, unit: str) -> float | None:
    if kind == "date":
        return None if is_ambiguous_date(text) else parse_date(text)
    if kind == "time":
        return parse_time(text, unit)
    is_thousands_group = DIGIT_CODE_PATTERN.fullmatch(text) and len(text) == 3  # the 000 of 10,000
    return float(text) if PLAIN_NUMBER_PATTERN.fullmatch(text) and not is_thousands_group else None
