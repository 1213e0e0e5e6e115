"""The standard library's CSV parser, with a field size limit that is private to rsr.

`csv.field_size_limit` is state of the `_csv` extension module, which the host program shares. A second instance of
that module has its own state, so no lock and no restoring of the limit are needed.
"""

import importlib.util
from collections.abc import Iterable, Iterator
from types import ModuleType

from rsr.io.formats.escapes import escape_literal_backslashes
from rsr.io.limits import MAX_LINE_BYTES


def _load_private_module() -> ModuleType:
    spec = importlib.util.find_spec("_csv")
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_LINE_BYTES)
    return module


_CSV_MODULE = _load_private_module()
CsvError: type[Exception] = _CSV_MODULE.Error


def parse_lines(lines: Iterable[str], delimiter: str, has_escapes: bool = False) -> Iterator[list[str]]:
    """Yield the cells of each record in `lines`. Raise `CsvError` for a cell longer than `MAX_LINE_BYTES`."""
    if has_escapes:
        lines = (escape_literal_backslashes(line.encode(), delimiter).decode() for line in lines)
    reader: Iterator[list[str]] = _CSV_MODULE.reader(
        lines, delimiter=delimiter, skipinitialspace=True, escapechar="\\" if has_escapes else None
    )
    return reader
