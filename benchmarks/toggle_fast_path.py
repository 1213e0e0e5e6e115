"""Usage: python -m benchmarks.toggle_fast_path NAME enabled|disabled TIMEOUT_SECONDS RSR_ARGUMENT..."""

import signal
import sys
from contextlib import AbstractContextManager, nullcontext
from unittest.mock import patch

from rsr.cli import main
lazy from rsr.io.formats import block_parser
lazy from rsr.roughsets import criteria
lazy from rsr.roughsets.engine import blocks, cover, fuzzy
lazy from rsr.roughsets.search import edge_lists, lattice


def disable_fast_path(name: str) -> AbstractContextManager[object]:
    """Return a patch of the entry condition of the fast path `name`, under which the general path always runs."""
    match name:
        case "edge_lists":
            return patch.object(edge_lists, "MAX_VERTEX_COUNT", 0)
        case "lattice":
            return patch.object(lattice, "MAX_CANDIDATE_COUNT", 0)
        case "cube":
            return patch.object(criteria, "fits_cube", lambda *_: False)
        case "sparse":
            return patch.object(blocks, "should_try_sparse_scoring", lambda *_: False)
        case "cover":
            return patch.object(cover.ToleranceCover, "create_single_block", lambda *_: None)
        case "close_pairs":
            return patch.object(fuzzy, "_MAX_PAIRS", -1)
        case "narrow_columns":
            return patch.object(block_parser, "count_narrow_columns", lambda *_: 0)
        case _:
            raise ValueError(f"unknown fast path {name!r}; choose one from benchmarks.fast_paths.CASES")


if __name__ == "__main__":
    fast_path, state, timeout, *arguments = sys.argv[1:]
    signal.signal(signal.SIGALRM, signal.default_int_handler)  # Exit as on Ctrl-C.
    signal.alarm(int(timeout))
    sys.argv[1:] = [*arguments, "--json"]
    with disable_fast_path(fast_path) if state == "disabled" else nullcontext():
        main()
