"""Writes a benchmark table. Usage: python -m benchmarks.tables NAME|PATH OUTPUT.csv [VARIANT]

A NAME in `SHAPES` is generated from a fixed seed. A PATH is converted to the clean CSV that the peers require.
VARIANT is `keys` (no decision, no duplicate rows), `batch` (1,000 new rows), `column` (only the first column) or
`narrower` (all other columns).
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv

import rsr
from benchmarks.shapes import SHAPES, TableShape
from rsr.roughsets.engine.partition import compute_partition


def _compute_decisions(shape: TableShape, codes: np.ndarray) -> np.ndarray:
    """Return the noise-free class of each row of `codes`: the quantile of a sum of effects of the relevant columns.

    The seeds are fixed, so that a table and its batch have the same decision function.
    """
    relevant_indices = np.random.default_rng(0).choice(shape.column_count, shape.relevant_count, replace=False)
    effects = np.random.default_rng(1).random((shape.relevant_count, shape.value_count))
    scores = sum(effect[codes[index]] for effect, index in zip(effects, relevant_indices, strict=True))
    uniform_samples = np.random.default_rng(2).random((100_000, shape.relevant_count))
    reference_codes = (uniform_samples * shape.value_count).astype(int)
    reference_scores = effects[np.arange(shape.relevant_count), reference_codes].sum(axis=1)
    class_thresholds = np.quantile(reference_scores, np.arange(1, shape.class_count) / shape.class_count)
    return np.searchsorted(class_thresholds, scores)


def _convert_codes(shape: TableShape, codes: np.ndarray, rng: np.random.Generator) -> pa.Array:
    """Return the `codes` of one column as cells in `shape.cell_format`."""
    if shape.cell_format == "decimals":
        return pa.array(np.round((codes + rng.random(len(codes))) * 7.3, 4))
    if shape.cell_format == "phrases":
        phrases = [f"a rather long answer that people gave - number {code}" for code in range(shape.value_count)]
        return pa.array(phrases).take(codes)
    is_missing = rng.random(len(codes)) < shape.missing_fraction if shape.missing_fraction else None
    return pa.array(codes, mask=is_missing)


def generate_table(shape: TableShape, seed: int = 0) -> pa.Table:
    """Return a table of `shape` with the columns a1, a2, ... and `class`. `seed` determines the rows."""
    rng = np.random.default_rng(seed)
    distinct_row_count = shape.distinct_row_count or shape.row_count
    codes = rng.integers(0, shape.value_count, (shape.column_count, distinct_row_count), np.int16)
    if shape.zero_fraction:
        codes *= rng.random(codes.shape, np.float32) > shape.zero_fraction
    if shape.distinct_row_count:
        codes = codes[:, rng.integers(0, distinct_row_count, shape.row_count)]
    decisions = _compute_decisions(shape, codes)
    is_noisy = rng.random(shape.row_count) < shape.noise
    decisions[is_noisy] = rng.integers(0, shape.class_count, is_noisy.sum())
    columns = {f"a{number}": _convert_codes(shape, column, rng) for number, column in enumerate(codes, 1)}
    class_labels = pa.array([f"k{index}" for index in range(shape.class_count)])
    return pa.table({**columns, "class": class_labels.take(decisions)})


def build_key_table(source: str | pa.Table) -> pa.Table:
    """Return the distinct rows of `source` as integer codes, without the decision."""
    table = rsr.read_table(source, bins="none").unbinned
    row_indices = compute_partition(table.codes, table.value_counts).first_rows
    return pa.table({f"a{number}": column[row_indices] for number, column in enumerate(table.codes, 1)})


def build_clean_table(path: str) -> pa.Table:
    """Return the table at `path` as trimmed strings, with "?" for missing cells and the names a1, a2, ..., class."""
    dataset = rsr.read_table(path, bins="none")
    columns = {}
    for index, column in enumerate(dataset.select_raw_columns(dataset.names).columns):
        name = f"a{index + 1}" if index < len(dataset.names) else "class"
        columns[name] = pa.compute.utf8_trim_whitespace(column.expand_cells(column.strings)).fill_null("?")
    return pa.table(columns)


def write_unquoted_csv(table: pa.Table, path: Path) -> None:
    """Write `table` to `path` atomically, without quotes."""
    temporary_path = path.with_suffix(".part")
    with temporary_path.open("wb") as stream:
        stream.write(",".join(table.column_names).encode() + b"\n")
        pyarrow.csv.write_csv(table, stream, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none"))
    temporary_path.replace(path)


def build_variant(source: str, variant: str = "") -> pa.Table:
    """Return `variant` of `source`, which is a name in `SHAPES` or a path."""
    if variant == "batch":
        return generate_table(SHAPES[source]._replace(row_count=1000), seed=1)
    if source not in SHAPES:
        return build_key_table(source) if variant == "keys" else build_clean_table(source)
    table = generate_table(SHAPES[source])
    match variant:
        case "keys":
            return build_key_table(table)
        case "column":
            return table.select(["a1"])
        case "narrower":
            return table.drop_columns("a1")
    return table


if __name__ == "__main__":
    source, output_path, *variant = sys.argv[1:]
    try:
        write_unquoted_csv(build_variant(source, *variant), Path(output_path))
    except (rsr.RsrError, pa.ArrowInvalid) as error:
        sys.exit(f"skipped {source}: {str(error).splitlines()[0]}")
