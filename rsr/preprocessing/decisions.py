"""Combines several decision columns into one, whose classes are the combinations of their values."""

import json
import re
from collections.abc import Iterable, Sequence

import numpy as np

from rsr.base.arrays import IntArray, get_code_dtype
from rsr.base.table import DECISION_SEPARATOR, Attribute, Encoding, Label

_COMPONENT_PATTERN = re.compile(r'(?:^| \| )("(?:[^"\\]|\\.)*"|[^|]*?)(?= \| |$)', re.DOTALL)


def format_joint_class(labels: Iterable[Label]) -> str:
    """Return the class label for `labels`, which has one value per decision column.

    >>> format_joint_class(["p", "(1, 2]", "a|b"])
    'p | (1, 2] | "a|b"'
    """
    return DECISION_SEPARATOR.join(map(_quote_if_ambiguous, labels))


def _quote_if_ambiguous(label: Label) -> str:
    text = label or ""
    has_special_characters = "|" in text or "\n" in text or text.startswith('"')
    needs_quotes = not text or text != text.strip() or has_special_characters
    return json.dumps(text, ensure_ascii=False) if needs_quotes else text


def split_joint_class(label: str, decision_count: int) -> list[str]:
    """Return the values of the `decision_count` decision columns in the class `label`.

    >>> split_joint_class('p | (1, 2] | "a|b"', 3), split_joint_class("a | b", 1)
    (['p', '(1, 2]', 'a|b'], ['a | b'])
    """
    if decision_count == 1:
        return [label]
    return [json.loads(text) if text.startswith('"') else text for text in _COMPONENT_PATTERN.findall(label)]


def combine_decisions(decisions: Sequence[tuple[Attribute, IntArray]]) -> tuple[Attribute, IntArray]:
    """Return the attribute and codes with one class per combination that occurs in the encoded `decisions`."""
    if len(decisions) == 1:
        return decisions[0]
    classes: IntArray = np.zeros(len(decisions[0][1]), np.int64)
    first_rows: IntArray = classes[:0]
    for attribute, codes in decisions:
        _, first_rows, classes = np.unique(
            classes * attribute.value_count + codes, return_index=True, return_inverse=True
        )
    labels = ([attribute.get_label(code) for code in codes[first_rows].tolist()] for attribute, codes in decisions)
    joint_attribute = create_joint_attribute([attribute.name for attribute, _ in decisions], zip(*labels, strict=True))
    return joint_attribute, classes.astype(get_code_dtype(len(first_rows)))


def create_joint_attribute(names: Sequence[str], combinations: Iterable[Sequence[Label]]) -> Attribute:
    """Return the decision attribute whose classes are the value `combinations` of the columns `names`."""
    encoding = Encoding(DECISION_SEPARATOR.join(names), "nominal", verbatim=True)
    return Attribute(encoding, tuple(map(format_joint_class, combinations)))
