"""The declarations of the options that several commands share. Their defaults are in `options.py`."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Annotated, TypedDict

from rsr.base.declarations import Option
from rsr.base.options import (
    BACKENDS,
    BINNINGS,
    DATE_ORDERS,
    DECIMAL_MARKS,
    FORMATS,
    MISSING_POLICIES,
    ColumnSelector,
    ColumnSelectors,
    CutsOption,
    LineNumbers,
    NaOption,
)

PathArgument = str | os.PathLike[str]

PATH_ARGUMENT = Option(is_argument=True, is_path=True)
COLUMNS_OPTION = Option(metavar="COLS", is_repeatable=True)
METHOD_OPTION = Option(short_flag="-m", metavar="NAME")
OUTPUT_OPTION = Option(short_flag="-o", metavar="OUT", is_path=True)

_FileOption = partial(Option, section="File parsing")
_ColumnOption = partial(Option, section="Columns and values")
_MethodOption = partial(Option, section="Method parameters")
_BackendOption = partial(Option, section="Distributed execution")


class TableArguments(TypedDict, total=False):
    """The input table."""

    table: Annotated[object, PATH_ARGUMENT]
    """A file, directory, glob or URL, "-" for standard input, a DataFrame, a mapping of names to columns, or a result
    of `read_table`."""


class DecisionArguments(TypedDict, total=False):
    """The decision of the input table."""

    decision: Annotated[ColumnSelectors | None, _ColumnOption(short_flag="-d", metavar="COL", is_repeatable=True)]
    """The decision column; several are combined into one. Default: the last column."""


class RelationArguments(TypedDict, total=False):
    """The choice of a relation, for commands that run no search."""

    method: Annotated[str | None, METHOD_OPTION]
    """neighbourhood or fuzzy: compare rows with the relation of that method."""


class BatchArguments(TypedDict, total=False):
    """For commands that apply a saved result to a batch."""

    may_change: Annotated[ColumnSelectors, COLUMNS_OPTION]
    """Allow these columns to contain only values that the training table did not have."""


class FileKeywords(TypedDict, total=False):
    """How a file is split into cells."""

    header: Annotated[bool | None, _FileOption(is_negatable=True)]
    """Whether the first row contains the column names. Default: detected."""
    delimiter: Annotated[str | None, _FileOption(metavar="C")]
    """The field delimiter, such as ';' or 'tab'. Default: detected."""
    encoding: Annotated[str | None, _FileOption(metavar="E")]
    """The encoding of a text file. Default: UTF-8."""
    format: Annotated[str | None, _FileOption(choices=FORMATS)]
    """csv, tsv, arff, jsonl, parquet or xlsx (any workbook). Default: from the file extension."""
    sheet: Annotated[ColumnSelector | None, _FileOption(metavar="S")]
    """The worksheet to read, by name or position."""
    skip_rows: Annotated[LineNumbers | None, _FileOption(metavar="LIST", is_repeatable=True)]
    """Line numbers to skip, such as 2-3,-1. The first line is 1, and the last is -1."""
    sql_table: Annotated[str | None, _FileOption(metavar="NAME")]
    """The table or view to read from a SQLite file, DuckDB file or postgresql:// URL. Default: its only table."""
    sql_query: Annotated[str | None, _FileOption(metavar="SQL")]
    """A SELECT statement whose result is read from the database."""
    dates: Annotated[str | None, _FileOption(choices=DATE_ORDERS)]
    """How to parse 01/02/2024: day-first or month-first."""
    decimal: Annotated[str | None, _FileOption(choices=DECIMAL_MARKS, aliases=(".", ","))]
    """The decimal separator: point or comma. Default: detected."""
    na: Annotated[NaOption, _FileOption(metavar="[COL=]TEXT", is_repeatable=True)]
    """An additional token for a missing value: TEXT, or COL=TEXT for one column."""


class ReadingKeywords(FileKeywords, total=False):
    """How cells are converted to a decision table."""

    no_decision: Annotated[bool, _ColumnOption()]
    """Find keys instead: columns that distinguish the rows. Disables binning and keeps identifier columns."""
    only: Annotated[ColumnSelectors, _ColumnOption(metavar="COLS", is_repeatable=True)]
    """The candidate columns, by name or position."""
    ignore: Annotated[ColumnSelectors, _ColumnOption(metavar="COLS", is_repeatable=True)]
    """Exclude these columns."""
    keep_ids: Annotated[bool | None, _ColumnOption()]
    """Keep identifier columns as candidates."""
    bins: Annotated[str | int | None, _ColumnOption(metavar="auto|none|N")]
    """auto (default): 10 bins for continuous columns. N: N bins for columns with more than N values. none: no bins."""
    binning: Annotated[str | None, _ColumnOption(choices=BINNINGS)]
    """The binning strategy: width, frequency, mdl or discernibility. Default: width, or quantiles if skewed."""
    cuts: Annotated[CutsOption, _ColumnOption(metavar="COL=A,B", is_repeatable=True)]
    """Explicit cuts for a column or the decision, as in age=18,65. A value equal to a cut is in the lower bin."""
    nominal: Annotated[ColumnSelectors, _ColumnOption(metavar="COLS", is_repeatable=True)]
    """Parse these columns as nominal, and never bin them."""
    missing: Annotated[str, _ColumnOption(choices=MISSING_POLICIES)]
    """A missing value is a distinct value (default), drops its row (drop), becomes the mode (mode),
    or matches any value (any)."""
    case_sensitive: Annotated[bool, _ColumnOption()]
    """Treat Yes and yes as different values."""


class WeightKeywords(TypedDict, total=False):
    """For tables with row weights."""

    weight: Annotated[ColumnSelector | None, Option(metavar="COL")]
    """The column of frequency weights: how many times each row counts."""


class GroupKeywords(TypedDict, total=False):
    """For scores on held-out rows."""

    group: Annotated[ColumnSelector | None, Option(metavar="COL")]
    """Rows with the same value in this column, such as a patient ID, are held out together."""


class SeedKeywords(TypedDict, total=False):
    """For randomized algorithms."""

    seed: Annotated[int | None, Option(minimum=0)]
    """The random seed. Default: 0."""


class TimeLimitKeywords(TypedDict, total=False):
    """For work that can be stopped."""

    time_limit: Annotated[float | None, Option(minimum=0, metavar="S")]
    """The maximum search time in seconds."""


class RequireKeywords(TypedDict, total=False):
    """For results that must contain given columns."""

    require: Annotated[ColumnSelectors | None, COLUMNS_OPTION]
    """Always include these columns; the remaining columns are minimal."""


class ConstraintKeywords(TimeLimitKeywords, RequireKeywords, total=False):
    """The constraints on a reduct and on its search."""

    cost: Annotated[PathArgument | Mapping[str, float] | None, Option(metavar="FILE", is_path=True)]
    """A CSV file of column names and costs. Finds the reduct with the minimum total cost."""


class SearchKeywords(ConstraintKeywords, SeedKeywords, total=False):
    """For the search for one reduct."""

    epsilon: Annotated[float | None, Option(minimum=0, maximum=1)]
    """The fraction of the full dependency that may be lost; for noisy data."""


class UncertaintyKeywords(WeightKeywords, total=False):
    """The parameters of the method `uncertain`."""

    certainty: Annotated[ColumnSelector | None, _MethodOption(metavar="COL")]
    """uncertain: the column of certainty factors, from 0 to 1."""
    alpha_p: Annotated[float | None, _MethodOption(minimum=0, maximum=1)]
    """uncertain: the error allowed in a positive block. Default: 0.3."""
    alpha_n: Annotated[float | None, _MethodOption(minimum=0, maximum=1)]
    """uncertain: the error allowed in a negative block. Default: 0.6."""


class RelationKeywords(TypedDict, total=False):
    """The parameters of the neighbourhood relation."""

    radius: Annotated[float | None, _MethodOption(minimum=0)]
    """neighbourhood: the maximum distance between matching numbers. Default: 0.1 of their range."""
    scale: Annotated[bool | None, _MethodOption(is_negatable=True)]
    """neighbourhood: scale each column to 0..1 first (default)."""
    lambda_nominal: Annotated[float | None, _MethodOption(minimum=0, maximum=1)]
    """neighbourhood: the frequency that a nominal value needs to match *. Default: 0."""
    lambda_numeric: Annotated[float | None, _MethodOption(minimum=0, maximum=1)]
    """neighbourhood: the frequency that a number needs to match *. Default: 0."""


class MethodKeywords(UncertaintyKeywords, RelationKeywords, total=False):
    """The parameters of individual methods."""

    as_published: Annotated[bool | None, _MethodOption()]
    """granularity, evidence: run the published algorithm, without the guard and pruning."""
    gamma: Annotated[float | None, _MethodOption(minimum=1e-6, maximum=1e6)]
    """evidence: the steepness of the conversion from entropy to mass. Default: 1."""
    population: Annotated[int | None, _MethodOption(minimum=2)]
    """genetic: the population size. Default: 50."""
    generations: Annotated[int | None, _MethodOption(minimum=0)]
    """genetic: the maximum number of generations. Default: 100."""
    patience: Annotated[int | None, _MethodOption(minimum=1)]
    """genetic: stop after this many generations without improvement. Default: 20."""
    crossover: Annotated[float | None, _MethodOption(minimum=0, maximum=1)]
    """genetic: the crossover probability. Default: 0.8."""
    mutation: Annotated[float | None, _MethodOption(minimum=0, maximum=1)]
    """genetic: the mutation probability per bit. Default: 1 / bits."""
    threshold: Annotated[float | None, _MethodOption(minimum=0, maximum=1)]
    """threshold: the minimum dependency of a single attribute. Default: 0.1."""
    folds: Annotated[int | None, _MethodOption(minimum=2)]
    """threshold: the number of cross-validation folds. Default: 5."""
    probes: Annotated[int | None, _MethodOption(minimum=1)]
    """daar: the number of permutations. Default: 2 / significance, at least 100."""
    significance: Annotated[float | None, _MethodOption(minimum=0, maximum=1)]
    """daar: the fraction of permutations that may score as high. Default: 0.2 / attributes."""
    max_attributes: Annotated[int | None, _MethodOption(minimum=0)]
    """bireduct: the maximum number of attributes."""


class BackendKeywords(TypedDict, total=False):
    """Where the table is stored and processed."""

    backend: Annotated[str | None, _BackendOption(choices=BACKENDS)]
    """local (default) or dask. With dask, the table may be a directory or a glob."""
    scheduler: Annotated[str | None, _BackendOption(metavar="ADDRESS")]
    """The address of a Dask scheduler. Default: start a local cluster."""
    workers: Annotated[int | None, _BackendOption(minimum=1)]
    """The number of workers in the local cluster. Default: one per CPU core."""


SHARED_OPTION_GROUPS = (
    TableArguments,
    DecisionArguments,
    ReadingKeywords,
    GroupKeywords,
    SearchKeywords,
    MethodKeywords,
    BackendKeywords,
)
