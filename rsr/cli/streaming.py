"""The handler of `rsr reducts`, which prints reducts as they are found."""

import json
import sys
from dataclasses import replace
from typing import Annotated, Any, TypedDict

import click

import rsr
from rsr.base.declarations import Option
from rsr.base.formatting import escape_control_characters
from rsr.cli.output import Printer
lazy from rsr.commands.reducts.stream import ReductStream


class StreamingFlags(TypedDict, total=False):
    """The additional output format of `rsr reducts`."""

    jsonl: Annotated[bool, Option()]
    """Print one JSON array of column names per line."""


def run_reducts(printer: Printer, count: bool = False, jsonl: bool = False, **options: Any) -> None:
    """Print the reducts, or only their summary with `count`. Exit with status 4 if the time limit expires."""
    if jsonl and (count or printer.as_json):
        conflicting_flag = "--count" if count else "--json"
        raise rsr.UsageError(f"--jsonl cannot be combined with {conflicting_flag}.\nRemove one of the two options.")
    is_streaming_to_terminal = not count and sys.stdout.isatty()
    progress_printer = replace(printer, quiet=printer.quiet or is_streaming_to_terminal)
    with progress_printer.show_progress():
        stream = rsr.iter_reducts(**options)
        if count:
            stream.exhaust()
        elif printer.as_json:
            _print_json_document(stream)
        else:
            for batch in stream.iterate_batches():
                lines = map(json.dumps, batch) if jsonl else _format_reducts(stream, batch)
                print("\n".join(lines), flush=True)
    result = stream.summary()
    if count:
        printer.print_result(result)
    elif jsonl or printer.as_json:
        printer.print_notes(result)
    else:
        if result.count:
            print()
        printer.print_result(result)
    if result.timed_out:
        raise click.exceptions.Exit(rsr.TimeLimitError.exit_status)


def _format_reducts(stream: ReductStream, batch: list[list[str]]) -> list[str]:
    """Return one line for each reduct in `batch`, prefixed with its cost if `stream` has costs."""
    lines = [escape_control_characters(", ".join(reduct)) or "(empty)" for reduct in batch]
    costs = stream.compute_costs(batch)
    if costs is None:
        return lines
    return [f"{cost:>8.15g}  {line}" for cost, line in zip(costs, lines, strict=True)]


def _print_json_document(stream: ReductStream) -> None:
    """Print `stream` as one JSON object. The reducts precede the totals, so they are never all in memory."""
    costs = stream.compute_costs([])
    separator = ""
    sys.stdout.write('{"reducts": [')
    for batch in stream.iterate_batches():
        array_items = json.dumps(batch)[1:-1]
        sys.stdout.write(separator + array_items)
        separator = ", "
        if costs is not None:
            costs += stream.compute_costs(batch) or []
    summary = replace(stream.summary(), costs=costs)
    print("], " + summary.to_json().removeprefix("{"))
