"""The view of `core`."""

from rsr.base.formatting import format_fraction
from rsr.commands.core.result import Core
from rsr.rendering.header import format_dependency_field, format_names, render_header
from rsr.rendering.page import Page


def render_result(result: Core, page: Page) -> None:
    """Render `result` to `page`."""
    fields = [("Core", format_names(result.core)), format_dependency_field(result.dependency, result.full_dependency)]
    render_header(result, page, fields, "Core")
    if result.core:
        ranking = sorted(result.core, key=lambda name: -result.significance[name])
        rows = [[name, format_fraction(result.significance[name])] for name in ranking]
        page.add_table(["Attribute", "Dependency lost without it>"], rows)
    else:
        page.add_line("The core is empty: removing any one attribute preserves the dependency.")
