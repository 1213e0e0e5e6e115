"""Worst-case jobs relative to `reduce` on a million rows, and the overrun of `--time-limit`."""

import random
from pathlib import Path

from benchmarks.measure import WORK_DIRECTORY, ensure_table, format_ratio, measure_rsr, print_header, print_row
from benchmarks.shapes import format_table_label

# A command with its options, and the name of its table.
WORST_CASE_JOBS = (
    ("reduce -m genetic", "long"),
    ("reduce -m genetic", "noisy"),
    ("reduce -m genetic", "very-wide"),
    ("reduce -m entropy --binning discernibility", "continuous"),
    ("reduce --missing any", "noisy-gaps"),
    ("reduce -m fuzzy", "noisy-numbers"),
    ("rules --algorithm lem2", "noisy-fifth"),
    ("compare --methods entropy --cv 3", "very-many-classes"),
    ("describe --rows", "very-many-classes"),
)
TIME_LIMIT_SECONDS = 2
# A method, and the name of its table.
TIME_LIMITED_JOBS = (
    ("minimum", "noisy"),
    ("genetic", "noisy"),
    ("neighbourhood", "noisy-numbers"),
    ("fuzzy", "continuous"),
)
SPARSE_DIMENSION = 20_000  # Both the row count and the column count.
NONZERO_CELLS_PER_ROW = 20


def run_suite() -> None:
    """Print the times of `WORST_CASE_JOBS`, of a large sparse ARFF file, and of `TIME_LIMITED_JOBS`."""
    baseline = measure_rsr("reduce", ensure_table("long"))
    print_header("Corners", "command", "table", "time, memory", "to a million rows")
    print_row("`reduce`", format_table_label("long"), baseline, "1.0x")
    for command, name in WORST_CASE_JOBS:
        measurement = measure_rsr(*command.split(), ensure_table(name), max_runs=1)
        print_row(f"`{command}`", format_table_label(name), measurement, format_ratio(measurement, baseline))
    measurement = measure_rsr("reduce", _ensure_sparse_arff(), max_runs=1)
    sparse_label = f"sparse ARFF, {SPARSE_DIMENSION:,} x {SPARSE_DIMENSION:,}"
    print_row("`reduce`", sparse_label, measurement, format_ratio(measurement, baseline))

    print_header(f"`reduce --time-limit {TIME_LIMIT_SECONDS}`", "method", "table", "time", "answer")
    for method, name in TIME_LIMITED_JOBS:
        options = ("-m", method, "--time-limit", TIME_LIMIT_SECONDS)
        measurement = measure_rsr("reduce", ensure_table(name), *options, max_runs=1)
        answer = "none" if measurement.output is None else f"{measurement.result_size} columns"
        print_row(f"`{method}`", format_table_label(name), f"{measurement.seconds:.1f} s", answer)


def _ensure_sparse_arff() -> Path:
    """Return the path of a bag-of-words ARFF file, generated on first use. The first nonzero index sets the class."""
    path = WORK_DIRECTORY / "sparse-square.arff"
    if path.exists():
        return path
    rng = random.Random(0)
    lines = ["@relation words"]
    lines += [f"@attribute w{index} {{0,1}}" for index in range(SPARSE_DIMENSION)]
    lines += ["@attribute class {no,yes}", "@data"]
    for _ in range(SPARSE_DIMENSION):
        nonzero_indices = sorted(rng.sample(range(SPARSE_DIMENSION), NONZERO_CELLS_PER_ROW))
        label = "yes" if nonzero_indices[0] < SPARSE_DIMENSION // 30 else "no"
        entries = [f"{index} 1" for index in nonzero_indices]
        entries.append(f"{SPARSE_DIMENSION} {label}")
        lines.append("{" + ",".join(entries) + "}")
    path.write_text("\n".join(lines) + "\n")
    return path
