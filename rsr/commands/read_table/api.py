"""The `rsr.read_table` function."""

from typing import Any, Unpack

from rsr.base.documentation import expand_options
from rsr.base.keywords import ReadingKeywords
from rsr.base.options import ColumnSelectors
from rsr.pipeline.loading import load_dataset, parse_options
from rsr.preprocessing.dataset import Dataset


@expand_options()
def read_table(table: Any, decision: ColumnSelectors | None = None, **options: Unpack[ReadingKeywords]) -> Dataset:
    """Read and parse a table once, for reuse in several calls.

    Returns:
        A dataset that every other function accepts as `table`.
    """
    read_options, _ = parse_options(table, decision, options)
    return load_dataset(table, read_options)
