"""Compares one CSV file with the same rows in a directory of files."""

from itertools import islice
from pathlib import Path

from benchmarks.measure import ensure_table, format_ratio, measure_rsr, print_header, print_row
from benchmarks.shapes import SHAPES, format_table_label

FILE_COUNT = 100
TABLE_NAMES = ("long", "many-valued", "continuous")


def write_parts(csv_path: Path, row_count: int) -> Path:
    """Write the `row_count` rows of `csv_path` to `FILE_COUNT` files with its header. Return their directory."""
    directory = csv_path.with_name(f"{csv_path.stem}-parts")
    directory.mkdir(exist_ok=True)
    with csv_path.open("rb") as stream:
        header = stream.readline()
        for index in range(FILE_COUNT):
            part_row_count = row_count * (index + 1) // FILE_COUNT - row_count * index // FILE_COUNT
            with (directory / f"part.{index}.csv").open("wb") as part:
                part.write(header)
                part.writelines(islice(stream, part_row_count))
    return directory


def run_suite() -> None:
    """Print the whole-process time and memory for each of `TABLE_NAMES`, from one file and from a directory."""
    print_header("Sources: `reduce -m entropy`", "table", "one CSV file", f"{FILE_COUNT} files", "ratio")
    for name in TABLE_NAMES:
        if csv_path := ensure_table(name):
            file_run = measure_rsr("reduce", csv_path, "-m", "entropy")
            directory_run = measure_rsr("reduce", write_parts(csv_path, SHAPES[name].row_count), "-m", "entropy")
            print_row(format_table_label(name), file_run, directory_run, format_ratio(directory_run, file_run))
