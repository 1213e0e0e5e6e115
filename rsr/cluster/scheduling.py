"""Task scheduling on a Dask cluster, within the workers' memory limits. Dask recomputes a dead worker's results."""

import math
import threading
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import Any

import dask
import pyarrow as pa
from dask.sizeof import sizeof

from rsr.base import progress, threads
from rsr.base.arrays import get_code_dtype
from rsr.cluster.watchdog import ClusterWatchdog, list_workers

type Future = Any  # `distributed.Future`, which has no type annotations
type TaskArguments = tuple[Any, ...]

MAX_CHUNK_BYTES = 1 << 26
MAX_INPUT_BYTES = 1 << 29
_MIN_INPUT_BYTES = 1 << 22
_UNLIMITED_MEMORY_BYTES = 1 << 40
_PADDING_FACTOR = 5
_MIN_ROW_BYTES = 40  # The approximate size of the engine's working arrays, per row.


def estimate_row_bytes(column_count: int, max_value_count: int = 1) -> int:
    """Return the memory budget for a row of `column_count` codes, each below `max_value_count`."""
    return max(column_count * get_code_dtype(max_value_count).itemsize, _MIN_ROW_BYTES)


@dataclass(frozen=True)
class _SizedResult:
    """A task's result with a reported size, from which Dask decides when to spill and how to batch transfers."""

    value: Any
    reported_bytes: int

    def __sizeof__(self) -> int:
        return self.reported_bytes


def _run_task(max_padded_bytes: int, function: Callable[..., Any], *arguments: Any) -> _SizedResult:
    """Return `function(*arguments)`, with a reported size in which the first `max_padded_bytes` are inflated."""
    threads.thread_state.is_single_threaded = True
    value = function(*(argument.value if isinstance(argument, _SizedResult) else argument for argument in arguments))
    pa.default_memory_pool().release_unused()  # Dask would count Arrow's pool against the worker's memory limit.
    byte_count = sizeof(value)
    return _SizedResult(value, byte_count + _PADDING_FACTOR * min(byte_count, max_padded_bytes))


class Cluster:
    """Runs functions on the workers. A future among a task's arguments is replaced by its value.

    Bind constants with `functools.partial`, because Dask traverses arguments in search of futures.
    """

    def __init__(self, client: Any) -> None:
        self._client = client
        self._worker_cycle = _cycle_workers(client)
        self.thread_count = max(1, sum(client.nthreads().values()))

        input_budget = _get_min_thread_memory(client) // 32  # A task needs a multiple of its input size.
        self.max_input_bytes = min(MAX_INPUT_BYTES, max(_MIN_INPUT_BYTES, input_budget))
        self.chunk_bytes = min(MAX_CHUNK_BYTES, self.max_input_bytes)
        # Dask fills most of a worker's memory with results. Python and the libraries take half of a small worker,
        # so reported sizes are inflated there to leave working memory. The inflation is capped, because Dask
        # rejects a task whose inputs appear to exceed the memory limit.
        has_small_workers = self.chunk_bytes < MAX_CHUNK_BYTES
        self._max_padded_bytes = self.max_input_bytes if has_small_workers else 0
        self._merge_fan_in = 4 if has_small_workers else 16
        self._max_pending_tasks = self.thread_count * (2 if has_small_workers else 16)
        self._pending = deque[Future]()
        self._submit_lock = threading.RLock()  # The columns of a large table are parsed in threads.

        self._activity = "Reading the table"
        self._last_report = ""
        self._completed_fraction = 0.0
        self.pass_count = 0
        self.shuffled_bytes = 0

    def record_activity(self, activity: str, _: float | None) -> None:
        """Label subsequent passes with `activity`. This is a progress listener, and ignores its own reports."""
        if activity != self._last_report:
            self._activity = activity

    def release_futures(self) -> None:
        """Drop the references to the latest results, so that a cluster that outlives the job frees them."""
        self._pending.clear()

    def iterate_with_progress[T](self, items: Sequence[T]) -> Iterator[T]:
        for index, item in enumerate(items):
            self._completed_fraction = index / len(items)
            yield item

    def round_chunk_count(self, min_count: float) -> int:
        """Return `min_count` rounded up to a positive multiple of the cluster's thread count."""
        return max(1, math.ceil(min_count / self.thread_count)) * self.thread_count

    def submit_task(self, function: Callable[..., Any], *arguments: Any, round_robin: bool = False) -> Future:
        """Submit `function(*arguments)`. `round_robin` balances the workers, as later tasks run near their inputs."""
        with self._submit_lock:
            placement = {"workers": next(self._worker_cycle), "allow_other_workers": True} if round_robin else {}
            return self._submit_throttled(function, [arguments], **placement)[0]

    def submit_priority_tasks(self, function: Callable[..., Any], tasks: Sequence[TaskArguments]) -> list[Future]:
        """Submit `tasks` unthrottled and ahead of all others. Use this for tasks that free memory."""
        return self._submit_tasks(function, tasks, priority=1)

    def _submit_throttled(
        self, function: Callable[..., Any], tasks: Sequence[TaskArguments], **options: Any
    ) -> list[Future]:
        """Submit `tasks`, blocking while that would exceed `_max_pending_tasks`.

        Dask queues only tasks with almost no inputs; for all others a worker fetches the inputs immediately,
        regardless of free memory. Relying on Dask alone cost no time up to 16 million rows on 300 MB workers, but
        blocking here also measures a pass's progress and raises errors in chunk order.
        """
        with self._submit_lock:
            while self._pending and len(self._pending) + len(tasks) > self._max_pending_tasks:
                self._wait_for_future(self._pending.popleft())
            futures = self._submit_tasks(function, tasks, **options)
            self._pending.extend(futures)
        return futures

    def _submit_tasks(
        self, function: Callable[..., Any], tasks: Sequence[TaskArguments], **options: Any
    ) -> list[Future]:
        key_prefix = getattr(function, "func", function).__name__.strip("_")
        keys = [f"{key_prefix}-{uuid.uuid4().hex}" for _ in tasks]
        run_task = partial(_run_task, self._max_padded_bytes, function)
        return list(self._client.map(run_task, *zip(*tasks, strict=True), key=keys, **options))

    def map_tasks(self, function: Callable[..., Any], *sequences: Sequence[Any], shared: Any = None) -> list[Future]:
        """Map `function` over `sequences` as one pass. A large constant `shared` is sent once, as first argument."""
        self.pass_count += 1
        tasks = list(zip(*sequences, strict=True))
        if shared is not None:
            shared_future = self._broadcast_value(shared)
            tasks = [(shared_future, *arguments) for arguments in tasks]
        batches = list(batched(tasks, self._max_pending_tasks // 2, strict=False))
        futures = []
        for batch in self.iterate_with_progress(batches):
            futures += self._submit_throttled(function, batch)
        return futures

    def _broadcast_value(self, value: Any) -> Future:
        with warnings.catch_warnings():  # Dask recommends `scatter`, but cannot recompute that after a worker dies.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.submit_task(_return_value, _SizedResult(value, 0))

    def map_round_robin(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Future]:
        """Map `function` over `items` as one pass that loads new data evenly onto the workers."""
        self.pass_count += 1
        return [self.submit_task(function, item, round_robin=True) for item in self.iterate_with_progress(items)]

    def map_partitions(self, function: Callable[[Any], Any], partitions: Sequence[Any]) -> list[Future]:
        """Map `function` over a DataFrame's delayed `partitions` in one graph, so that each is freed after use."""
        self.pass_count += 1
        run_task = dask.delayed(partial(_run_task, self._max_padded_bytes, function))
        return list(self._client.compute([run_task(partition) for partition in partitions]))

    def _wait_for_future(self, future: Future) -> None:
        """Block until `future` is done, reporting progress. Raise its error if it failed."""
        watchdog = ClusterWatchdog(self._client)
        while not future.done():
            self._last_report = f"{self._activity} (pass {max(self.pass_count, 1)})"
            progress.report_progress(self._last_report, self._completed_fraction)
            try:
                future.exception(timeout=1)
            except TimeoutError:
                watchdog.check_health()
        if future.status in ("error", "cancelled"):
            future.result()

    def gather_results(self, futures: Sequence[Future]) -> list[Any]:
        """Return the values of `futures`, or raise the error of the first one that failed."""
        for future in self.iterate_with_progress(futures):
            self._wait_for_future(future)
        return [result.value for result in self._client.gather(list(futures))]

    def compute_results[T](self, function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        """Return the small result of `function` for each of `items`. This does not count as a pass."""
        return self.gather_results([self.submit_task(function, item) for item in items])

    def reduce_results[T](self, futures: Sequence[Future], merge: Callable[..., T], is_large: bool = False) -> T:
        """Return the ordered tree reduction of `futures` by `merge`. Only the last level runs on the client."""
        fan_in = max(2, self._merge_fan_in // 4) if is_large else self._merge_fan_in
        while len(futures) > fan_in:
            futures = self.merge_batches(futures, merge, fan_in)
        return merge(*self.gather_results(futures))

    def merge_batches(self, futures: Sequence[Future], merge: Callable[..., Any], batch_size: int) -> list[Future]:
        """Return one future of `merge` for every `batch_size` consecutive `futures`."""
        return [self.submit_task(merge, *batch) for batch in batched(futures, batch_size, strict=False)]


def _get_min_thread_memory(client: Any) -> int:
    """Return the smallest memory limit per thread among the workers of `client`, in bytes."""
    limits = (worker["memory_limit"] // worker["nthreads"] for worker in list_workers(client) if worker["memory_limit"])
    return int(min(limits, default=_UNLIMITED_MEMORY_BYTES))


def _cycle_workers(client: Any) -> Iterator[str | None]:
    """Yield each worker's address once per thread, endlessly. Each cycle queries `client`: workers join and leave."""
    while True:
        addresses = [address for address, thread_count in client.nthreads().items() for _ in range(thread_count)]
        yield from addresses or [None]


def _return_value[T](value: T) -> T:
    return value
