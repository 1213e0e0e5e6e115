"""Applying saved rules to a batch."""

from rsr.base.arrays import IntArray
from rsr.base.threads import map_in_threads, should_parallelize
from rsr.induction.prediction import find_first_matches, find_vote_winners
from rsr.pipeline.batch import Batch
from rsr.serialization.rules import SavedRules


def find_rule_indices(saved: SavedRules, batch: Batch) -> IntArray:
    """Return, for each row of `batch`, the index in `saved.rules` of the rule that applies; -1 if none matches."""
    names = saved.attributes
    row_count = batch.raw.row_count
    if saved.is_ordered:
        columns = map_in_threads(batch.parse_column, names, should_parallelize(row_count))
        premises = [rule.conditions for rule in saved.rules]
        return find_first_matches(premises, dict(zip(names, columns, strict=True)), row_count)
    encoded_columns = dict(zip(names, batch.encode_columns(names), strict=True))
    return find_vote_winners(saved.rules, saved.classes, encoded_columns, row_count)
