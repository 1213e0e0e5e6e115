"""The view of `reduce`."""

from collections.abc import Sequence

from rsr.base.formatting import format_count, format_fraction
from rsr.base.table import format_number
from rsr.commands.reduce.explanation_view import format_substitutes, render_explanation
from rsr.commands.reduce.result import Reduction
from rsr.rendering.header import REDUCT_GLOSSARY, format_dependency_field, format_names, render_header
from rsr.rendering.page import Metric, NameList, Page, ReportPage, SummaryField
lazy from rsr.commands.reduce.plots import add_plots


def render_result(result: Reduction, page: Page, extra_fields: Sequence[SummaryField] = ()) -> None:
    """Render `result` to `page`, with `extra_fields` after the method."""
    if result.is_mostly_chance:
        page.add_warning(
            "These columns are no evidence of predictive power: they partition the rows so finely that "
            f"shuffled decisions would have a dependency of {result.chance_dependency:.2f}. "
            "Use 'rsr select' to find predictive columns."
        )
    label = "Reduct" if result.is_reduct else "Selected"
    render_header(result, page, _build_fields(result, label, extra_fields), label)
    if isinstance(page, ReportPage):
        page.title = "Reduct" if result.is_reduct else "Selected attributes"
        page.glossary = REDUCT_GLOSSARY
        add_plots(result, page)
    if result.significance:
        _render_attributes(result, result.significance, page)
    if isinstance(page, ReportPage):
        removed_names = [name for name in result.table.attributes if name not in result.reduct]
        page.add_fields([("Removed", format_names(removed_names))])
    if result.steps is not None:
        render_explanation(result, page)


def _build_fields(result: Reduction, label: str, extra_fields: Sequence[SummaryField]) -> list[SummaryField]:
    details = result.details or {}
    fields: list[SummaryField] = [(label, NameList(result.reduct, result.core)), ("Size", _build_size_metric(result))]
    if full_cost := details.get("full_cost"):
        suffix = f" of the total cost {format_number(full_cost)} ({details['saving'] / full_cost:.0%})"
        fields.append(("Saving", Metric(format_number(details["saving"]), suffix)))
    fields.append(("Core", NameList(result.core, result.core)))
    fields.append(format_dependency_field(result.dependency, result.full_dependency))
    if result.chance_dependency is not None:
        suffix = " (these columns, if the decisions were shuffled)"
        fields.append(("By chance", Metric(f"{result.chance_dependency:.4f}", suffix)))
    criterion = "" if result.preserves == "positive-region" else f", preserves: {result.preserves}"
    fields.append(("Method", result.method + criterion))
    fields += extra_fields
    if "accuracy" in details:
        full_accuracy = format_fraction(details["full_accuracy"])
        fields.append(
            ("Held out", f"accuracy {format_fraction(details['accuracy'])} (all attributes: {full_accuracy})")
        )
    if "uncertain_dependency" in details:
        uncertain_dependency = format_fraction(details["uncertain_dependency"])
        fields.append(("Uncertain", f"dependency {uncertain_dependency} at the two error levels"))
    if "rows_left_out" in details:
        fields.append(("Excluded", format_count(len(details["rows_left_out"]), "row")))
    return fields


def _build_size_metric(result: Reduction) -> Metric:
    """Return the size of the reduct and what is proven about its minimality."""
    details = result.details or {}
    qualifier = " with the required attributes" if "require" in result.parameters else ""
    if not result.is_reduct:
        claim = "; not a reduct"
    elif "cost" in details:
        min_cost = format_number(details["cost_lower_bound"])
        optimality = "proven cheapest" if result.minimum else f"no reduct costs less than {min_cost}"
        claim = f", cost {format_number(details['cost'])}; {optimality}{qualifier}"
    elif result.minimum:
        claim = f"; proven smallest{qualifier}"
    elif result.method == "minimum":
        claim = f"; at least {result.lower_bound} {'is' if result.lower_bound == 1 else 'are'} needed"
    else:
        claim = "; none is redundant"
    attribute_count = len(result.table.attributes)
    noun = "attribute" if attribute_count == 1 else "attributes"
    return Metric(f"{len(result.reduct):,} of {attribute_count:,}", f" {noun}{claim}")


def _render_attributes(result: Reduction, significance: dict[str, float], page: Page) -> None:
    columns = {
        "Attribute": list(significance),
        "Core": ["yes" if name in result.core else "" for name in significance],
        "Dependency lost without it>": [format_fraction(loss) for loss in significance.values()],
    }
    if costs := (result.details or {}).get("costs"):
        columns["Cost>"] = [format_number(costs[name]) for name in significance]
    if isinstance(page, ReportPage):
        page.add_heading("Attributes")
        bins = result.table.bins
        if any(name in bins for name in significance):
            columns["Bins>"] = [str(len(bins[name]) + 1) if name in bins else "" for name in significance]
        if result.substitutes:
            columns["Substitutes"] = [format_substitutes(result, name) for name in significance]
    page.add_table(list(columns), list(zip(*columns.values(), strict=True)))
