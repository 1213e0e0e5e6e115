"""An inference that discards information requires evidence in the table."""

import numpy as np
import pandas as pd
import pytest
from support import get_binned_labels, run_cli

import rsr

ROW_COUNTS = [60, 6000]  # Below and above the sample size.


def draw_labels(labels, row_count, seed=0):
    return np.random.default_rng(seed).choice(labels, row_count).tolist()


def get_classes(table, **options):
    return set(rsr.describe(table, **options).classes)


@pytest.mark.parametrize("row_count", ROW_COUNTS)
@pytest.mark.parametrize("regions", [["NA", "Europe", "Asia"], ["NA", "EMEA", "APAC"]])
def test_frequent_na_is_a_class(regions, row_count):
    table = {"plan": draw_labels(["a", "b"], row_count), "region": regions * (row_count // 3)}
    result = rsr.core(table)
    assert result.table.rows == row_count
    assert "'NA' in region" in result.notes[0]
    assert rsr.core(table, na="NA").table.rows == row_count * 2 // 3


@pytest.mark.parametrize("row_count", [200, 20_000])
def test_rare_na_is_a_class_only_if_another_column_predicts_it(row_count):
    regions = ["NA"] * 12 + draw_labels(["Europe", "Asia"], row_count - 12)
    languages = [{"NA": "en", "Europe": "de", "Asia": "ja"}[region] for region in regions]
    assert rsr.core({"language": languages, "region": regions}).table.rows == row_count
    assert rsr.core({"plan": draw_labels(["a", "b"], row_count, 1), "region": regions}).table.rows == row_count - 12


@pytest.mark.parametrize("missing_dose_count", [1, 30])
def test_none_is_a_class_although_a_numeric_column_has_it(missing_dose_count):
    doses = ["None"] * missing_dose_count + [str(index / 7) for index in range(90 - missing_dose_count)]
    table = {"x": list("u" * 30 + "v" * 30 + "w" * 30), "dose": doses, "y": np.repeat(["None", "Mild", "Severe"], 30)}
    assert get_classes(table) == {"None", "Mild", "Severe"}
    assert get_binned_labels(rsr.read_table(table))["dose"].count(None) == missing_dose_count


def test_none_is_a_class_among_numbered_classes():
    assert get_classes({"x": list("uvw") * 10, "doors": ["None", "2", "4"] * 10}) == {"None", "2", "4"}


@pytest.mark.parametrize(
    ("other_cells", "classes"),
    [(["u", "v", "w"], ["yes", "no", "NA"]), (["1", "2", "NA"], ["low", "high", "NA"])],
    ids=["boolean decision", "NA among numbers"],
)
def test_confirmed_na_is_missing_regardless_of_frequency(other_cells, classes):
    assert rsr.core({"x": other_cells * 20, "d": classes * 20}).table.rows == 40


def test_informative_token_survives_dropped_rows_and_is_saved(tmp_path):
    table = {"region": ["NA", "Europe", "Asia", "NaN"] * 15, "d": ["p", "q", "q", "q"] * 14 + ["p", "", "q", "q"]}
    assert get_binned_labels(rsr.read_table(table, missing="drop"))["region"][:4] == ["NA", "Europe", "Asia", "NA"]
    assert rsr.describe(table, missing="mode").columns[0].missing == 15
    rsr.rules(table, output=tmp_path / "rules.json")
    rsr.predict(tmp_path / "rules.json", {"region": ["NA", "NaN", "Asia"]}, output=tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["predicted"].tolist() == ["p", "q", "q"]


GENOTYPES = {"genotype": ["AABB", "AaBb", "aabb"], "colour": ["red", "pink", "white"]}


def test_spellings_that_predict_the_decision_stay_distinct_and_are_saved(tmp_path):
    table = {name: cells * 20 for name, cells in GENOTYPES.items()}
    result = rsr.reduce(table)
    assert (result.reduct, result.dependency) == (["genotype"], 1)
    rsr.rules(table, output=tmp_path / "rules.json")
    rsr.predict(tmp_path / "rules.json", {"genotype": ["aabb", "AABB"]}, output=tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["predicted"].tolist() == ["white", "red"]


def test_frequency_weights_count_as_evidence():
    assert rsr.reduce({"n": [20, 20, 20], **GENOTYPES}, weight="n").dependency == 1


def test_rare_spelling_is_tested_in_a_long_table():
    table = {"genotype": ["AABB"] * 30_000 + ["aabb"] * 10, "colour": ["red"] * 30_000 + ["white"] * 10}
    assert rsr.reduce(table).dependency == 1


@pytest.mark.parametrize("row_count", ROW_COUNTS)
@pytest.mark.parametrize("seed", range(3))
def test_uninformative_spellings_are_merged(row_count, seed):
    answers = draw_labels(["Yes", "yes", "YES", "No", "no"], row_count, seed)
    table = {"answer": answers, "d": [answer.lower() for answer in answers]}
    assert len(set(get_binned_labels(rsr.read_table(table))["answer"])) == 2


def test_only_conventional_capitalization_is_merged_in_the_decision():
    table = {name: cells * 4 for name, cells in GENOTYPES.items()}
    assert get_classes(table, decision="genotype") == {"AABB", "AaBb", "aabb"}
    assert len(get_classes({"x": list("abcd"), "d": ["Yes", "yes", "NO", "no"]})) == 2


def test_case_distinguishes_the_values_of_a_key():
    table = {"token": ["abc", "ABC", "xyz", "qrs"], "flag": ["Yes", "yes", "no", "no"]}
    result = rsr.reducts(table, no_decision=True)
    assert result.reducts == [["token"]]
    assert "no key" not in " ".join(result.notes)


@pytest.mark.parametrize("row_count", ROW_COUNTS)
def test_versions_in_the_decision_stay_distinct_only_if_another_column_predicts_them(write, row_count):
    versions = draw_labels(["3.1", "3.10", "3.9"], row_count)
    predictive = write("build,version\n" + "".join(f"b{version},{version}\n" for version in versions))
    assert get_classes(predictive) == {"3.1", "3.10", "3.9"}
    unrelated = write("build,version\n" + "".join(f"b{float(version)},{version}\n" for version in versions))
    assert get_classes(unrelated) == {"3.1", "3.9"}


@pytest.mark.parametrize(("third_version", "copy_count"), [("3.9", 20), ("beta", 2)])
def test_versions_stay_distinct(write, third_version, copy_count):
    table = write("version,crash\n" + f"3.1,no\n3.10,yes\n{third_version},no\n" * copy_count)
    assert rsr.reduce(table).dependency == 1


@pytest.mark.parametrize(
    ("name", "numbers", "threshold"),
    [
        ("price_index", range(100, 900, 7), 500),
        ("exam_rank", range(1, 201), 60),
        ("exam_rank", range(1, 20_001), 15),
        ("score", range(18, 70), 40),
        ("season", range(1970, 2020), 2000),
    ],
)
def test_unique_integers_that_predict_the_decision_are_candidates(name, numbers, threshold):
    numbers = np.random.default_rng(0).permutation(numbers)
    table = {name: numbers, "shop": draw_labels(["a", "b"], len(numbers)), "d": numbers > threshold}
    assert rsr.reduce(table, bins="none").reduct == [name]
    table["d"] = np.random.default_rng(1).permutation(table["d"])
    assert rsr.core(table).table.ignored == [name]


@pytest.mark.parametrize(("name", "start"), [("age", 18), ("Age (years)", 0), ("model_year", 1960)])
def test_consecutive_ages_and_years_are_not_a_counter(name, start):
    table = {name: range(start, start + 60), "shop": draw_labels(["a", "b"], 60), "d": ["p"] * 23 + ["q"] * 37}
    result = rsr.reduce(table)
    assert (result.reduct, result.dependency) == ([name], 1)
    table["d"] = draw_labels(["p", "q"], 60, 1)
    assert rsr.core(table).table.ignored == []


def test_sorted_hours_are_a_candidate():
    table = {"hour": range(24), "weather": ["sun", "rain"] * 12, "tariff": ["off"] * 7 + ["peak"] * 12 + ["off"] * 5}
    assert rsr.reduce(table).reduct == ["hour"]


def create_sorted_csv(counter_name, batch_count=1):
    species = np.tile(np.repeat(["setosa", "versicolor", "virginica"], 50), batch_count)
    table = {counter_name: range(1, len(species) + 1), "petal": draw_labels([1, 2, 3], len(species)), "kind": species}
    return pd.DataFrame(table).to_csv(index=False, header=counter_name is not None)


@pytest.mark.parametrize("counter_name", ["Id", "", "rownames", "X", "index", "row_number", None])
def test_declared_row_number_is_excluded_from_a_sorted_table(write, counter_name):
    assert len(rsr.core(write(create_sorted_csv(counter_name))).table.ignored) == 1


@pytest.mark.parametrize("batch_count", [1, 2])
def test_undeclared_counter_in_a_sorted_table_needs_an_option(write, batch_count):
    table = write(create_sorted_csv("specimen", batch_count))
    result = run_cli("reduce", table)
    assert result.exit_code == 3
    assert "--ignore 'specimen'" in result.stderr
    assert "--keep-ids" in result.stderr
    assert rsr.core(table, ignore="specimen").table.attributes == ["petal"]
    assert rsr.core(table, keep_ids=True).table.attributes == ["specimen", "petal"]


def test_row_counter_is_excluded_despite_drift():
    decisions = np.random.default_rng(0).random(2000) < np.linspace(0.3, 0.6, 2000)
    assert rsr.core({"n": range(2000), "shop": ["a", "b"] * 1000, "d": decisions}).table.ignored == ["n"]


def test_text_with_an_informative_frequent_value_is_a_candidate():
    issuers = ["visa"] * 200 + [f"bank{index}" for index in range(300)]
    table = {"issuer": issuers, "z": draw_labels([0, 1, 2], 500), "y": ["a"] * 200 + ["b"] * 300}
    assert rsr.select(table).selected == ["issuer"]
    table["y"] = draw_labels(["a", "b"], 500, 1)
    assert rsr.core(table).table.ignored == ["issuer"]


@pytest.mark.parametrize("row_count", [40, 4000])
@pytest.mark.parametrize(
    ("name", "template", "copy_count"),
    [("patient_id", "{}", 2), ("patient_id", "{}", 3), ("email", "u{}@example.org", 2), ("n", "{}", 2)],
)
def test_duplicate_rows_do_not_hide_an_identifier(name, template, copy_count, row_count):
    cells = [template.format(index) for index in range(1, row_count + 1)]
    table = {name: cells, "a": draw_labels([0, 1], row_count), "y": draw_labels(["p", "q"], row_count, 1)}
    duplicated = {key: column * copy_count for key, column in table.items()}
    assert rsr.core(duplicated).table.ignored == [name]
    duplicated["a"] = draw_labels([0, 1], row_count * copy_count, 2)
    assert rsr.core(duplicated).table.ignored == []


@pytest.mark.parametrize(
    ("remarks", "cause"),
    [(["ok"] * 6, "constant"), (["", "", "", "", "late", "torn"], "mostly empty"), (["?"] * 6, "empty")],
)
def test_degenerate_last_column_is_not_the_default_decision(remarks, cause):
    table = {"a": list("xyxyxy"), "approved": list("pqpqpq"), "remarks": remarks}
    with pytest.raises(rsr.InputError, match=rf"(?s)'remarks', is {cause},.*--decision"):
        rsr.reduce(table)
    assert rsr.reduce(table, "approved").reduct == ["a"]


def test_explicit_constant_decision_is_accepted():
    assert rsr.reduce({"a": [0, 1], "remarks": ["ok", "ok"]}, "remarks").reduct == []


@pytest.mark.parametrize("row_count", [120, 6000])
@pytest.mark.parametrize("spellings", [("Bob", "BOB"), ("3.1", "3.10"), ("NA", "?")])
@pytest.mark.parametrize("partner_names", [["b"], ["b", "c"]])
def test_spellings_that_predict_only_in_combination_stay_distinct(write, spellings, partner_names, row_count):
    bits = pd.DataFrame(np.random.default_rng(0).integers(2, size=(row_count, 4)), columns=["a", "b", "c", "noise"])
    table = bits.assign(a=np.array(spellings)[bits["a"]], d=bits[["a", *partner_names]].sum(axis=1) % 2)
    result = rsr.reduce(write(table.to_csv(index=False)))
    assert (result.reduct, result.dependency) == (["a", *partner_names], 1)


def test_spellings_that_only_follow_a_covariate_are_merged():
    answers = draw_labels(["yes", "no"], 400)
    sites = draw_labels(["north", "south"], 400, 1)
    cells = [answer.upper() if site == "north" else answer for answer, site in zip(answers, sites, strict=True)]
    table = {"answer": cells, "site": sites, "d": answers}
    assert len(set(get_binned_labels(rsr.read_table(table))["answer"])) == 2


@pytest.mark.parametrize("row_count", [100, 6000])
def test_rank_that_predicts_only_in_combination_is_a_candidate(row_count):
    ranks = np.random.default_rng(0).permutation(row_count) + 1
    groups = np.array(draw_labels([False, True], row_count, 1))
    result = rsr.reduce({"rank": ranks, "b": groups, "d": (ranks > row_count // 2) ^ groups})
    assert (result.reduct, result.dependency) == (["rank", "b"], 1)
