"""Runs one reduction on two memory-limited `dask worker` processes, and prints the result as JSON.

Usage: python -m benchmarks.small_workers TABLE.csv MEMORY_LIMIT [KILL_DELAY_SECONDS]
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import distributed

import rsr

LOOPBACK_OPTIONS = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def run_dask_process(directory: Path, command: str, *options: object) -> Iterator[None]:
    """Run `dask COMMAND OPTIONS` for the duration of the context, with its log in `directory / command`."""
    arguments = [command, *LOOPBACK_OPTIONS, "--scheduler-file", directory / "address.json", *options]
    with (directory / command).open("w") as log_file:
        process = subprocess.Popen([sys.executable, "-m", "dask", *map(str, arguments)], stderr=log_file)
    try:
        yield
    finally:
        process.terminate()
        process.wait()


def reduce_on_workers(
    directory: Path, table_path: str, memory_limit: str, kill_delay_seconds: str | None = None
) -> dict:
    """Return the reduction of `table_path` on two workers of `memory_limit` each, with two additional keys.

    `was_killed` is whether the worker that is killed after `kill_delay_seconds` ended before the reduction did.
    `over_limit` is the number of workers that Dask killed for exceeding `memory_limit`.
    """
    worker_options = ("--nworkers", 2, "--nthreads", 1, "--memory-limit", memory_limit, "--local-directory", directory)
    with (
        run_dask_process(directory, "scheduler", "--port", 0),
        run_dask_process(directory, "worker", *worker_options),
        distributed.Client(scheduler_file=directory / "address.json") as client,
    ):
        client.wait_for_workers(2)
        worker_pid = min(client.run(os.getpid).values())
        kill_timer = threading.Timer(float(kill_delay_seconds or 1e6), os.kill, (worker_pid, signal.SIGKILL))
        kill_timer.start()
        try:
            result = rsr.reduce(table_path, method="entropy", backend="dask")
        finally:
            kill_timer.cancel()
        was_killed = worker_pid not in client.run(os.getpid).values()
    over_limit_count = (directory / "worker").read_text().count("memory budget")
    return result.to_dict() | {"was_killed": was_killed, "over_limit": over_limit_count}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        print(json.dumps(reduce_on_workers(Path(temporary_directory), *sys.argv[1:])))
