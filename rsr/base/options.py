"""The defaults and normalization of the shared options, which `keywords.py` declares."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from rsr.base.errors import UsageError
lazy from rsr.base.keyword_validation import validate_option_values  # It imports the constants below.

ColumnSelector = str | int  # A name or a 1-based position.
ColumnSelectors = ColumnSelector | Sequence[ColumnSelector]
LineNumbers = int | str | Sequence[int | str]  # Line numbers: 2, [2, -1] or "2-4,-1"
NaOption = str | float | Sequence[str | float] | Mapping[Any, Any]  # -99, ["-", "glucose=0"] or {"glucose": 0}
CutsOption = str | Sequence[str] | Mapping[Any, Any]  # "age=18,65", a list of such strings, or {"age": [18, 65]}

FORMATS = ("csv", "tsv", "arff", "jsonl", "parquet", "xlsx")
BINNINGS = ("width", "frequency", "mdl", "discernibility")
MISSING_POLICIES = ("value", "drop", "mode", "any")
DATE_ORDERS = ("day-first", "month-first")
DECIMAL_MARKS = ("point", "comma")
RULE_ALGORITHMS = ("compact", "reduct", "lem2", "uncertain")
BACKENDS = ("local", "dask")
MAX_BIN_COUNT = 10_000


def format_flag(name: str) -> str:
    """Return the command-line flag of the option `name`.

    >>> format_flag("time_limit"), format_flag("k")
    ('--time-limit', '-k')
    """
    prefix = "-" if len(name) == 1 else "--"
    return prefix + name.replace("_", "-")


def _convert_to_strings(values: object) -> tuple[str, ...]:
    """Return `values`, which is None, one value or an iterable, as a tuple of strings."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(map(str, values))
    return () if values is None else (str(values),)


def _parse_line_numbers(lines: LineNumbers | None) -> tuple[int, ...]:
    """Return the distinct line numbers in `lines`, with ranges expanded.

    >>> _parse_line_numbers("2-4, -1"), _parse_line_numbers([3, 3]), _parse_line_numbers("none")
    ((2, 3, 4, -1), (3,), ())
    """
    text = ",".join(_convert_to_strings(lines))
    line_numbers: list[int] = []
    for item in text.replace(" ", "").split(","):
        bounds = re.fullmatch(r"([1-9]\d{0,5})-([1-9]\d{0,5})", item)
        if bounds and int(bounds[1]) <= int(bounds[2]):
            line_numbers += range(int(bounds[1]), int(bounds[2]) + 1)
        elif re.fullmatch(r"-?[1-9]\d{0,17}", item):
            line_numbers.append(int(item))
        elif item not in ("", "none"):
            raise UsageError(f"--skip-rows counts lines from 1, or from -1 at the end, as in 2-4,-1; got {item!r}.")
    return tuple(dict.fromkeys(line_numbers))


@dataclass(frozen=True)
class FileOptions:
    """How a file is split into cells. An option that is None is detected from the file."""

    format: str | None = None
    header: bool | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: ColumnSelector | None = None
    skip_rows: LineNumbers | None = None
    sql_table: str | None = None
    sql_query: str | None = None
    skipped_checksums: Sequence[int] = ()  # Set by readers, not by users: the checksums of the skipped lines.
    has_footer: bool = False  # Set by readers that dropped totals, comments or a second table below the rows.
    has_escapes: bool = False  # Set by readers that decoded backslash escapes.

    @property
    def skipped_rows(self) -> tuple[int, ...]:
        """`skip_rows` as a tuple of line numbers."""
        return _parse_line_numbers(self.skip_rows)

    def __post_init__(self) -> None:
        if self.skip_rows is not None:
            object.__setattr__(self, "skip_rows", self.skipped_rows)
        object.__setattr__(self, "skipped_checksums", tuple(self.skipped_checksums))
        validate_option_values(vars(self))  # Saved results supply options too.
        if self.sql_table is not None and self.sql_query is not None:
            raise UsageError("Specify --sql-table or --sql-query, not both.")
        if self.delimiter in ("\\t", "tab"):
            object.__setattr__(self, "delimiter", "\t")
        delimiter = self.delimiter
        if delimiter is not None and (len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0'):
            raise UsageError(f"--delimiter must be one ASCII character, such as ';' or 'tab'; got {delimiter!r}.")
        if self.encoding:
            try:
                b"text".decode(self.encoding, "ignore")
            except LookupError, ValueError:
                raise UsageError(f"--encoding {self.encoding!r} is not a text encoding; try cp1252.") from None


@dataclass(frozen=True)
class ReadOptions(FileOptions):
    """How cells are converted to a decision table."""

    decision: ColumnSelectors | None = None
    no_decision: bool = False
    only: ColumnSelectors = ()
    ignore: ColumnSelectors = ()
    keep_ids: bool | None = None  # None: depends on `no_decision`.
    bins: str | int | None = None  # None: see `bin_setting`.
    binning: str | None = None  # None: equal width, or quantiles for skewed columns.
    cuts: CutsOption = ()
    nominal: ColumnSelectors = ()
    missing: str = "value"
    na: NaOption = ()
    dates: str | None = None
    decimal: str | None = None
    case_sensitive: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.decimal in (".", ","):
            object.__setattr__(self, "decimal", "point" if self.decimal == "." else "comma")
        object.__setattr__(self, "na", self.missing_tokens)
        object.__setattr__(self, "cuts", self.cut_settings)
        if self.bins not in (None, "auto", "none"):
            if not (str(self.bins).isdecimal() and 2 <= float(str(self.bins)) <= MAX_BIN_COUNT):
                raise UsageError(f"--bins must be auto, none or from 2 to {MAX_BIN_COUNT}; got {self.bins!r}.")
            object.__setattr__(self, "bins", int(str(self.bins)))
        if self.no_decision and self.decision is not None:
            raise UsageError(f"Specify --decision or --no-decision, not both; got --decision {self.decision!r}.")
        if self.no_decision and self.binning == "mdl":
            raise UsageError("--binning mdl requires a decision.\nRemove --no-decision, or choose another --binning.")

    @property
    def missing_tokens(self) -> tuple[str, ...]:
        """`na` in command-line syntax: TEXT, or COL=TEXT."""
        if isinstance(self.na, Mapping):
            return tuple(
                f"{column}={token}" for column, tokens in self.na.items() for token in _convert_to_strings(tokens)
            )
        return _convert_to_strings(self.na)

    @property
    def cut_settings(self) -> tuple[str, ...]:
        """`cuts` in command-line syntax: COL=A,B."""
        if isinstance(self.cuts, Mapping):
            return tuple(f"{column}={','.join(_convert_to_strings(cuts))}" for column, cuts in self.cuts.items())
        settings = _convert_to_strings(self.cuts)
        for setting in settings:
            if "=" not in setting:
                raise UsageError(f"--cuts takes a column and its cuts, as in age=18,65; got {setting!r}.")
        return settings

    @property
    def day_first(self) -> bool | None:
        return None if self.dates is None else self.dates == "day-first"

    @property
    def decimal_comma(self) -> bool | None:
        return None if self.decimal is None else self.decimal == "comma"

    @property
    def is_key_search(self) -> bool:
        """Whether a reduct is a key of unbinned values: there is no decision, and binning was not requested."""
        return self.no_decision and self.bins is None and self.binning is None

    @property
    def keeps_identifiers(self) -> bool:
        """Whether identifier columns are candidate attributes."""
        return self.no_decision if self.keep_ids is None else self.keep_ids

    @property
    def bin_setting(self) -> str | int:
        """`bins` with its default applied: auto, none, or a bin count."""
        return self.bins or ("none" if self.is_key_search else "auto")

    @property
    def uses_adaptive_bins(self) -> bool:
        """Whether a column that is too skewed for equal-width bins is cut near its quantiles instead."""
        return self.binning is None and self.bin_setting == "auto"

    def drop_decision(self) -> ReadOptions:
        """Return the options for a table without the decision, whose other columns are parsed the same way."""
        binning = None if self.binning == "mdl" else self.binning
        return replace(
            self,
            decision=None,
            no_decision=True,
            keep_ids=self.keeps_identifiers,
            bins=self.bin_setting,
            binning=binning,
        )


@dataclass(frozen=True)
class MethodParameters:
    """The parameters of all methods. None means unspecified; `METHODS` lists the parameters of each method."""

    require: ColumnSelectors | None = None
    cost: str | os.PathLike[str] | Mapping[str, float] | None = None
    epsilon: float | None = None
    time_limit: float | None = None
    seed: int | None = None
    as_published: bool | None = None
    gamma: float | None = None
    weight: ColumnSelector | None = None
    group: ColumnSelector | None = None
    certainty: ColumnSelector | None = None
    alpha_p: float | None = None
    alpha_n: float | None = None
    population: int | None = None
    generations: int | None = None
    patience: int | None = None
    crossover: float | None = None
    mutation: float | None = None
    threshold: float | None = None
    folds: int | None = None
    probes: int | None = None
    significance: float | None = None
    max_attributes: int | None = None
    radius: float | None = None
    scale: bool | None = None
    lambda_nominal: float | None = None
    lambda_numeric: float | None = None

    def __post_init__(self) -> None:
        validate_option_values(vars(self))
        if self.as_published is False:
            object.__setattr__(self, "as_published", None)
        if isinstance(self.require, tuple | list) and not self.require:
            object.__setattr__(self, "require", None)

    def get_specified(self) -> dict[str, Any]:
        """Return the parameters that are not None, by name."""
        return {name: value for name, value in vars(self).items() if value is not None}


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], MethodParameters]:
    """Return the entries of `options` that are fields of `ReadOptions`, and the method parameters among them."""
    read_names = {field.name for field in fields(ReadOptions)}
    parameter_names = {field.name for field in fields(MethodParameters)}
    if unknown_names := options.keys() - read_names - parameter_names:
        raise TypeError(f"unknown option {min(unknown_names)!r}")
    if options.get("bins") == "none" and (binning := options.get("binning")):
        raise UsageError(f"--binning {binning} has no effect with --bins none.\nRemove one of the two options.")
    parameters = MethodParameters(**{name: value for name, value in options.items() if name in parameter_names})
    return {name: value for name, value in options.items() if name in read_names}, parameters
