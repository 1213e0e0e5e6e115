"""The steps that `--explain` shows, with the dependency after each."""

from collections.abc import Iterator
from dataclasses import dataclass

from rsr.base.table import AttributeIndices
from rsr.rendering.result import declare_optional_field
from rsr.roughsets.criteria import Problem
from rsr.roughsets.reducers import Finding
from rsr.roughsets.search.greedy import GreedyStep, rank_attributes


@dataclass(frozen=True, kw_only=True)
class ExplanationStep:
    action: str  # "core", "require", "start" (the method's own core), "add" or "drop"
    attribute: str
    dependency: float  # after this step
    gain: float
    score: float | None = declare_optional_field()  # the method's own measure


def explain_steps(problem: Problem, finding: Finding, required: AttributeIndices) -> Iterator[ExplanationStep]:
    """Yield the steps that lead to `finding`. If it has none: `required` and the core, then the rest, best first."""
    initial = finding.initial_attributes
    added = list(finding.steps)
    if not added and not initial:
        initial = tuple(member for member in finding.attributes if member in required or member in problem.core_losses)
        others = [member for member in finding.attributes if member not in initial]
        added = [
            GreedyStep(member)
            for member in rank_attributes(problem.build_region_criterion().fix_attributes(initial), others)
        ]

    def get_initial_action(attribute: int) -> str:
        if attribute in required:
            return "require"
        return "core" if attribute in problem.core_losses else "start"

    actions = [(get_initial_action(attribute), GreedyStep(attribute)) for attribute in initial]
    actions += [("add", step) for step in added]
    dropped = {step.attribute for _, step in actions}.difference(finding.attributes)
    actions += [("drop", GreedyStep(attribute)) for attribute in sorted(dropped)]
    granulation = problem.initial_granulation
    for action, (attribute, score) in actions:
        before = problem.compute_dependency(granulation)
        if action == "drop":
            granulation = problem.initial_granulation.add_attributes(
                [other for other in granulation.attributes if other != attribute]
            )
        else:
            granulation = granulation.add_attributes([attribute])
        after = problem.compute_dependency(granulation)
        yield ExplanationStep(
            action=action,
            attribute=problem.attribute_names[attribute],
            dependency=after,
            gain=after - before,
            score=score,
        )
