"""The handlers of `rsr track`."""

from collections.abc import Mapping
from typing import Any

import rsr
from rsr.base.options import format_flag
from rsr.cli.output import Printer
from rsr.commands.track.options import AddColumnsArguments, ChangeArguments


def run_track_init(printer: Printer, **options: Any) -> None:
    """Create a state file from `options`, and print its result."""
    printer.run_and_print(lambda: rsr.Tracker.init(**options).result)


def run_track_show(printer: Printer, state: str) -> None:
    """Print the current result of the state file `state`."""
    printer.run_and_print(rsr.Tracker(state).show)


def run_track_update(printer: Printer, state: str, **options: Any) -> None:
    """Apply the one change in `options` to the state file `state`, and print the result."""
    change_names = [name for name in ChangeArguments.__annotations__ if name in options]
    if len(change_names) != 1:
        change_flags = ", ".join(map(format_flag, ChangeArguments.__annotations__))
        raise rsr.UsageError(f"Specify exactly one of {change_flags}; got {len(change_names)}.")
    (change_name,) = change_names
    change_argument = options.pop(change_name)
    _validate_update_options(change_name, options)
    apply_change = getattr(rsr.Tracker(state), change_name)
    printer.run_and_print(apply_change, change_argument, **options)


def _validate_update_options(change_name: str, options: Mapping[str, Any]) -> None:
    """Raise UsageError if one of `options` does not apply to the `Tracker` method `change_name`."""
    for name, value in options.items():
        if name in AddColumnsArguments.__annotations__ and change_name != "add_columns":
            cause = f"{format_flag(name)} requires --add-columns; tracked columns keep their types and cuts."
            raise rsr.UsageError(f"{cause}\nRemove the option.")
        if change_name == "remove_columns":
            option_flag = format_flag(f"no_{name}" if value is False else name)
            raise rsr.UsageError(f"{option_flag} does not apply to --remove-columns, which reads no table; remove it.")
