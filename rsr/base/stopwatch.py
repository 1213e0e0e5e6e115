"""Measures the wall time of each stage of a job."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    def __init__(self) -> None:
        self._start_time = time.perf_counter()
        self._stage_seconds: dict[str, float] = {}

    @contextmanager
    def time_stage(self, name: str) -> Iterator[None]:
        """Add the duration of the block to the stage `name`."""
        start = time.perf_counter()
        try:
            yield
        finally:
            self._stage_seconds[name] = self._stage_seconds.get(name, 0) + time.perf_counter() - start

    def time_iteration[T](self, name: str, items: Iterator[T]) -> Iterator[T]:
        """Yield `items`, and add the time that it takes to produce them to the stage `name`."""
        while True:
            with self.time_stage(name):
                try:
                    item = next(items)
                except StopIteration:
                    return
            yield item

    def get_timings(self) -> dict[str, float]:
        """Return the seconds of each stage, and the total since construction."""
        stages = {**self._stage_seconds, "total": time.perf_counter() - self._start_time}
        return {name: round(seconds, 6) for name, seconds in stages.items()}
