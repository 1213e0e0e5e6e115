"""Fetches the rows for a drift baseline or a batch check from a cluster."""

from collections.abc import Sequence

from rsr.base.options import MethodParameters
from rsr.drift.baseline import Baseline
from rsr.drift.baseline_builder import build_baseline
from rsr.drift.sample import select_conditions
from rsr.pipeline.backend import Backend
from rsr.pipeline.encoded_dataset import EncodedDataset
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.sampling import compute_baseline_sample_size


def fetch_baseline_sample(
    backend: Backend, encoded: EncodedDataset, names: Sequence[str], max_rows: int
) -> Dataset | None:
    """Return a systematic sample of up to `max_rows` rows of the columns `names`, or None if `encoded` is local."""
    if encoded.table.row_count:
        return None
    return backend.fetch_rows(encoded, backend.draw_baseline_rows(encoded, max_rows), names)


def build_baseline_on_cluster(
    backend: Backend, dataset: Dataset, names: Sequence[str], parameters: MethodParameters
) -> Baseline:
    """Return `build_baseline(dataset, names)` for a distributed `dataset` that is not encoded yet."""
    encoded = backend.encode_dataset(select_conditions(dataset, names), "partition", parameters)
    recount = backend.recount_blocks(encoded, encoded.problem.attributes)
    sample = fetch_baseline_sample(backend, encoded, names, compute_baseline_sample_size(encoded.row_count))
    return build_baseline(encoded.dataset, names, is_consistent=recount.positive == recount.total_weight, sample=sample)
