"""The types that declare options and commands. Each option is one entry of a `TypedDict`:

    epsilon: Annotated[float | None, Option(minimum=0, maximum=1)]
    '''The help text.'''

mypy, editors, the command line, `help()` and validation all read that entry.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from types import NoneType
from typing import Any, Union, get_args, get_origin, is_typeddict


@dataclass(frozen=True, kw_only=True)
class Option:
    """The valid values of an option, and its syntax on the command line."""

    minimum: float | None = None
    maximum: float | None = None
    choices: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()  # Other spellings of `choices`, accepted only in Python.
    short_flag: str | None = None
    metavar: str | None = None  # Default: N for an integer, X for a float, or the list of `choices`.
    section: str = "Options"  # The heading in `--help`.
    is_argument: bool = False  # Positional on the command line.
    is_required: bool = False
    is_repeatable: bool = False
    is_negatable: bool = False  # Has a `--no-` flag.
    is_path: bool = False


@dataclass(frozen=True)
class Declaration:
    """One `TypedDict` entry. `owner` is the class whose body contains it."""

    name: str
    annotation: Any
    option: Option
    owner: type

    @property
    def value_type(self) -> Any:
        """The annotation without `| None`; `object` for a union of several other types."""
        members = get_args(self.annotation) if get_origin(self.annotation) is Union else (self.annotation,)
        value_types = [member for member in members if member is not NoneType]
        return value_types[0] if len(value_types) == 1 else object


@dataclass(frozen=True, kw_only=True)
class Command:
    """The help text and the options of a command."""

    name: str
    summary: str
    examples: tuple[str, ...]
    option_groups: tuple[type, ...] = ()  # `TypedDict` classes, in the order of `--help`.
    help_overrides: Mapping[str, str] = frozendict()  # For shared options that have a specific meaning here.
    hidden_options: tuple[str, ...] = ()


@cache
def collect_declarations(*option_groups: type) -> Mapping[str, Declaration]:
    """Return the entries of the `TypedDict` classes `option_groups` by name, inherited entries included."""
    declarations: dict[str, Declaration] = {}
    for group in option_groups:
        bases = filter(is_typeddict, vars(group)["__orig_bases__"])
        inherited = collect_declarations(*bases)
        declarations |= inherited
        for name, annotated in group.__annotations__.items():
            if name not in inherited:
                annotation, option = get_args(annotated)
                declarations[name] = Declaration(name, annotation, option, group)
    return declarations
