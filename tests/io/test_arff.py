"""The ARFF reader: Weka and KEEL syntax, date patterns, and errors with line numbers."""

from collections import defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SAMPLES, get_binned_labels, run_cli, run_cli_json

import rsr

HEADER = """% about
@RELATION r
@attribute 'a b' { p, q , '?', 'x, y'}
@Attribute n REAL [0, 9]
@attribute d {no,yes}
@data
"""
ROWS_BY_STYLE = {
    "plain": "p,0,no\n'x, y',2.5,yes\n'?',?,no\n?,0,no\n",
    "spaced": "p , 0 , no\r\n\r\n% comment\r\n\"x, y\", 2.5, 'yes'\r\n'?', ?, no\r\n?, 0, no",
    "mixed delimiters": "p\t0\tno,\n'x\\054 y' 2.5 yes % comment, here\n'?',?,no\n?,0,no\n",
    "sparse": "{}\n{0 'x, y', 1 2.5, 2 yes}\n{0 '?',1 ?}\n{0 ?}\n",
}
VALID_TEXTS = [*(HEADER + rows for rows in ROWS_BY_STYLE.values()), (SAMPLES / "faults.arff").read_text()]
CORRUPT_FRAGMENTS = [b"", *(bytes([byte]) for byte in b"{}'\"%\\,?@ \n\r\0\xff9"), b"@data\n", b" date ", b"1e999"]

LABEL_BY_TOKEN = {
    "p": "p",
    "'p'": "p",
    "P": "P",
    "?": None,
    "'?'": "?",
    "'x, y'": "x, y",
    '"x, y"': "x, y",
    "'50%'": "50%",
    "'{z}'": "{z}",
    r"'it\'s'": "it's",
    '"it\'s"': "it's",
    r"'a\\b'": "a\\b",
    r"'a\tb'": "a\tb",
}


def get_decision_labels(dataset):
    return [dataset.binned.decision.get_label(code) for code in dataset.binned.classes]


@pytest.mark.parametrize("style", ROWS_BY_STYLE)
@pytest.mark.parametrize("name", ["t.ARFF", "t.txt"])
def test_every_row_style_gives_same_table(write, style, name):
    dataset = rsr.read_table(write(HEADER + ROWS_BY_STYLE[style], name))
    assert get_binned_labels(dataset) == {"a b": ["p", "x, y", "?", None], "n": ["0", "2.5", None, "0"]}
    assert get_decision_labels(dataset) == ["no", "yes", "no", "no"]


@given(
    st.lists(st.tuples(*[st.sampled_from(list(LABEL_BY_TOKEN))] * 2), min_size=1, max_size=6),
    st.sampled_from(["{},{},k", "{} , {}\tk", "{},{},k % it's, a comment", "{{0 {}, 1 {}}}", "{},{},k,{{1}}"]),
    st.sampled_from(["\n", "\r\n", "\n\n% comment\n"]),
)
def test_quoted_and_escaped_tokens_are_decoded_in_every_row_style(tmp_path_factory, rows, row_template, line_ending):
    label_list = ",".join(token for token in LABEL_BY_TOKEN if token != "?")
    lines = [f"@attribute a {{{label_list}}}", "@attribute b string", "@attribute d {k}", "@data"]
    lines += [row_template.format(*row) for row in rows]
    path = tmp_path_factory.getbasetemp() / "tokens.arff"
    path.write_text(line_ending.join(lines), newline="")
    expected = {name: [LABEL_BY_TOKEN[row[index]] for row in rows] for index, name in enumerate("ab")}
    assert get_binned_labels(rsr.read_table(path, keep_ids=True)) == expected


def test_declared_labels_are_neither_merged_nor_binned(write):
    labels = ["Yes", "yes", "1.0", *map(str, range(40))]
    header = f"@relation r\n@attribute a {{{','.join(labels)}}}\n@attribute d {{k}}\n@data\n"
    path = write(header + "".join(f"{label},k\n" for label in labels * 2), "t.arff")
    assert get_binned_labels(rsr.read_table(path)) == {"a": labels * 2}


def test_label_list_can_span_lines(write):
    path = write("@attribute a {p, % comment\n q,\n r}\n@attribute d {k}\n@data\nr,k\nq,k\n{}\n", "t.arff")
    assert get_binned_labels(rsr.read_table(path)) == {"a": ["r", "q", "p"]}


def test_row_weights_apply_to_dependency(write):
    document = run_cli_json("core", write(HEADER + "p,0,no,{0.5}\np,0,yes\nq,0,yes,{4.5}\nq,0,no,{0}\n", "t.arff"))
    assert document["table"]["rows"] == 3
    assert document["full_dependency"] == 4.5 / (0.5 + 1 + 4.5)


def test_keel_header_declares_inputs_and_output(write):
    header = "@attribute c{x,y}\n@attribute a real[0,1]\n@attribute b integer [0,9]\n@inputs a\n@outputs c\n@data\n"
    dataset = rsr.read_table(write(header + "x, 0.5, 1\ny, <null>, 2\n", "t.dat"))
    assert get_binned_labels(dataset) == {"a": ["0.5", None]}
    assert dataset.binned.decision.name == "c"


def test_relational_attribute_is_ignored(write):
    header = "@attribute bag relational\n@attribute in numeric\n@end bag\n@attribute a {p}\n@attribute d {k}\n@data\n"
    table = run_cli_json("core", write(header + "'1\\n2',p,k\n", "t.arff"))["table"]
    assert (table["ignored"], table["attributes"], table["decision"]) == (["bag"], ["a"], "d")


@pytest.mark.parametrize(
    ("row", "expected_message"),
    [
        ("P,0,no", "'P' is not a declared label"),
        ("'y, x',0,no", ": 'y, x' is not a declared label"),
        ("p,0,no,no", "found 4 values"),
        ("p,,no", "found 2 values"),
        ("p,zero,no", "holds numbers, but this cell is 'zero'"),
        ("'p,0,no", "quote is not closed"),
        ("p,{0,no", "brace is misplaced"),
        ("{3 p}", "sparse row is malformed"),
        ("{0 p, 0 q}", "sparse row is malformed"),
        ("{0 p, 1}", "sparse row is malformed"),
        ("p,0,no,{-1}", "weight is '-1'"),
        ("p,0,no,{1e999}", "weight is '1e999'"),
    ],
)
def test_invalid_row_error_names_line_and_cause(write, row, expected_message):
    result = run_cli("core", write(f"{HEADER}p,0,no\n% comment\n{row}\n", "t.arff"))
    assert result.exit_code == 3
    assert "line 9: " in result.stderr
    assert expected_message in result.stderr


@pytest.mark.parametrize(
    ("text", "expected_line", "expected_message"),
    [
        ("@relation r\n@data\np\n", 2, "@data is misplaced"),
        ("@attribute a {p}\n@data p\n", 2, "@data is misplaced"),
        ("@relation r\n\n@atribute a {p}\n@data\n", 3, "expected @relation, @attribute or @data"),
        ("@relation r\n@attribute a float\n@data\n", 2, "no attribute name and type"),
        ("@attribute a {p,\n@attribute d {k}\n@data\n", 2, "labels of 'a' are not closed"),
        ("@relation r\n@attribute a {p}\n", 2, "ends before @data"),
    ],
)
def test_invalid_header_error_names_line_and_cause(write, text, expected_line, expected_message):
    with pytest.raises(rsr.InputError, match=expected_message) as raised:
        rsr.read_table(write(text, "t.arff"))
    assert raised.value.line == expected_line


@st.composite
def generate_corrupt_files(draw):
    """Generate the bytes of a valid file with up to four ranges replaced by `CORRUPT_FRAGMENTS`."""
    content = draw(st.sampled_from(VALID_TEXTS)).encode()
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(content)))
        end = start + draw(st.sampled_from([0, 1, 5, 999]))
        content = content[:start] + draw(st.sampled_from(CORRUPT_FRAGMENTS)) + content[end:]
    return content


def count_consistent_rows(dataset, attribute_names):
    """Return the number of rows whose values of `attribute_names` determine the decision."""
    labels = get_binned_labels(dataset)
    decisions_by_key = defaultdict(list)
    for row_index, decision in enumerate(get_decision_labels(dataset)):
        decisions_by_key[tuple(labels[name][row_index] for name in attribute_names)].append(decision)
    return sum(len(decisions) for decisions in decisions_by_key.values() if len(set(decisions)) == 1)


@settings(max_examples=400)
@given(generate_corrupt_files())
def test_corrupt_file_gives_valid_reduct_or_error_with_location(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "corrupt.arff"
    path.write_bytes(content)
    try:
        dataset = rsr.read_table(path)
        result = rsr.reduce(dataset)
    except rsr.InputError as error:
        location_path, line_number, remedy = error.path, error.line, error.fix
    else:
        expected_count = count_consistent_rows(dataset, result.table.attributes)
        assert result.is_reduct
        assert count_consistent_rows(dataset, result.reduct) == expected_count
        for name in result.reduct:
            assert count_consistent_rows(dataset, set(result.reduct) - {name}) < expected_count
        return
    assert location_path == str(path)
    assert line_number is None or 1 <= line_number <= max(len(content.splitlines()), 1)
    assert remedy


def format_date_file(pattern, cell):
    return f'@relation r\n@attribute t date "{pattern}"\n@attribute d {{k}}\n@data\n"{cell}",k\n'


def test_single_quoted_date_pattern_is_applied(write):
    text = format_date_file("dd/MM/yyyy HH:mm", "01/02/2024 10:30").replace('"', "'")
    assert get_binned_labels(rsr.read_table(write(text, "t.arff"))) == {"t": ["2024-02-01 10:30:00"]}


@pytest.mark.parametrize(
    ("pattern", "cell", "expected"),
    [
        ("dd/MM/y", "01/02/2020", "2020-02-01"),
        ("MM/dd/y", "01/02/2020", "2020-01-02"),
        ("d/M/yyyy H:m:s", "1/2/2020 3:4:5", "2020-02-01 03:04:05"),
        ("dd/MM/yyyy HH:mm:ss.S", "01/02/2020 03:04:05.5", "2020-02-01 03:04:05.005000"),
        ("dd/MM/yyyy kk:mm", "01/02/2020 24:30", "2020-02-01 00:30:00"),
        ("yyyyMMddHHmm", "202002010304", "2020-02-01 03:04:00"),
        ("EEE, d MMM yy h 'o''clock' a", "Sat, 1 Feb 20 12 o'clock AM", "2020-02-01"),
        ("yyyy-DDD K:mm a Z", "2020-032 0:30 PM +0130", "2020-02-01 11:00:00"),
        ("dd/MM/yyyy", "2020-02-01", "2020-02-01"),
    ],
)
def test_date_pattern_follows_java_simple_date_format(write, pattern, cell, expected):
    path = write(format_date_file(pattern, cell), "t.arff")
    assert get_binned_labels(rsr.read_table(path)) == {"t": [expected]}


@pytest.mark.parametrize(
    ("pattern", "cell", "expected_message"),
    [
        ("yyyy-ww", "2020-05", "line 2: 'ww'"),
        ("dd/MM/yyyy", "02/13/2020", "line 5: .*'dd/MM/yyyy'.*02/13/2020"),
        ("dd.MM.yy", "1/2/20", "line 5: .*'dd.MM.yy'.*1/2/20"),
    ],
)
def test_unsupported_pattern_or_mismatched_date_is_an_error(write, pattern, cell, expected_message):
    with pytest.raises(rsr.InputError, match=expected_message):
        rsr.read_table(write(format_date_file(pattern, cell), "t.arff"))


def test_invalid_date_is_quoted_once(write):
    header = "@relation r\n@attribute t date 'yyyy-MM-dd HH'\n@attribute d {no,yes}\n@data\n"
    with pytest.raises(rsr.InputError, match=r"line 6: .* but this cell is '2024-13-01 10'\."):
        rsr.read_table(write(f"{header}'2024-01-01 10',no\n'2024-13-01 10',yes\n", "t.arff"))


@pytest.mark.parametrize("label", ["山田\u3000太郎", "p\xa0q", "\u3000r\xa0", "\u3000"])
@pytest.mark.parametrize("row_template", ["{},a", "{} a", "{{0 {}}}"], ids=["commas", "spaces", "sparse"])
def test_only_ascii_spaces_separate_values(write, label, row_template):
    header = f"@relation r\n@attribute x\xa0y {{r,{label}}}\n@attribute d {{a,b}}\n@data\n"
    attribute = rsr.read_table(write(header + row_template.format(label) + "\nr,b\n", "t.arff")).binned.attributes[0]
    assert (attribute.name, set(attribute.labels)) == ("x\xa0y", {label, "r"})
