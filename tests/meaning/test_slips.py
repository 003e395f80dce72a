"""Each derivation in `slips.md` is confirmed as it should be written, and accused with its slip."""

import re
from pathlib import Path

import pytest

from derive.documents.read import read_text
from derive.verify import check

SLIP = re.compile(r"«(?P<right>.*?)‖(?P<wrong>.*?)»")
CASES = dict(
    case.split("\n", 1)
    for case in re.split(r"(?m)^## ", Path(__file__).with_name("slips.md").read_text(encoding="utf-8"))[1:]
)


def results(title, version):
    return check.check_document(read_text(SLIP.sub(lambda slip: slip[version], CASES[title])))


@pytest.mark.parametrize("title", CASES)
def test_the_right_version_is_confirmed(title):
    assert {result.verdict in ("proved", "tested") for result in results(title, "right")} == {True}


@pytest.mark.parametrize("title", CASES)
def test_the_slip_is_found_at_its_line(title, monkeypatch):
    monkeypatch.setattr(check, "MAX_CORRECTIONS", 0)
    wrong = [result.place for result in results(title, "wrong") if result.verdict == "wrong"]
    line = CASES[title].partition("«")[0].count("\n") + 1
    assert [place.source.position(place.start)[0] for place in wrong] == [line]
