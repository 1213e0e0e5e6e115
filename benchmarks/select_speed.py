"""Compares the time of `rsr select` with one LightGBM fit, each as a whole process on the same CSV file."""

import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from benchmarks.measure import ensure_table, format_ratio, measure_process, measure_rsr, print_header, print_row
from benchmarks.shapes import LARGE_TABLE_NAMES, format_table_label


def run_suite(public_paths: Sequence[Path]) -> None:
    """Print both times on the generated tables and on `public_paths`, and the mean speedup on the large tables."""
    print_header("`select` beside one LightGBM fit", "table", "LightGBM", "`select`", "speed", "selected")
    speedups = []
    for source in ["everyday", *public_paths, *LARGE_TABLE_NAMES]:
        path = ensure_table(source)
        if path is None:
            continue
        peer_run = measure_process(
            sys.executable, "-m", "benchmarks.lightgbm_fit", path, limit_resources=True, max_runs=1
        )
        rsr_run = measure_rsr("select", path, "-d", "class", max_runs=1)
        selected_count = len(rsr_run.output["selected"]) if rsr_run.output else "-"
        print_row(format_table_label(source), peer_run, rsr_run, format_ratio(peer_run, rsr_run), selected_count)
        if source in LARGE_TABLE_NAMES and peer_run.output and rsr_run.output:
            speedups.append(peer_run.seconds / rsr_run.seconds)
    if speedups:
        mean_speedup = geometric_mean(speedups)
        print(f"\n`select` is {mean_speedup:.1f} times as fast in the geometric mean over the large tables.")
