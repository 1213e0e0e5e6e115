"""A parallel map on threads. NumPy and Arrow release the GIL, which is a gain only on large arrays."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import copy_context

from rsr.base import deadline, progress

CPU_COUNT = os.process_cpu_count() or 1
thread_state = threading.local()  # Dask tasks set `is_single_threaded`, because the workers already occupy every core.
_MAX_THREADS = 8  # Memory bandwidth limits any further speedup.
_MAX_SEQUENTIAL_ROWS = 50_000


def should_parallelize(row_count: int) -> bool:
    """Return whether columns of `row_count` rows are long enough for one task each."""
    return row_count > _MAX_SEQUENTIAL_ROWS


@contextmanager
def disable_nested_threads(disable: bool = True) -> Iterator[None]:
    """Make `map_in_threads` sequential in this thread if `disable` is set, for a task of a map that uses all cores."""
    was_single_threaded = getattr(thread_state, "is_single_threaded", False)
    thread_state.is_single_threaded = was_single_threaded or disable
    try:
        yield
    finally:
        thread_state.is_single_threaded = was_single_threaded


def map_in_threads[T, R](function: Callable[[T], R], items: Iterable[T], parallel: bool = True) -> list[R]:
    """Return `function(item)` for each of `items`, in order, using all cores if `parallel` is set.

    An iterator is read only a few items ahead. As in a loop, the exception of the earliest item is raised.
    """

    def run_task(item: T) -> R:
        deadline.check_deadline()
        return function(item)

    if not parallel or CPU_COUNT == 1 or getattr(thread_state, "is_single_threaded", False):
        return [run_task(item) for item in items]
    return _map_in_pool(run_task, items, min(CPU_COUNT, _MAX_THREADS))


def _map_in_pool[T, R](function: Callable[[T], R], items: Iterable[T], thread_count: int) -> list[R]:
    """Map `function` over `items` on `thread_count` threads. One is the calling thread, which reports the progress.

    A ThreadPoolExecutor would reject the tasks of a host program's thread once its main thread has returned.
    """
    pending_items = enumerate(items)
    iterator_lock = threading.Lock()
    results: dict[int, R] = {}
    errors: dict[float, BaseException] = {}

    def run_tasks() -> None:
        while not errors:
            error_index: float = math.inf  # An error of the iterator ranks after those of all items.
            try:
                with iterator_lock:
                    entry = next(pending_items, None)
                if entry is None:
                    return
                error_index = entry[0]
                results[entry[0]] = function(entry[1])
            except BaseException as error:
                errors[error_index] = error

    def run_tasks_without_progress() -> None:
        with progress.suppress_progress():
            run_tasks()

    # The caller's context holds the deadline.
    workers = [
        threading.Thread(target=run_tasks_without_progress, context=copy_context()) for _ in range(thread_count - 1)
    ]
    for worker in workers:
        worker.start()
    run_tasks()
    for worker in workers:
        worker.join()
    for error in errors.values():
        if not isinstance(error, Exception):  # KeyboardInterrupt and SystemExit take precedence.
            raise error
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(results))]
