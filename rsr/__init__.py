"""Rough-set attribute reduction: find the smallest set of columns that preserves a table's decision."""

from rsr.base.errors import InputError, RsrError, TimeLimitError, UsageError

# Lazy imports keep NumPy and Arrow out of `rsr --help`.
lazy from rsr.commands.apply.api import apply
lazy from rsr.commands.check.api import check
lazy from rsr.commands.compare.api import compare
lazy from rsr.commands.core.api import core
lazy from rsr.commands.describe.api import describe
lazy from rsr.commands.predict.api import predict
lazy from rsr.commands.read_table.api import read_table
lazy from rsr.commands.reduce.api import reduce
lazy from rsr.commands.reducts.api import iter_reducts, reducts
lazy from rsr.commands.rules.api import rules
lazy from rsr.commands.select.api import select
lazy from rsr.commands.track.api import Tracker

__all__ = [
    "InputError",
    "RsrError",
    "TimeLimitError",
    "Tracker",
    "UsageError",
    "apply",
    "check",
    "compare",
    "core",
    "describe",
    "iter_reducts",
    "predict",
    "read_table",
    "reduce",
    "reducts",
    "rules",
    "select",
]
