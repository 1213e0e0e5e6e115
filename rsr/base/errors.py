"""The errors that a user can correct. Any other exception is a bug."""

import importlib
from types import ModuleType

from rsr.base.database_urls import redact_database_url


class RsrError(ValueError):
    """A problem with the request or its input; the message gives cause and fix."""

    exit_status = 3


class UsageError(RsrError):
    """The options are invalid, independently of the table."""

    exit_status = 2


class InputError(RsrError):
    """The input is unusable. `cause` says why, `fix` says what to do, and `line` is a 1-based line number in `path`."""

    def __init__(self, cause: str, fix: str = "", path: str | None = None, line: int | None = None) -> None:
        path = path and redact_database_url(path)
        super().__init__(cause, fix, path, line)
        self.cause, self.fix, self.path, self.line = cause, fix, path, line

    def __str__(self) -> str:
        location = ", ".join(filter(None, [self.path, f"line {self.line}" if self.line else None]))
        return f"{location}{': ' if location else ''}{self.cause}.\n{self.fix}".rstrip()


class NoRowsLeftError(InputError):
    """The table has rows, but all were dropped, for example for a missing decision."""


class TimeLimitError(RsrError):
    """The time limit expired before a result was verified."""

    exit_status = 4


def import_extra(module: str, extra: str, feature: str) -> ModuleType:
    """Return the optional `module`, or raise UsageError that tells how to install `extra` for `feature`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(
            f"{feature} needs the '{extra}' extra ({error}).\n"
            f"Install it from your copy of rsr: pip install '.[{extra}]'"
        ) from None
