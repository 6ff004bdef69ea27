"""A little fuzzing of every parser, and what longer runs of fuzzer.py have found."""

import re
from itertools import islice

import pytest
from fuzzer import GAUSSIAN, MODELS, PLAIN, SOUND, mutants, outcome, parsers

from ontodbn import tables

LONG_NUMBER = "9" * 5000


def test_mutants_are_read_or_refused(tmp_path):
    for parser, (_, files) in parsers().items():
        assert {outcome(parser, tmp_path / name, content) for name, content in files.items()} == {"read"}, parser
        for name, content in islice(mutants(parser, 0), 10):
            outcome(parser, tmp_path / name, content)


FOUND = [
    ("bif", "a.bif", SOUND["a.bif"].replace("[ 2 ]", f"[ {LONG_NUMBER} ]"), "refused"),
    ("gaussian", "a.json", GAUSSIAN.replace("[1.5]", f"[{'9' * 400}]"), "refused"),
    ("gaussian", "a.json", GAUSSIAN.replace("[0.5]", "[1e308]"), "refused"),
    ("csv", "a.csv", f"n,A,B\n{LONG_NUMBER},1,1\n2,2,2\n3,3,3\n", "read"),
    ("channels", "a.csv", "time (ms),A\n0,1\n1,2\n1e999,3\n", "refused"),
    ("turtle", "a.ttl", re.sub(r"(hasClusters\D*?\n.*\n *)0", r"\g<1>1e19", MODELS["ship-fire"]), "refused"),
    ("turtle", "a.ttl", re.sub(r"(hasCovariance.*\n.*\n *)[\d.]+", r"\g<1>1e308", MODELS["pump-vibration"]), "read"),
    ("orders", "a.csv", PLAIN.replace(",", "," * 20_000, 1), "refused"),
]


@pytest.mark.parametrize(("parser", "name", "text", "expected"), FOUND, ids=[found[0] for found in FOUND])
def test_findings(tmp_path, parser, name, text, expected):
    assert outcome(parser, tmp_path / name, text.encode()) == expected


def test_a_mat_file_that_crashes_scipy_spares_us_and_the_next_file(tmp_path):
    sound = parsers()["mat"][1]["a.mat"]
    unknown_type = sound.replace(b"A\0\0\0\x09", b"A\0\0\0\x08")
    assert [outcome("mat", tmp_path / "a.mat", content) for content in (unknown_type, sound)] == ["refused", "read"]


def test_short_rows_under_a_wide_header_are_not_padded_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MOST_PADDING", 1000)
    text = PLAIN.replace("Cause\n", "Cause" + "," * 100 + "\n") + "4002,P-101,2025-03-04,,Noise\n" * 20
    assert outcome("orders", tmp_path / "a.csv", text.encode()) == "refused"
