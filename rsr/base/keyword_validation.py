"""Runtime validation of option names and values against their declarations."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

from rsr.base.declarations import Declaration, collect_declarations
from rsr.base.errors import UsageError
from rsr.base.keywords import SHARED_OPTION_GROUPS
from rsr.base.options import format_flag

SHARED_DECLARATIONS = collect_declarations(*SHARED_OPTION_GROUPS)


def validate_option_names(function_name: str, options: Mapping[str, Any], accepted_names: Collection[str]) -> None:
    """Raise an error if `options` has a key outside `accepted_names`, which `Unpack` enforces only statically.

    A shared option of another function raises UsageError unless it is None. Any other key raises TypeError.
    """
    for name in sorted(options.keys() - accepted_names):
        if name not in SHARED_DECLARATIONS:
            raise TypeError(f"{function_name}() got an unknown option {name!r}")
        if options[name] is not None:
            raise UsageError(
                f"{function_name}() does not accept the option {name!r}.\n"
                f"Remove it; help({function_name}) lists the accepted options."
            )


def validate_option_values(
    values: Mapping[str, Any], declarations: Mapping[str, Declaration] = SHARED_DECLARATIONS
) -> None:
    """Raise UsageError if one of `values` is outside the range or choices in `declarations`. None is always valid."""
    for name, value in values.items():
        if value is not None and name in declarations:
            _validate_choice(declarations[name], value)
            _validate_range(declarations[name], value)


def _validate_choice(declaration: Declaration, value: Any) -> None:
    option = declaration.option
    if option.choices and value not in option.choices + option.aliases:
        raise UsageError(f"{format_flag(declaration.name)} must be one of {', '.join(option.choices)}; got {value!r}.")


def _validate_range(declaration: Declaration, value: Any) -> None:
    minimum, maximum = declaration.option.minimum, declaration.option.maximum
    if minimum is None:
        return
    is_integer_option = declaration.value_type is int
    has_valid_type = isinstance(value, Integral if is_integer_option else Real)
    upper_bound = math.inf if maximum is None else maximum
    if has_valid_type and math.isfinite(value) and minimum <= value <= upper_bound:
        return
    expected_type = "an integer" if is_integer_option else "a number"
    expected_range = f"of at least {minimum:g}" if maximum is None else f"from {minimum:g} to {maximum:g}"
    raise UsageError(f"{format_flag(declaration.name)} must be {expected_type} {expected_range}; got {value!r}.")
