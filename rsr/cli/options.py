"""Builds click commands from the declarations of commands and options."""

import os
from collections.abc import Callable
from typing import Annotated, Any, TypedDict

import click

from rsr.base.declarations import Command, Declaration, Option, collect_declarations
from rsr.base.errors import UsageError
from rsr.base.options import format_flag
from rsr.cli.output import Printer
lazy from rsr.base.documentation import read_help_text

_NUMBER_METAVARS = {int: "N", float: "X"}


class _OutputFlags(TypedDict, total=False):
    """The flags that every command has."""

    quiet: Annotated[bool, Option(short_flag="-q")]
    """Suppress notes and progress."""
    json: Annotated[bool, Option()]
    """Print one JSON document."""


class _DeclaredOption(click.Option):
    """A click option that reads its help text only when click requests it."""

    def __init__(self, declaration: Declaration, command: Command) -> None:
        option = declaration.option
        is_flag = declaration.value_type is bool
        flags = format_flag(declaration.name)
        if option.is_negatable:
            flags += "/" + format_flag(f"no_{declaration.name}")
        super().__init__(
            [option.short_flag, flags] if option.short_flag else [flags],
            type=_choose_click_type(declaration),
            metavar=option.metavar or _NUMBER_METAVARS.get(declaration.value_type),
            default=None,
            is_flag=is_flag or None,
            multiple=option.is_repeatable,
            required=option.is_required,
            hidden=declaration.name in command.hidden_options,
        )
        self.declaration = declaration
        self._help_overrides = command.help_overrides

    @property
    def help(self) -> str | None:
        return read_help_text(self.declaration, self._help_overrides)

    @help.setter
    def help(self, text: str | None) -> None:
        """Ignore `text`, which `click.Option.__init__` assigns."""


class _SectionedCommand(click.Command):
    """A click command that builds its parameters on first use, and whose help lists the options by section."""

    _parameters: list[click.Parameter]

    def __init__(self, command: Command, callback: Callable[..., None], option_groups: tuple[type, ...]) -> None:
        super().__init__(command.name, callback=callback, help=format_command_help(command))
        self._command = command
        self._option_groups = option_groups

    @property
    def params(self) -> list[click.Parameter]:
        if not self._parameters:
            declarations = collect_declarations(*self._option_groups)
            self._parameters = [_build_parameter(declaration, self._command) for declaration in declarations.values()]
        return self._parameters

    @params.setter
    def params(self, parameters: list[click.Parameter]) -> None:
        self._parameters = parameters

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {Option.section: []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                option = parameter.declaration.option if isinstance(parameter, _DeclaredOption) else Option()
                sections.setdefault(option.section, []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=24)


def _decode_argument(value: str) -> str:
    """Return `value` decoded as UTF-8, like the column names of a table, even in an ASCII locale."""
    has_undecoded_bytes = any("\udc80" <= character <= "\udcff" for character in value)
    return os.fsencode(value).decode(errors="replace") if has_undecoded_bytes else value


def _choose_click_type(declaration: Declaration) -> Any:
    """Return the click type that converts a command-line string to the value of `declaration`."""
    option = declaration.option
    if option.choices:
        return click.Choice(option.choices)
    if option.is_path:
        return click.Path(allow_dash=True, readable=not option.is_argument)
    return declaration.value_type if declaration.value_type in (bool, int, float) else _decode_argument


def _build_parameter(declaration: Declaration, command: Command) -> click.Parameter:
    """Return the click argument or option for `declaration` in `command`."""
    option = declaration.option
    if not option.is_argument:
        return _DeclaredOption(declaration, command)
    return click.Argument(
        [declaration.name],
        type=_choose_click_type(declaration),
        metavar=option.metavar,
        nargs=-1 if option.is_repeatable else 1,
        required=True,
    )


def _has_file_on_stdout(options: dict[str, Any], as_json: bool) -> bool:
    """Return whether `options` send a file to stdout. Raise UsageError if a second output would go there too."""
    writers = [f"{format_flag(name)} -" for name in ("output", "report") if options.get(name) == "-"]
    if writers and as_json:
        writers.append("--json")
    if len(writers) > 1:
        raise UsageError(f"{' and '.join(writers)} each write to standard output.\nReplace - with a file name.")
    return bool(writers)


def format_command_help(command: Command) -> str:
    """Return the summary and examples of `command` as click help text."""
    heading = "Example:" if len(command.examples) == 1 else "Examples:"
    examples = "\n  ".join([heading, *command.examples])
    return f"{command.summary}\n\n\b\n{examples}"  # \b disables click's line wrapping for one paragraph.


def build_command(command: Command, handler: Callable[..., object], *cli_option_groups: type) -> click.Command:
    """Return the click command for `command`, with the additional options of `cli_option_groups`.

    It calls `handler` with a `Printer`, and with the arguments and options that the user specified as keywords.
    """

    def call_handler(json: bool | None, quiet: bool | None, **values: Any) -> None:
        options = {name: value for name, value in values.items() if value not in (None, ())}
        printer = Printer(bool(json), bool(quiet), _has_file_on_stdout(options, bool(json)))
        handler(printer, **options)

    return _SectionedCommand(command, call_handler, (*command.option_groups, *cli_option_groups, _OutputFlags))
