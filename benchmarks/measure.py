"""Measures child processes and prints Markdown tables.

Import only the standard library here: a child's peak memory starts at that of its parent.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

WORK_DIRECTORY = Path(".bench")
PEER_PYTHON = os.environ.get("PEER_PYTHON", str(WORK_DIRECTORY / "peers/bin/python"))
MAX_PEER_MEMORY_BYTES = 8 << 30
MAX_PEER_CPU_SECONDS = 120
MAX_REPEATED_RUN_SECONDS = 5
MAX_PARSED_OUTPUT_BYTES = 1 << 20  # Parsing more would raise the peak memory of this process.
RSS_UNITS_PER_MEGABYTE = 1 << 20 if sys.platform == "darwin" else 1 << 10


class ProcessMeasurement(NamedTuple):
    """The wall time, peak memory and output of one process."""

    seconds: float
    peak_megabytes: float
    output: dict | None  # Parsed stdout. Empty if it is too large or not a JSON object; None if the process failed.

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_megabytes:.0f} MB" if self.output is not None else "failed"

    @property
    def result_size(self) -> int | str:
        """The `count` in the output, otherwise the length of its `reduct`, otherwise "-"."""
        output = self.output or {}
        if "count" in output:
            return output["count"]
        return len(output["reduct"]) if "reduct" in output else "-"


def _set_resource_limits() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MAX_PEER_MEMORY_BYTES, MAX_PEER_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_PEER_CPU_SECONDS, MAX_PEER_CPU_SECONDS))


def _measure_single_run(command: list[str], limit_resources: bool) -> ProcessMeasurement:
    preexec_fn = _set_resource_limits if limit_resources else None
    with tempfile.TemporaryFile() as stdout_file:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=stdout_file, stderr=subprocess.DEVNULL, preexec_fn=preexec_fn)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = status  # Popen does not know that wait4 reaped the child.
        stdout_size = stdout_file.seek(0, os.SEEK_END)
        stdout_file.seek(0)
        stdout = stdout_file.read() if stdout_size < MAX_PARSED_OUTPUT_BYTES else b""
    peak_megabytes = usage.ru_maxrss / RSS_UNITS_PER_MEGABYTE
    if status:
        return ProcessMeasurement(seconds, peak_megabytes, None)
    return ProcessMeasurement(seconds, peak_megabytes, json.loads(stdout) if stdout.startswith(b"{") else {})


def measure_process(*command: object, limit_resources: bool = False, max_runs: int = 3) -> ProcessMeasurement:
    """Return the fastest of `max_runs` runs of `command`, or the first run if it is slow or fails.

    `limit_resources` applies `MAX_PEER_MEMORY_BYTES` and `MAX_PEER_CPU_SECONDS`.
    """
    arguments = list(map(str, command))
    first_run = _measure_single_run(arguments, limit_resources)
    if first_run.seconds > MAX_REPEATED_RUN_SECONDS or first_run.output is None:
        return first_run
    repeated_runs = [_measure_single_run(arguments, limit_resources) for _ in range(max_runs - 1)]
    return min([first_run, *repeated_runs], key=lambda measurement: measurement.seconds)


def measure_rsr(*arguments: object, max_runs: int = 3) -> ProcessMeasurement:
    """Return the fastest of `max_runs` runs of `rsr ARGUMENTS --json`."""
    return measure_process(sys.executable, "-m", "rsr", *arguments, "--json", max_runs=max_runs)


def measure_script(module_name: str, *arguments: object) -> ProcessMeasurement:
    """Return one run of the module `benchmarks.<module_name>` with `arguments`."""
    return measure_process(sys.executable, "-m", f"benchmarks.{module_name}", *arguments, max_runs=1)


def measure_peer(job_name: str, table_path: Path) -> ProcessMeasurement:
    """Return the fastest run of the job `job_name` of peers/run_peer.py on `table_path`, under resource limits."""
    script_path = Path(__file__).parent / "peers/run_peer.py"
    return measure_process(PEER_PYTHON, script_path, job_name, table_path, limit_resources=True)


def ensure_table(source: str | Path, *variant: str) -> Path | None:
    """Return the path of the CSV that `benchmarks.tables` writes for `source` and `variant`, or None if it fails.

    A table name is generated on first use. A `Path` is converted on every call.
    """
    stem = "-".join([Path(source).name, *variant]).replace(".", "_")
    csv_path = WORK_DIRECTORY / f"{stem}.csv"
    WORK_DIRECTORY.mkdir(exist_ok=True)
    if not csv_path.exists() or isinstance(source, Path):
        subprocess.run([sys.executable, "-m", "benchmarks.tables", source, csv_path, *variant], check=False)
    return csv_path if csv_path.exists() else None


def format_ratio(numerator: ProcessMeasurement, denominator: ProcessMeasurement) -> str:
    """Return the time of `numerator` over that of `denominator`, such as "2.5x", or "-" if either failed."""
    both_succeeded = numerator.output is not None and denominator.output is not None
    return f"{numerator.seconds / denominator.seconds:.1f}x" if both_succeeded else "-"


def print_header(title: str, *headers: str) -> None:
    """Print `title` as a Markdown heading, and start a table with the column `headers`."""
    print(f"\n### {title}\n")
    print_row(*headers)
    print_row(*["---"] * len(headers))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
