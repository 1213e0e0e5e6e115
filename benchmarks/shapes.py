"""Parameters of the generated tables."""

from pathlib import Path
from typing import NamedTuple


class TableShape(NamedTuple):
    """The input of `benchmarks.tables.generate_table`."""

    row_count: int
    column_count: int
    value_count: int = 4  # Distinct values per column.
    class_count: int = 3
    relevant_count: int = 6  # Columns that the decision depends on.
    noise: float = 0  # Fraction of rows with a random decision.
    zero_fraction: float = 0  # Fraction of cells forced to 0.
    distinct_row_count: int = 0  # If nonzero, rows are sampled with replacement from this many.
    cell_format: str = "digits"  # "digits", "decimals" or "phrases".
    missing_fraction: float = 0


SHAPES = {
    "small": TableShape(100, 16, relevant_count=3),
    "medium": TableShape(100_000, 50),
    "long": TableShape(1_000_000, 40),
    "wide": TableShape(2_000, 5_000, relevant_count=4),
    "noisy": TableShape(1_000_000, 40, noise=0.05),
    "noisy-medium": TableShape(100_000, 50, noise=0.05),
    "noisy-wide": TableShape(2_000, 5_000, relevant_count=4, noise=0.05),
    "many-valued": TableShape(200_000, 30, value_count=1_000, relevant_count=3),
    "many-classes": TableShape(200_000, 30, value_count=6, class_count=500),
    "inconsistent": TableShape(1_000_000, 12, value_count=3, noise=0.1),
    "duplicates": TableShape(1_000_000, 40, distinct_row_count=5_000),
    "sparse": TableShape(50_000, 300, value_count=2, zero_fraction=0.9, relevant_count=12, noise=0.01),
    "long-strings": TableShape(200_000, 20, cell_format="phrases"),
    "continuous": TableShape(1_000_000, 20, value_count=10, relevant_count=3, cell_format="decimals"),
    "numeric-20k": TableShape(20_000, 10, value_count=3, relevant_count=3, noise=0.02, cell_format="decimals"),
    "numeric-3k": TableShape(3_000, 20, value_count=3, relevant_count=3, noise=0.02, cell_format="decimals"),
    "numeric-50k": TableShape(50_000, 20, value_count=3, relevant_count=3, noise=0.1, cell_format="decimals"),
    "very-sparse": TableShape(10_000, 3_000, value_count=2, zero_fraction=0.99, relevant_count=300, noise=0.01),
    "long-tenth": TableShape(100_000, 40),
    "noisy-tenth": TableShape(100_000, 40, noise=0.05),
    "noisy-fifth": TableShape(200_000, 40, noise=0.05),
    "noisy-numbers": TableShape(200_000, 20, value_count=3, relevant_count=3, noise=0.1, cell_format="decimals"),
    "noisy-gaps": TableShape(200_000, 40, noise=0.05, missing_fraction=0.05),
    "very-many-classes": TableShape(100_000, 10, value_count=10, class_count=50_000, noise=1),
    "very-wide": TableShape(100, 100_000, relevant_count=3),
    "wide-tenth": TableShape(2_000, 500, relevant_count=4),
    "keys-short": TableShape(400, 24, value_count=3),
    "keys-wide": TableShape(150, 34),
    "keys-medium": TableShape(20_000, 20, value_count=5),
    "keys-long": TableShape(50_000, 17),
    "everyday": TableShape(5_000, 20, value_count=5, class_count=2, noise=0.1, cell_format="decimals"),
    "short": TableShape(2_000, 30, noise=0.05),
    "huge": TableShape(10_000_000, 40),
    "vast": TableShape(30_000_000, 40),
}
LARGE_TABLE_NAMES = list(SHAPES)[1:13]


def format_table_label(source: str | Path) -> str:
    """Return the name and dimensions of the generated table `source`, or a file's name without its suffixes."""
    if shape := SHAPES.get(str(source)):
        return f"{source}, {shape.row_count:,} x {shape.column_count:,}"
    return Path(source).name.partition(".")[0]
