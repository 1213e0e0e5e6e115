"""Times each fast path and the general path on a table that it targets."""

import math

from benchmarks.measure import ensure_table, format_ratio, measure_script, print_header, print_row
from benchmarks.shapes import format_table_label

COUNT_KEYS = "reducts --no-decision --count"
# The fast path, a command with its options, and the arguments that generate its table.
CASES = (
    ("edge_lists", COUNT_KEYS, ("keys-wide", "keys")),
    ("lattice", COUNT_KEYS, ("keys-medium", "keys")),
    ("cube", "reduce", ("inconsistent",)),
    ("sparse", "reduce -m entropy", ("very-sparse",)),
    ("cover", "reduce --missing any -m positive-region", ("noisy-gaps",)),
    ("close_pairs", "reduce -m fuzzy", ("numeric-50k",)),
    ("narrow_columns", "reduce -m entropy", ("long",)),
    ("narrow_columns", "reduce -m entropy", ("wide",)),
)
TIMEOUT_RATIO = 5  # The general path is stopped after this multiple of the fast path's time.
FAST_PATH_TIMEOUT_SECONDS = 600


def run_suite() -> None:
    """Print the whole-process time of each of `CASES` with its fast path enabled and disabled."""
    print_header("Fast paths", "module", "command", "table", "enabled", "disabled", "ratio")
    for name, command, table_arguments in CASES:
        arguments = (*command.split(), ensure_table(*table_arguments))
        enabled = measure_script("toggle_fast_path", name, "enabled", FAST_PATH_TIMEOUT_SECONDS, *arguments)
        timeout = math.ceil(TIMEOUT_RATIO * enabled.seconds)
        disabled = measure_script("toggle_fast_path", name, "disabled", timeout, *arguments)
        table_label = format_table_label(table_arguments[0])
        timed_out = disabled.seconds >= timeout
        comparison = ("stopped", f"over {TIMEOUT_RATIO}x") if timed_out else (disabled, format_ratio(disabled, enabled))
        print_row(f"`{name}`", f"`{command}`", table_label, enabled, *comparison)
