"""Progress callbacks for long computations. A listener can cancel the computation by raising."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

ProgressListener = Callable[[str, float | None], None]

_listeners: ContextVar[tuple[ProgressListener, ...]] = ContextVar("listeners", default=())
_notice_handler: ContextVar[Callable[[str], None] | None] = ContextVar("notice_handler", default=None)


def report_progress(activity: str, completed_fraction: float | None = None) -> None:
    """Pass `activity` and, if known, its `completed_fraction` to every listener."""
    for listener in _listeners.get():
        listener(activity, completed_fraction)


def emit_notice(note: str) -> None:
    """Pass `note` to the notice handler immediately: it is useful only during the run, like a time estimate."""
    if handler := _notice_handler.get():
        handler(note)


@contextmanager
def handle_notices(notice_handler: Callable[[str], None]) -> Iterator[None]:
    """Send the notices of the block to `notice_handler`."""
    with _notice_handler.set(notice_handler):
        yield


@contextmanager
def listen_to_progress(listener: ProgressListener) -> Iterator[None]:
    """Add `listener` for the duration of the block."""
    with _listeners.set((*_listeners.get(), listener)):
        yield


@contextmanager
def suppress_progress() -> Iterator[None]:
    """Disable all listeners in the block, for substeps whose caller reports the progress."""
    with _listeners.set(()):
        yield
