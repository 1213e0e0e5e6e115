"""The stored formats are frozen: files of earlier releases load, and new files have the released keys and hashes.

The expected values in this module are those of release 0.2.0. Never regenerate them or the files in `formats/`.
"""

import json
import shutil
import sqlite3
from collections import defaultdict
from contextlib import closing

import numpy as np
import pytest
from support import EXAMPLES, ROOT, SAMPLES

import rsr
from rsr.base.arrays import compute_row_hashes
from rsr.base.hashing import compute_fingerprint
from rsr.tracking.records import compute_label_digest

FORMATS_DIRECTORY = ROOT / "tests/formats"
LOANS = SAMPLES / "loans.csv"
LOANS_REDUCT = ["income", "history", "employment", "collateral"]
SHIPMENT_OPTIONS = {"skip_rows": 1, "na": "-", "missing": "mode"}

# The keys of each record type in format 2. `key:type` holds a record of that type, or a list of them.
# The type `*` is a mapping whose keys are data, such as column names; `*type` maps them to records.
RESULT_KEYS = "schema_version command notes timings:* table:table encodings:encoding reading:reading"
REDUCTION_KEYS = (
    "method core reduct dependency full_dependency chance_dependency preserves is_reduct minimum lower_bound "
    "parameters:parameters"
)
COLUMN_FORMAT_KEYS = (
    "kind verbatim fold_case missing_words day_first fill decimal_comma unit continuous exact_numbers program_gaps"
)
READING_OPTION_KEYS = "na dates decimal case_sensitive keep_ids bins binning"
RELEASED_KEYS = {
    "reduce": (
        f"{RESULT_KEYS} {REDUCTION_KEYS} significance:* details:details gate_baseline:baseline "
        "steps:step stopped witnesses:* witness_cells:* substitutes:* proof no_proof"
    ),
    "select": (
        f"{RESULT_KEYS} selected ranking metric score score_error full_score baseline guess balanced:balanced "
        "curve:point importance:* stand_ins:* pairs leaks rows_used rows_held_out parameters:select_parameters "
        "gate_baseline:baseline"
    ),
    "rules": (
        f"{RESULT_KEYS} algorithm attributes classes class_shares:* rules:rule held_out:held_out gate_baseline:baseline"
    ),
    "track": (f"{RESULT_KEYS} {REDUCTION_KEYS} before:before changed came went conflicts caused_by full_pass repeated"),
    "table": "rows attributes decision decisions ignored bins:* missing",
    "encoding": f"name cuts {COLUMN_FORMAT_KEYS}",
    "reading": "layout:layout names options:reading_options columns:column_group",
    "layout": "format header delimiter encoding sheet skip_rows skipped_checksums",
    "reading_options": READING_OPTION_KEYS,
    "column_group": f"names {COLUMN_FORMAT_KEYS}",
    "parameters": "require epsilon weight radius scale lambda_nominal lambda_numeric",
    "details": "cost cost_lower_bound costs:* full_cost saving",
    "step": "action attribute dependency gain score",
    "select_parameters": "k require weight group seed",
    "balanced": "score full_score baseline",
    "point": "size attribute score gain balanced_score",
    "rule": "conditions:*condition decision support confidence certain lift rows shares:* minority",
    "condition": "not > >= < <=",
    "held_out": "rows accuracy accuracy_error majority_accuracy recall:* precision:*",
    "before": "rows dependency core reduct",
    "baseline": "rows weight columns:profile decision:profile tables:count_table exact:exact",
    "profile": "name filled varied in_range tells_time labels cuts numbers:number_profile",
    "number_profile": "low high median upper_decile",
    "count_table": "column splits:split counts links:link",
    "split": "column first last",
    "link": "of_class correlation trust",
    "exact": "cuts:* columns combinations:*",
    "state": (
        "method_name parameters:parameters layout:layout options:state_options columns:state_column rows boundary core "
        "reduct preserves is_reduct lower_bound recount:recount shuffled_dependency losses:* witnesses:* batches:* "
        "stored log_blobs indexes:index has_neighbours"
    ),
    "state_options": f"{READING_OPTION_KEYS} missing",
    "state_column": "encoding:encoding role labels span keeps_gaps",
    "recount": "positive block_sizes:* class_sizes:*",
    "index": "section attributes page_bits has_counts",
}
# Keys that were added after the release, in the same notation. A reader must accept a file without them.
ADDED_KEYS = {
    "reading": "has_footer has_escapes seen_values:*seen_values",
    "seen_values": "fingerprints number_formats",
}


def create_shipments_text(row_numbers):
    """Return a CSV export with a title line, semicolons, day-first dates, decimal commas, a unit and missing cells."""
    lines = ["Shipments", "id;shipped;mass;carrier;express;parcels;late"]
    for number in row_numbers:
        mass_tenths = 10 + number * 37 % 211
        month = 1 + number * 5 % 12
        carrier = ("road", "rail", "air")[number % 7 % 3]
        is_late = mass_tenths > 170 or (carrier == "rail" and month > 6) or (carrier == "air" and mass_tenths < 60)
        cells = [
            f"S{number:04}",
            f"{13 + number % 15}.{month:02}.2024",
            "-" if number % 41 == 0 else f"{mass_tenths // 10},{mass_tenths % 10} kg",
            "" if number % 29 == 0 else carrier,
            ("Yes", "no", "yes", "no", "no")[number % 5],
            str(1 + number % 11 % 3),
            "yes" if is_late else "no",
        ]
        lines.append(";".join(cells))
    return "\n".join(lines) + "\n"


@pytest.fixture
def shipments(write):
    """Return the table from which the `*-2*` files in `formats/` were made, except `baseline-2` and `state-2`."""
    return write(create_shipments_text(range(1, 301)), "shipments.csv")


@pytest.fixture
def new_shipments(write):
    return write(create_shipments_text(range(401, 413)), "new-shipments.csv")


def parse_record_keys(record_type):
    """Return each key of `record_type` with the record type of its value, or "" for a plain value."""
    entries = f"{RELEASED_KEYS.get(record_type, '')} {ADDED_KEYS.get(record_type, '')}".split()
    return {key: value_type for key, _, value_type in (entry.partition(":") for entry in entries)}


def collect_keys(value, record_type, keys_by_type):
    """Add the keys of each record in `value` to `keys_by_type`. A record of no declared type is listed under ""."""
    if isinstance(value, list):
        for item in value:
            collect_keys(item, record_type, keys_by_type)
    elif isinstance(value, dict) and record_type.startswith("*"):
        if value_type := record_type.removeprefix("*"):
            collect_keys(list(value.values()), value_type, keys_by_type)
    elif isinstance(value, dict):
        keys_by_type[record_type] |= value.keys()
        value_types = parse_record_keys(record_type)
        for key, item in value.items():
            collect_keys(item, value_types.get(key, ""), keys_by_type)


def read_state_summary(path):
    with closing(sqlite3.connect(path)) as connection:
        return json.loads(connection.execute("SELECT data FROM blobs WHERE id = 0").fetchone()[0])


@pytest.fixture(scope="module")
def written_keys(tmp_path_factory):
    """Return the keys of each record type in newly written files, which together use every optional key."""
    directory = tmp_path_factory.mktemp("stored")
    shipments = directory / "shipments.csv"
    shipments.write_text(create_shipments_text(range(1, 301)))
    escaped = directory / "escaped.csv"
    escaped.write_text("part,late\n" + '"2\\" pipe, steel",yes\n"valve",no\n' * 12)
    depots = {"depot": list("abcdefgh") * 40, "late": (["yes"] * 3 + ["no"] * 5) * 40}
    interval = {"mass": list(range(60)) * 5, "late": (["no"] * 20 + ["yes"] * 20 + ["no"] * 20) * 5}
    inconsistent = {"depot": ["a"] * 10 + ["b"] * 30, "late": ["yes"] * 4 + ["no"] * 36}
    relation = {"method": "neighbourhood", "radius": 0.2, "scale": True, "lambda_nominal": 0.1, "lambda_numeric": 0.1}
    tracker = rsr.Tracker.init(directory / "shipments.rsr", shipments, **SHIPMENT_OPTIONS)
    results = [
        rsr.reduce(shipments, weight="parcels", epsilon=0.1, explain=True, **SHIPMENT_OPTIONS),
        rsr.reduce(LOANS, explain=True),
        rsr.reduce(LOANS, method="entropy", explain=True),
        rsr.reduce(LOANS, cost=SAMPLES / "costs.csv", require="age"),
        rsr.select(shipments, k=2, require="mass", weight="parcels", group="id", **SHIPMENT_OPTIONS),
        rsr.select(depots),
        rsr.reduce(escaped),
        rsr.rules(shipments, **SHIPMENT_OPTIONS),
        rsr.rules(depots),
        rsr.rules(interval, bins=3),
        rsr.rules(interval),
        rsr.rules(inconsistent, algorithm="lem2"),
        rsr.rules(LOANS),
        rsr.rules(shipments, algorithm="lem2", bins=3, **SHIPMENT_OPTIONS),
        rsr.rules(shipments, algorithm="reduct", bins=3, **SHIPMENT_OPTIONS),
        tracker.add_rows(shipments),
        rsr.Tracker.init(directory / "hybrid.rsr", EXAMPLES / "hybrid.csv", **relation).result,
    ]
    keys_by_type = defaultdict(set)
    for result in results:
        document = json.loads(result.to_json())
        assert document["schema_version"] == 2
        collect_keys(document, document["command"], keys_by_type)
    for path in directory.glob("*.rsr"):
        collect_keys(read_state_summary(path), "state", keys_by_type)
    return keys_by_type


@pytest.mark.parametrize("record_type", RELEASED_KEYS | ADDED_KEYS)
def test_written_record_has_stored_keys(written_keys, record_type):
    assert written_keys.get(record_type) == parse_record_keys(record_type).keys()


def test_every_written_record_type_is_declared(written_keys):
    assert written_keys.keys() == RELEASED_KEYS.keys() | ADDED_KEYS.keys()


def test_written_state_has_released_sqlite_schema(tmp_path):
    rsr.Tracker.init(tmp_path / "state.rsr", EXAMPLES / "car.csv")
    with closing(sqlite3.connect(tmp_path / "state.rsr")) as connection:
        assert connection.execute("PRAGMA application_id").fetchone() == (0x72737274,)
        assert connection.execute("PRAGMA user_version").fetchone() == (2,)
        assert [column[1] for column in connection.execute("PRAGMA table_info(blobs)")] == ["id", "checksum", "data"]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32])
@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ([0, 1, 2], [0, 13984359141889026778, 11651231859830465833, 12657192500872618178]),
        ([2, 0], [0, 6949623422797834629, 2973283275245435827, 7596346746892886077]),
    ],
)
def test_row_hashes_match_release(dtype, attributes, expected):
    codes = np.array([[0, 1, 2, 255], [0, 0, 7, 3], [0, 5, 5, 1]], dtype)
    assert compute_row_hashes(codes, attributes).tolist() == expected


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        (None, 9221120237041090560),
        ("*", 9221120237041090561),
        ("yes", 15109999359260392082),
        ("Łódź", 10187622542846400911),
        ("", 16476032584258269876),
        ("1.5", 4609434218613702656),
        ("-3", 13837309855095848960),
        ("007", 5272167197256221117),
        ("1e999", 1816908613827628219),
    ],
)
def test_label_digest_matches_release(label, expected):
    assert compute_label_digest(label) == expected


def test_fingerprint_matches_release():
    texts = ["yes", "Łódź", "", "\ud800"]
    assert list(map(compute_fingerprint, texts)) == ["a9ce770b01", "7c2fc713ed", "0c58705f4f", "8ddd6c8362"]
    assert compute_fingerprint("yes", 8) == "42425c79bd2e34ed"


SHIPMENTS_REDUCT = ["shipped", "mass", "carrier", "express", "parcels"]
# For each saved result: the table from which it was made, and its columns.
STORED_RESULTS = {
    "reduce-1.json": ("loans", LOANS_REDUCT),
    "rules-1.json": ("loans", LOANS_REDUCT),
    "baseline-2.json": ("loans", LOANS_REDUCT),
    "reduce-2.json": ("shipments", SHIPMENTS_REDUCT),
    "select-2.json": ("shipments", ["mass", "carrier", "shipped", "parcels"]),
    "rules-2.json": ("shipments", ["shipped", "mass", "carrier", "parcels"]),
    "rules-2-lem2.json": ("shipments", ["shipped", "mass", "carrier"]),
}
# For each state: its row count and its reduct.
STORED_STATES = {
    "state-1.rsr": (640, LOANS_REDUCT),
    "state-1-any-fresh.rsr": (3, ["a"]),
    "state-1-any-wrong.rsr": (4, ["b"]),
    "state-1-inf.rsr": (4, ["ratio"]),
    "state-2.rsr": (640, LOANS_REDUCT),
    "state-2-units.rsr": (312, SHIPMENTS_REDUCT),
}


def test_every_stored_file_is_tested():
    assert {path.name for path in FORMATS_DIRECTORY.iterdir()} == STORED_RESULTS.keys() | STORED_STATES.keys()


@pytest.mark.parametrize("file_name", STORED_RESULTS)
def test_stored_result_loads(file_name, shipments, tmp_path):
    table_name, expected_columns = STORED_RESULTS[file_name]
    table = shipments if table_name == "shipments" else LOANS
    applied = rsr.apply(FORMATS_DIRECTORY / file_name, table, tmp_path / "output.csv")
    assert applied.table.attributes == expected_columns
    assert rsr.check(table, result=FORMATS_DIRECTORY / file_name).ok


@pytest.mark.parametrize("file_name", STORED_STATES)
def test_stored_state_loads(file_name, tmp_path):
    result = rsr.Tracker(shutil.copy(FORMATS_DIRECTORY / file_name, tmp_path)).show()
    assert (result.table.rows, result.reduct) == STORED_STATES[file_name]


@pytest.mark.parametrize(
    ("file_name", "expected_classes", "expected_rules"),
    [
        ("rules-2.json", "no no yes yes no no yes no no yes yes no", [4, 4, 2, 1, 4, 4, 2, 4, 4, 2, 3, 4]),
        (
            "rules-2-lem2.json",
            "yes no yes yes no no no no yes yes yes no",
            [16, 9, 10, 10, 9, 9, 11, 11, 10, 4, 16, 9],
        ),
    ],
)
def test_stored_rules_predict_as_in_release(new_shipments, file_name, expected_classes, expected_rules):
    result = rsr.predict(FORMATS_DIRECTORY / file_name, new_shipments)
    assert (result.predictions, result.deciding_rules) == (expected_classes.split(), expected_rules)


def test_stored_reduct_bins_as_in_release(new_shipments, tmp_path):
    rsr.apply(FORMATS_DIRECTORY / "reduce-2.json", new_shipments, tmp_path / "output.csv", binned=True)
    assert (tmp_path / "output.csv").read_text().splitlines()[:4] == [
        "shipped;mass;carrier;express;parcels;late",
        "(2024-02-16 19:12:00, 2024-03-22 14:24:00];(7.3, 9.4];air;no;3;no",
        "(2024-07-05, 2024-08-08 19:12:00];(9.4, 11.5];road;yes;1;no",
        "(2024-11-21 04:48:00, inf);(13.6, 15.7];rail;no;2;yes",
    ]


@pytest.mark.parametrize("file_name", ["reduce-2.json", "select-2.json", "rules-2.json"])
def test_stored_baseline_detects_inverted_decision(file_name, shipments, write):
    text = shipments.read_text().replace(";yes\n", ";was\n").replace(";no\n", ";yes\n").replace(";was\n", ";no\n")
    result = rsr.check(write(text), result=FORMATS_DIRECTORY / file_name)
    assert "relation" in [check.check for check in result.checks if check.verdict == "failed"]


def test_stored_state_finds_its_rows(shipments, new_shipments, tmp_path):
    tracker = rsr.Tracker(shutil.copy(FORMATS_DIRECTORY / "state-2-units.rsr", tmp_path))
    assert tracker.add_rows(new_shipments).repeated
    tracker.remove_rows(new_shipments)
    result = tracker.remove_rows(new_shipments)
    assert (result.table.rows, result.dependency, result.full_pass) == (300, 0.98, False)
    assert tracker.remove_rows(shipments).table.rows == 0
