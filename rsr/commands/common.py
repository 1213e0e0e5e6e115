"""Backend selection and output validation, which several commands share."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields
from typing import Any

from rsr.base.errors import UsageError, import_extra
from rsr.base.options import FileOptions
from rsr.io.atomic import PathLike, validate_not_an_input
from rsr.io.sources.sql import detect_database
from rsr.pipeline.backend import LOCAL_BACKEND, Backend
from rsr.pipeline.loading import get_input_path
lazy from rsr.cluster.backend import DaskBackend
lazy from rsr.io.write import get_output_format


@dataclass(frozen=True)
class BackendOptions:
    """The options that select the local or the Dask backend."""

    backend: str
    scheduler: str | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        if not self.is_dask:
            if self.scheduler is not None or self.workers is not None:
                raise UsageError("--scheduler and --workers require --backend dask.\nAdd it, or remove them.")
            return
        if self.scheduler is not None and self.workers is not None:
            raise UsageError(
                f"--workers {self.workers} starts a local cluster, so it cannot be combined with --scheduler.\n"
                "Remove one of the two options."
            )
        import_extra("distributed", "dask", "--backend dask")

    @property
    def is_dask(self) -> bool:
        return self.backend == "dask"


def split_backend_options(table: Any, options: Mapping[str, Any]) -> tuple[BackendOptions, dict[str, Any]]:
    """Return the backend options in `options`, and the rest. The default is Dask if `table` is a Dask DataFrame."""
    field_names = {field.name for field in fields(BackendOptions)}
    backend_options = {name: value for name, value in options.items() if name in field_names and value is not None}
    backend_options.setdefault("backend", "dask" if hasattr(table, "to_delayed") else "local")
    if backend_options["backend"] == "dask":
        sql_options = FileOptions(sql_table=options.get("sql_table"), sql_query=options.get("sql_query"))
        if detect_database(table, sql_options):
            raise UsageError(
                "--backend dask cannot read a database.\nRemove the option, or export the table to Parquet."
            )
    other_options = {name: value for name, value in options.items() if name not in field_names}
    return BackendOptions(**backend_options), other_options


@contextmanager
def open_backend(options: BackendOptions) -> Iterator[Backend]:
    """Yield the backend that `options` select, and release its resources on exit."""
    if not options.is_dask:
        yield LOCAL_BACKEND
        return
    with ExitStack() as exit_stack:
        yield DaskBackend(exit_stack, options.scheduler, options.workers)


def validate_table_output(output: PathLike | None, table: Any, *other_inputs: object) -> None:
    """Raise if `output` has an unknown format, or would overwrite `table` or one of `other_inputs`."""
    if output is None:
        return
    get_output_format(output)
    validate_not_an_input(output, [get_input_path(table), *other_inputs])
