"""Input size limits. An oversized input fails early, before the operating system kills the process."""

import os
import sys
from contextlib import suppress
from pathlib import Path
lazy import resource

from rsr.base.errors import InputError

MAX_COLUMN_COUNT = 1_000_000
MAX_LINE_BYTES = 1 << 28
_MIN_BYTES_PER_CELL = 2
_MIN_BYTES_PER_ROW = 60
_MAX_SPARSE_CELLS = 1_000_000_000  # A large input raises it, by `_MAX_CELLS_PER_STORED_BYTE`.
_MAX_CELLS_PER_STORED_BYTE = 20
_CGROUP_LIMIT_PATH = Path("/sys/fs/cgroup/memory.max")
_FALLBACK_MEMORY_BYTES = 1 << 36


def get_memory_limit() -> int:
    """Return the smallest of the physical memory, the container's limit and `ulimit -v`, in bytes."""
    if sys.platform == "win32":
        return _FALLBACK_MEMORY_BYTES
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
    if address_space != resource.RLIM_INFINITY:
        limits.append(address_space)
    with suppress(OSError, ValueError):  # There is no container, or its limit is "max".
        limits.append(int(_CGROUP_LIMIT_PATH.read_text()))
    return min(limits)


def estimate_table_bytes(row_count: float, column_count: int) -> float:
    """Return a lower bound on the memory needed to reduce a table of `row_count` x `column_count` cells."""
    return row_count * (_MIN_BYTES_PER_CELL * column_count + _MIN_BYTES_PER_ROW)


def validate_memory(byte_count: float, source_name: str, fix: str = "Use --backend dask, or fewer rows.") -> None:
    """Raise InputError with `fix` if `byte_count` exceeds the memory limit."""
    if byte_count > (limit := get_memory_limit()):
        cause = f"the table needs about {byte_count / 1e9:,.1f} GB of memory or more"
        raise InputError(f"{cause}, and the limit is {limit / 1e9:,.1f} GB", fix, source_name)


def compute_max_sparse_rows(column_count: int, stored_bytes: int) -> float:
    """Return the row limit for a sparse input of `stored_bytes`. It is stored densely, so it could exhaust memory."""
    max_cells = max(_MAX_SPARSE_CELLS, _MAX_CELLS_PER_STORED_BYTE * stored_bytes)
    return min(max_cells / max(column_count, 1), get_memory_limit() / estimate_table_bytes(1, column_count))


def create_sparse_limit_error(column_count: int, stored_bytes: int, source_name: str) -> InputError:
    max_rows = int(compute_max_sparse_rows(column_count, stored_bytes))
    cause = f"with {column_count:,} columns, the limit for this sparse table is {max_rows:,} rows"
    return InputError(f"{cause}, as zeros are stored too", "Use fewer rows, or drop the sparsest columns.", source_name)


def validate_column_count(column_count: int, source_name: str | None = None) -> None:
    """Raise InputError if `column_count` exceeds `MAX_COLUMN_COUNT`."""
    if column_count > MAX_COLUMN_COUNT:
        raise InputError(
            f"there are more than {MAX_COLUMN_COUNT:,} columns", "Split the table by columns.", source_name
        )
