"""Connects public functions to their option declarations, for `help()` and for validation.

Python discards attribute docstrings, so help texts are parsed from the source, and only when help is requested.
"""

import ast
import inspect
import textwrap
from collections.abc import Callable, Mapping
from functools import cache, update_wrapper
from itertools import pairwise
from types import MethodType
from typing import Any, NamedTuple, cast, get_args

from rsr.base.declarations import Command, Declaration, collect_declarations
from rsr.base.keyword_validation import validate_option_names, validate_option_values
from rsr.base.keywords import DecisionArguments, TableArguments
from rsr.base.options import ReadOptions


class _EntrySource(NamedTuple):
    annotation: str
    docstring: str


@cache
def _parse_entries(option_group: type) -> dict[str, _EntrySource]:
    """Return the source text of each entry in the body of the `TypedDict` class `option_group`."""
    module = ast.parse(inspect.getsource(option_group))
    class_definition = cast("ast.ClassDef", module.body[0])
    entries = {}
    for statements in pairwise(class_definition.body):
        match statements:
            case (
                ast.AnnAssign(ast.Name(name), ast.Subscript(slice=ast.Tuple([annotation, _]))),
                ast.Expr(ast.Constant(str(docstring))),
            ):
                entries[name] = _EntrySource(ast.unparse(annotation), " ".join(docstring.split()))
    return entries


def read_help_text(declaration: Declaration, help_overrides: Mapping[str, str]) -> str:
    """Return the entry of `help_overrides` for `declaration`, or else its docstring."""
    return help_overrides.get(declaration.name) or _parse_entries(declaration.owner)[declaration.name].docstring


class _PublicFunction:
    # A class instead of a closure, because a function cannot compute its `__doc__` on demand.

    __qualname__: str

    def __init__(self, function: Callable[..., Any], command: Command | None) -> None:
        update_wrapper(self, function, assigned=("__module__", "__name__", "__qualname__", "__annotate__"))
        self._function = function
        self._signature = inspect.signature(function)
        *self._named_parameters, variadic_parameter = self._signature.parameters.values()
        (keyword_group,) = get_args(variadic_parameter.annotation)
        self._keywords = collect_declarations(keyword_group)
        self._names = [parameter.name for parameter in self._named_parameters] + list(self._keywords)
        command_groups = command.option_groups if command else ()
        self._declarations = collect_declarations(TableArguments, DecisionArguments, keyword_group, *command_groups)
        self._help_overrides = command.help_overrides if command else {}

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        validate_option_names(f"rsr.{self.__qualname__}", options, self._names)
        options = {name: value for name, value in options.items() if name in self._names}
        positional_values = dict(zip(self._names, arguments, strict=False))
        validate_option_values(positional_values | options, self._declarations)
        return self._function(*arguments, **options)

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str:
        return self.__qualname__  # Pickle by name, like a function.

    def __repr__(self) -> str:
        return repr(self._function)

    @property
    def __signature__(self) -> inspect.Signature:
        """The signature with a keyword-only parameter for each entry of `**options`."""
        defaults = ReadOptions()
        parameters = list(self._named_parameters)
        for name, declaration in self._keywords.items():
            annotation = _parse_entries(declaration.owner)[name].annotation
            parameter = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation)
            parameters.append(parameter.replace(default=getattr(defaults, name, None)))
        return self._signature.replace(parameters=parameters)

    @property
    def __doc__(self) -> str:  # type: ignore[override]
        """The docstring of the function, followed by the help text of each parameter."""
        entries = [
            f"{name}: {read_help_text(self._declarations[name], self._help_overrides)}"
            for name in self._names
            if name in self._declarations
        ]
        arguments_section = textwrap.indent("\n".join(entries), "    ")
        column_note = "Columns are selected by name or by 1-based position."
        return f"{inspect.getdoc(self._function)}\n\nArgs:\n{arguments_section}\n\n{column_note}"


def expand_options[Function: Callable[..., Any]](command: Command | None = None) -> Callable[[Function], Function]:
    """Return a decorator that documents and validates the parameters of a function with `**options: Unpack[...]`.

    `command` declares the function's named parameters other than `table` and `decision`.
    """

    def wrap_function(function: Function) -> Function:
        return cast("Function", _PublicFunction(function, command))

    return wrap_function
