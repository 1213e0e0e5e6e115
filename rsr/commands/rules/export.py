"""Export of rules: JSON for `predict`, SQL for a database, or CSV for a spreadsheet."""

import csv
import io

from rsr.base.errors import UsageError
from rsr.base.formatting import escape_spreadsheet_formula
from rsr.commands.rules.result import Rules
from rsr.induction.rules import ORDERED_ALGORITHM
from rsr.io.atomic import PathLike, write_text
from rsr.io.sources.file import split_suffixes
from rsr.preprocessing.dataset import Dataset
lazy from rsr.commands.rules.sql import build_case_expression
lazy from rsr.commands.rules.view import format_conditions


def validate_rules_path(output: PathLike, algorithm: str) -> None:
    """Raise UsageError unless the suffix of `output` is a format that supports the rules of `algorithm`."""
    suffix, compression = split_suffixes(output)
    if suffix not in (".json", ".sql", ".csv") or compression:
        raise UsageError(
            f"--output {output} has an unsupported extension. "
            "Use .json for 'rsr predict', .sql for a database, or .csv for a spreadsheet."
        )
    if suffix == ".sql" and algorithm != ORDERED_ALGORITHM:
        raise UsageError(
            f"A .sql output requires the ordered rules of --algorithm {ORDERED_ALGORITHM}; "
            f"save the voting rules of --algorithm {algorithm} as .json or .csv."
        )


def save_rules(result: Rules, dataset: Dataset, output: PathLike) -> list[str]:
    """Write `result`, which was learned from `dataset`, to `output`. Return notes."""
    suffix, _ = split_suffixes(output)
    if suffix == ".sql":
        expression, notes = build_case_expression(result, dataset)
        write_text(output, expression)
        return notes
    write_text(output, result.to_json() + "\n" if suffix == ".json" else _format_csv(result))
    return []


def _format_csv(result: Rules) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(["conditions", "decision", "support", "confidence", "certain", "lift"])
    for index, rule in enumerate(result.rules):
        premise = "IF " + " AND ".join(format_conditions(result, rule))
        if result.algorithm == ORDERED_ALGORITHM and index > 0:
            premise = f"ELSE {premise}" if rule.conditions else "ELSE"
        decision = escape_spreadsheet_formula(rule.decision)
        writer.writerow([premise, decision, rule.support, rule.confidence, "yes" if rule.certain else "no", rule.lift])
    return buffer.getvalue()
