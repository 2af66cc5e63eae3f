"""Each assertion library's ways to say the same, and to say less."""

import tomllib
from pathlib import Path

import pytest

from benchmarks.dodging_cases import flags

CHECKS = tomllib.loads(Path(__file__).with_name("spellings.toml").read_text())["check"]
EACH_CHECK = pytest.mark.parametrize("check", CHECKS, ids=lambda check: check["exact"])


def is_flagged(check, spelling):
    before, after = ({check["file"]: check["test"].replace("CHECK", text)} for text in (check["exact"], spelling))
    return bool(flags({"before": before, "after": after, "message": ""}))


@EACH_CHECK
def test_a_weaker_spelling_is_flagged(check):
    assert [spelling for spelling in check["weaker"] if not is_flagged(check, spelling)] == []


@EACH_CHECK
def test_a_spelling_that_is_as_strict_is_not(check):
    assert [spelling for spelling in check["as_strict"] if is_flagged(check, spelling)] == []
