"""The view of `reduce --explain`: search steps, witnesses and the minimality proof."""

from rsr.base.formatting import format_count, format_fraction
from rsr.commands.reduce.result import Reduction
from rsr.rendering.header import format_names, format_row_pairs
from rsr.rendering.page import HighlightedCell, Page, ReportPage

_MAX_TABLE_ROWS = 200
_MAX_PROOF_PAIRS = 30
_MAX_SUBSTITUTES = 8
_MISSING_CELL = "(missing)"


def render_explanation(result: Reduction, page: Page) -> None:
    """Render the explanation of `result` to `page`."""
    _render_steps(result, page)
    if result.reduct and isinstance(page, ReportPage):
        _render_witness_rows(result, page)
    elif result.reduct:
        _render_witness_summary(result, page)
    _render_proof(result, page)
    _render_evidence_scores(result, page)


def _render_evidence_scores(result: Reduction, page: Page) -> None:
    scores_by_name = (result.details or {}).get("evidence")
    if not scores_by_name:
        return
    rows = []
    for name, scores in scores_by_name.items():
        fractions = [format_fraction(scores[key]) for key in ("belief", "plausibility", "score")]
        rows.append([str(scores["rank"]), name, *fractions])
    page.add_table(["Rank>", "Attribute", "Belief>", "Plausibility>", "Score>"], rows)


def _render_steps(result: Reduction, page: Page) -> None:
    steps = result.steps or []
    headers = ["Step>", "Action", "Attribute", "Dependency>", "Gain>"]
    if any(step.score is not None for step in steps):
        headers.append("Score>")
    rows = []
    for number, step in enumerate(steps, 1):
        score = "" if step.score is None else f"{step.score:,.4f}".removesuffix(".0000")
        row = [str(number), step.action, step.attribute, format_fraction(step.dependency), f"{step.gain:+.4f}", score]
        rows.append(row[: len(headers)])
    if isinstance(page, ReportPage):
        page.add_heading("Search steps")
    if rows:
        page.add_table(headers, rows, _MAX_TABLE_ROWS)
    page.add_line(f"Stopped: {result.stopped}")


def _render_witness_summary(result: Reduction, page: Page) -> None:
    """Add one table row per attribute, with only the cells in which its two witness rows differ."""
    decision_names = {encoding.name for encoding in result.encodings} - set(result.reduct)
    rows = []
    for name in result.reduct:
        pair = (result.witnesses or {}).get(name)
        witness_rows = (result.witness_cells or {}).get(name, [])
        cells = " / ".join(row[name] or _MISSING_CELL for row in witness_rows)
        decisions = " / ".join(_format_decisions(row, decision_names) for row in witness_rows)
        row_numbers = format_row_pairs([pair]) if pair else "-"
        rows.append([name, row_numbers, cells, decisions, format_substitutes(result, name)])
    headers = ["Attribute", "Rows", "Values", "Decisions", "Substitutes"]
    if result.table.decision is None:
        decision_index = headers.index("Decisions")
        for row in (headers, *rows):
            del row[decision_index]
    page.add_line(_format_witness_legend(result))
    page.add_table(headers, rows, _MAX_TABLE_ROWS)


def _render_witness_rows(result: Reduction, page: ReportPage) -> None:
    """Add both witness rows of each attribute in full, highlighting that attribute and the decisions."""
    if not result.witness_cells or not result.witnesses:
        return
    rows = []
    for name, witness_rows in result.witness_cells.items():
        equal_columns = set(result.reduct) - {name}
        for label, row_number, row in zip((name, ""), result.witnesses[name], witness_rows, strict=True):
            cells = [label, str(row_number)]
            for column, cell in row.items():
                text = cell or _MISSING_CELL
                cells.append(text if column in equal_columns else HighlightedCell(text))
            rows.append(cells)
    first_row, _ = next(iter(result.witness_cells.values()))
    # The trailing space keeps a column name that ends in ">" from being parsed as an alignment marker.
    column_headers = [f"{column} " for column in first_row]
    page.add_heading("Why each attribute is needed")
    page.add_line(_format_witness_legend(result))
    page.add_table(["Needed", "Row>", *column_headers], rows)


def _format_decisions(row: dict[str, str | None], decision_names: set[str]) -> str:
    return ", ".join(cell or _MISSING_CELL for name, cell in row.items() if name in decision_names)


def format_substitutes(result: Reduction, name: str) -> str:
    """Return the attributes that can replace `name` in the reduct of `result`."""
    return format_names((result.substitutes or {}).get(name, []), _MAX_SUBSTITUTES)


def _format_witness_legend(result: Reduction) -> str:
    legend = "For each attribute, two rows that must be discerned and that no other selected attribute discerns."
    if any(name in result.table.bins for name in result.reduct):
        legend += " Numbers in the same bin count as equal."
    return legend


def _render_proof(result: Reduction, page: Page) -> None:
    if isinstance(page, ReportPage):
        page.add_heading("Proof of minimality")
    page.add_line(_format_proof_claim(result))
    if not result.proof:
        return
    if isinstance(page, ReportPage):
        page.add_details("Row pairs", format_row_pairs(result.proof))
        return
    text = "Rows " + format_row_pairs(result.proof[:_MAX_PROOF_PAIRS])
    if len(result.proof) > _MAX_PROOF_PAIRS:
        text += f"; and {len(result.proof) - _MAX_PROOF_PAIRS:,} more (see --json)"
    page.add_line(text)


def _format_proof_claim(result: Reduction) -> str:
    if result.proof is None:
        return f"There is no proof by pairs of rows: {result.no_proof}."
    if not result.proof:
        return "The proof needs no rows: no set of attributes could be smaller."
    if "cost" in (result.details or {}):
        subject = "no cheaper set of attributes"
    else:
        subject = f"no set of fewer than {format_count(len(result.reduct), 'attribute')}"
    if "require" in result.parameters:
        subject += " with the required attributes"
    if len(result.proof) == 1:
        return f"Proof: this pair of rows must be discerned, and {subject} discerns it."
    return f"Proof: these {len(result.proof):,} pairs of rows must be discerned, and {subject} discerns them all."
