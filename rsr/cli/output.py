"""Prints results to stdout, and notes and progress to stderr."""

import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from rsr.base import progress
from rsr.base.formatting import escape_control_characters
lazy from rsr.rendering.result import Result
lazy from rsr.rendering.terminal import TerminalPage

_PROGRESS_DELAY_SECONDS = 0.4
_NOTE_PREFIX = "Note: "


@dataclass(frozen=True)
class Printer:
    """The output settings of one command invocation."""

    as_json: bool
    quiet: bool
    has_file_on_stdout: bool = False  # As with `-o -`. The result is then not printed.

    def run_and_print[R: Result](self, function: Callable[..., R], /, *arguments: Any, **options: Any) -> R:
        """Call `function` with `arguments` and `options` while showing progress. Print and return its result."""
        with self.show_progress():
            result = function(*arguments, **options)
        self.print_result(result)
        return result

    @contextmanager
    def show_progress(self) -> Iterator[None]:
        """Print notices as they are emitted, and show a progress bar after `_PROGRESS_DELAY_SECONDS`."""
        is_file_on_terminal = self.has_file_on_stdout and sys.stdout.isatty()
        with ExitStack() as stack:
            stack.enter_context(progress.handle_notices(self._print_note))
            if sys.stderr.isatty() and not self.quiet and not is_file_on_terminal:
                stack.enter_context(_show_progress_bar())
            yield

    def print_result(self, result: Result) -> None:
        """Print `result` as JSON or text, followed by its notes."""
        if self.as_json:
            print(result.to_json())
        elif not self.has_file_on_stdout:
            page = TerminalPage()
            result.render_to_page(page)
            page.write_to_stdout()
        self.print_notes(result)

    def print_notes(self, result: Result) -> None:
        """Flush stdout, and print the notes of `result` to stderr."""
        sys.stdout.flush()
        for note in result.notes:
            self._print_note(note)

    def _print_note(self, note: str) -> None:
        if self.quiet:
            return
        text = _NOTE_PREFIX + escape_control_characters(note)
        if sys.stderr.isatty():
            width = shutil.get_terminal_size().columns
            text = textwrap.fill(text, width, subsequent_indent=" " * len(_NOTE_PREFIX), break_on_hyphens=False)
        print(text, file=sys.stderr)


@contextmanager
def _show_progress_bar() -> Iterator[None]:
    """Show a progress bar from the first progress report after `_PROGRESS_DELAY_SECONDS`."""
    start_time = time.monotonic()
    bar: Progress | None = None

    def update_bar(activity: str, completed_fraction: float | None) -> None:
        nonlocal bar
        if time.monotonic() - start_time <= _PROGRESS_DELAY_SECONDS:
            return
        if bar is None:
            bar = stack.enter_context(_create_progress_bar())
        bar.tasks[0].total = None if completed_fraction is None else 1
        bar.update(bar.task_ids[0], description=activity, completed=completed_fraction or 0)

    with ExitStack() as stack, progress.listen_to_progress(update_bar):
        yield


def _create_progress_bar() -> Progress:
    """Return a transient progress bar on stderr with one task."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(20), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", total=None)
    return bar
