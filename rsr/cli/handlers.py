"""The handlers that call a public function and print its result. Each takes a `Printer` and the parsed options."""

from collections.abc import Callable
from typing import Any

import click

import rsr
from rsr.base.declarations import Command
from rsr.cli.output import Printer
from rsr.cli.reporting import call_with_report

_CHECK_FAILED_STATUS = 1


def create_default_handler(command: Command) -> Callable[..., None]:
    """Return a handler that calls the function of `rsr` with the name of `command`."""

    def run_function(printer: Printer, **options: Any) -> None:
        printer.run_and_print(call_with_report, getattr(rsr, command.name), **options)

    return run_function


def run_reduce(printer: Printer, explain: bool = False, **options: Any) -> None:
    """Run `reduce`. A report always contains the explanation; stdout contains it only with `explain`."""
    needs_explanation = explain or "report" in options
    with printer.show_progress():
        result = call_with_report(rsr.reduce, explain=needs_explanation, **options)
    printer.print_result(result if explain else result.drop_explanation())


def run_check(printer: Printer, **options: Any) -> None:
    """Run `check`, and exit with `_CHECK_FAILED_STATUS` if the check fails."""
    result = printer.run_and_print(rsr.check, **options)
    if not result.ok:
        raise click.exceptions.Exit(_CHECK_FAILED_STATUS)


def run_compare(printer: Printer, table: tuple[str, ...], **options: Any) -> None:
    """Run `compare` on the one or more paths in `table`."""
    if len(table) > 1 and "report" in options:
        raise rsr.UsageError(f"--report requires one table; got {len(table)}.\nUse -o to save the metrics of several.")
    table_argument = table[0] if len(table) == 1 else list(table)
    printer.run_and_print(call_with_report, rsr.compare, table=table_argument, **options)
