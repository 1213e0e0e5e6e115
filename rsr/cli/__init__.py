"""The command line: parses the arguments, calls the public function of the same name, and prints its result."""

import gc
import io
import os
import signal
import sys
from typing import Any

import click

from rsr.base.database_urls import redact_database_url
from rsr.base.declarations import Command
from rsr.base.errors import RsrError
from rsr.base.formatting import escape_control_characters
from rsr.cli.handlers import create_default_handler, run_check, run_compare, run_reduce
from rsr.cli.options import build_command, format_command_help
from rsr.cli.reporting import ReportFlags
from rsr.cli.streaming import StreamingFlags, run_reducts
from rsr.cli.track import run_track_init, run_track_show, run_track_update
from rsr.commands.apply.options import APPLY_COMMAND
from rsr.commands.check.options import CHECK_COMMAND
from rsr.commands.compare.options import COMPARE_COMMAND
from rsr.commands.core.options import CORE_COMMAND
from rsr.commands.describe.options import DESCRIBE_COMMAND
from rsr.commands.predict.options import PREDICT_COMMAND
from rsr.commands.reduce.options import REDUCE_COMMAND
from rsr.commands.reducts.options import REDUCTS_COMMAND
from rsr.commands.rules.options import RULES_COMMAND
from rsr.commands.select.options import SELECT_COMMAND
from rsr.commands.track.options import INIT_COMMAND, SHOW_COMMAND, TRACK_COMMAND, UPDATE_COMMAND

_INTERRUPTED_STATUS = 130
_BROKEN_PIPE_STATUS = 141
_OUT_OF_MEMORY_MESSAGE = "the table does not fit in memory.\nChoose fewer columns with --only, or use --backend dask."
_ROOT_COMMAND = Command(
    name="rsr",
    summary="Find the fewest columns of a table that preserve its decision.\n\n"
    "TABLE is a CSV, TSV, JSON Lines, ARFF or Parquet file, a workbook, a directory or glob of such files, "
    "a database, or - for standard input.",
    examples=("rsr reduce loans.csv -d approved",),
)


class _RootGroup(click.Group):
    """Lists commands in the order of their registration, and converts user errors to exit statuses."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except click.UsageError as error:  # It may quote a misplaced argument.
            message = error.format_message()
            if (redacted_message := redact_database_url(message)) == message:
                raise
            raise click.UsageError(redacted_message, error.ctx) from None
        except RsrError as error:
            _print_error(str(error))
            exit_status = error.exit_status
        except MemoryError:
            _print_error(_OUT_OF_MEMORY_MESSAGE)
            exit_status = RsrError.exit_status
        except KeyboardInterrupt:
            exit_status = _INTERRUPTED_STATUS
        except BrokenPipeError:
            _discard_stdout()
            exit_status = _BROKEN_PIPE_STATUS
        except OSError as error:
            _print_error(str(error))
            _discard_stdout()
            exit_status = RsrError.exit_status
        raise click.exceptions.Exit(exit_status)


def _print_error(message: str) -> None:
    """Print `message` to stderr, with control characters other than newlines escaped."""
    lines = map(escape_control_characters, message.split("\n"))
    click.echo("Error: " + "\n".join(lines), err=True)


def _discard_stdout() -> None:
    """Redirect stdout to the null device, because Python retries a failed write at exit."""
    null_descriptor = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null_descriptor, sys.stdout.fileno())


cli = _RootGroup(
    _ROOT_COMMAND.name,
    help=format_command_help(_ROOT_COMMAND),
    context_settings={"help_option_names": ["-h", "--help"]},
    commands=[
        build_command(REDUCE_COMMAND, run_reduce, ReportFlags),
        build_command(SELECT_COMMAND, create_default_handler(SELECT_COMMAND), ReportFlags),
        build_command(CORE_COMMAND, create_default_handler(CORE_COMMAND)),
        build_command(COMPARE_COMMAND, run_compare, ReportFlags),
        build_command(REDUCTS_COMMAND, run_reducts, StreamingFlags),
        build_command(CHECK_COMMAND, run_check),
        build_command(DESCRIBE_COMMAND, create_default_handler(DESCRIBE_COMMAND)),
        build_command(RULES_COMMAND, create_default_handler(RULES_COMMAND), ReportFlags),
        build_command(PREDICT_COMMAND, create_default_handler(PREDICT_COMMAND)),
        build_command(APPLY_COMMAND, create_default_handler(APPLY_COMMAND)),
        click.Group(
            TRACK_COMMAND.name,
            help=format_command_help(TRACK_COMMAND),
            commands=[
                build_command(INIT_COMMAND, run_track_init),
                build_command(UPDATE_COMMAND, run_track_update),
                build_command(SHOW_COMMAND, run_track_show),
            ],
        ),
    ],
)
click.version_option(package_name="rsr-reducts")(cli)


def _configure_standard_streams() -> None:
    """Open closed standard streams on the null device, and let stdout and stderr encode any character."""
    # A scheduler may close a stream. The next file to be opened would then take its descriptor.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            null_descriptor = os.open(os.devnull, os.O_RDWR)
            setattr(sys, name, os.fdopen(null_descriptor, mode))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            is_ascii = stream.encoding.lower() in ("ascii", "ansi_x3.4-1968")
            stream.reconfigure(encoding="utf-8" if is_ascii else None, errors="backslashreplace")


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    _configure_standard_streams()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # BLAS threads are slow to start and never used.
    gc.set_threshold(100_000)  # Imports and wide tables allocate many objects but few reference cycles.
    # SystemExit runs the cleanup that removes temporary files and stops a local cluster.
    signal.signal(signal.SIGTERM, lambda signal_number, _: sys.exit(128 + signal_number))
    try:
        cli(prog_name="rsr", windows_expand_args=False)  # Dask workers expand globs.
    finally:
        gc.freeze()  # Skips the garbage collection at exit.
