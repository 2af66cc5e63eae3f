"""Each library's file: its ways to say the same and to say less, and the names that it lists."""

import re
from pathlib import Path

import pytest

from benchmarks.dodging_cases import flags
from orchestrator import dodging
from orchestrator.dodging.data import table
from orchestrator.dodging.reading import roles
from orchestrator.dodging.reading.terms import Link

ROLES = table("roles")
EXAMPLES = [
    pytest.param(example, id=f"{library}: {example['exact']}")
    for library in roles.libraries()
    for example in table(library).get("example", ())
]


def is_flagged(example, spelling):
    before, after = ({example["file"]: example["test"].replace("CHECK", text)} for text in (example["exact"], spelling))
    return bool(flags({"before": before, "after": after, "message": ""}))


@pytest.mark.parametrize("example", EXAMPLES)
def test_a_weaker_spelling_is_flagged_and_one_that_is_as_strict_is_not(example):
    assert [spelling for spelling in example.get("weaker", ()) if not is_flagged(example, spelling)] == []
    assert [spelling for spelling in example.get("as_strict", ()) if is_flagged(example, spelling)] == []


@pytest.mark.parametrize("library", roles.libraries())
def test_a_library_has_examples_and_only_known_roles(library):
    sections = dict(table(library))
    examples = sections.pop("example")
    assert all(each.keys() - {"file", "test", "exact"} <= {"weaker", "as_strict"} for each in examples)
    assert [(name, role) for name, listed in sections.items() for role in listed if role not in ROLES[name]] == []


def test_every_role_has_names():
    files = [table(library) for library in roles.libraries()]
    found = {(name, role) for file in files for name in ROLES for role in file.get(name, ())}
    assert {(name, role) for name, listed in ROLES.items() for role in listed} == found


def test_the_code_asks_for_just_the_roles_that_are_listed():
    code = " ".join(path.read_text() for path in Path(dodging.__file__).parent.rglob("*.py"))
    assert set(re.findall(r'\.is_a\("(\w+)"', code)) == ROLES["calls"].keys()
    assert set(re.findall(r'(?:[^.]is_a\(|names\("words", )"(\w+)"', code)) == ROLES["words"].keys()
    assert set(re.findall(r'\bmentions\("(\w+)"', code)) <= table("phrases")["phrases"].keys()


@pytest.mark.parametrize("text", ["is_arm", "ON_ARM", "isARMHost", "runs on arm64", "kIsMacOS", "cfg.NoIPv6"])
def test_a_phrase_is_found_among_the_words_of_an_identifier(text):
    assert roles.mentions("surroundings", text)


@pytest.mark.parametrize("text", ["alarm_enabled", "isWarm", "trace", "researchMode", "cancelled", "chroot"])
def test_a_phrase_is_not_found_within_a_word(text):
    assert not roles.mentions("surroundings", text)


def test_the_earliest_assertion_in_a_chain_decides_its_style():
    links = [Link("Eventually", ()), Link("Should", ())]
    assert roles.Chain(links).meaning("assertions") == ("fluent", 0)
