"""Usage: python -m benchmarks [--tables DIRECTORY] [SUITE ...]"""

import argparse
from pathlib import Path

from benchmarks.suites import SUITES

parser = argparse.ArgumentParser(description="Run benchmark suites and print the results as Markdown.")
parser.add_argument("suites", nargs="*", help=f"default: all of {', '.join(SUITES)}")
parser.add_argument("--tables", type=Path, help="directory of additional tables, each with the decision column last")
arguments = parser.parse_args()
if unknown_suites := set(arguments.suites) - set(SUITES):
    parser.error(f"unknown suite {min(unknown_suites)!r}; choose from {', '.join(SUITES)}")
table_paths = sorted(path for path in arguments.tables.iterdir() if path.is_file()) if arguments.tables else []
for suite_name in arguments.suites or SUITES:
    SUITES[suite_name](table_paths)
