"""The parallel map: error precedence and use after the main thread has returned."""

import subprocess
import sys
import threading

import pytest

from rsr.base import threads

BACKGROUND_THREAD_SCRIPT = """
import threading
from rsr.base import threads

def print_results():
    threading.main_thread().join()
    print(threads.map_in_threads(abs, [-1, -2, -3]))

threads.CPU_COUNT = 2
threading.Thread(target=print_results).start()
"""


def test_map_runs_after_main_thread_returns():
    command = [sys.executable, "-c", BACKGROUND_THREAD_SCRIPT]
    process = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    assert (process.stdout, process.stderr) == ("[1, 2, 3]\n", "")


def test_error_of_earliest_item_is_raised(monkeypatch):
    monkeypatch.setattr(threads, "CPU_COUNT", 2)
    second_item_started = threading.Event()

    def raise_error(index):
        if index == 0:
            second_item_started.wait(60)
        second_item_started.set()
        raise ValueError(f"item {index}")

    with pytest.raises(ValueError, match="item 0"):
        threads.map_in_threads(raise_error, range(2))
