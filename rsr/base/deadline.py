"""The time limit of a job. Long loops call `check_deadline`; anytime searches use `stop_before_deadline`."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import NamedTuple

from rsr.base import progress
from rsr.base.errors import TimeLimitError

GRACE_SECONDS = 1.0  # time after the limit in which a result may still be completed and verified


class _TimeLimit(NamedTuple):
    seconds: float
    end_time: float  # on the monotonic clock
    grace_seconds: float


_UNLIMITED = _TimeLimit(math.inf, math.inf, 0)
_active_limit: ContextVar[_TimeLimit] = ContextVar("limit", default=_UNLIMITED)


@contextmanager
def enforce_time_limit(seconds: float | None) -> Iterator[None]:
    """Limit the block to `seconds` from now. None has no effect, and an earlier outer deadline takes precedence."""
    end_time = math.inf if seconds is None else time.monotonic() + seconds
    if seconds is None or end_time >= _active_limit.get().end_time:
        yield
        return
    with (
        _active_limit.set(_TimeLimit(seconds, end_time, GRACE_SECONDS)),
        progress.listen_to_progress(lambda *_: check_deadline()),
    ):
        yield


@contextmanager
def stop_before_deadline(reserve_seconds: float) -> Iterator[None]:
    """Exit the block without an error once only `reserve_seconds` remain."""
    limit = _active_limit.get()
    earlier_limit = _TimeLimit(limit.seconds, limit.end_time - reserve_seconds, grace_seconds=0)
    with _active_limit.set(earlier_limit), suppress(TimeLimitError):
        yield


def check_deadline() -> None:
    """Raise TimeLimitError if the deadline and its grace period have passed."""
    limit = _active_limit.get()
    if time.monotonic() >= limit.end_time + limit.grace_seconds:
        raise TimeLimitError(
            f"--time-limit {limit.seconds:g} ran out before there was a verified answer.\n"
            "Increase --time-limit, select fewer columns with --only, or use -m entropy, the fastest method."
        )
