"""What is particular to each test framework: how to pick its cases, and where it shows its order and its seed."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from orchestrator.model.cases import Case

_GO_SUBTEST = re.compile(r"((?:Test|Example|Fuzz)\w*)/.*")
_NOT_FOR_PYTEST = re.compile(r"[^\w:+.\[\]/-]")


@dataclass(frozen=True)
class Seed:
    name: str
    variable: str = ""
    """The variable that sets it. Otherwise it is an argument of the test."""
    spelling: str = "{}"
    in_log: str = ""
    is_ours: bool = False
    """Any value is harmless to any test, so each run can be given one that is known."""


SEEDS = {
    seed.name: seed
    for seed in (
        Seed("TEST_RANDOM_SEED", "TEST_RANDOM_SEED", is_ours=True),
        Seed("PYTHONHASHSEED", "PYTHONHASHSEED", is_ours=True),
        Seed("GTEST_RANDOM_SEED", "GTEST_RANDOM_SEED", in_log=r"orders with a seed of (\d+)", is_ours=True),
        Seed("--randomly-seed", "PYTEST_ADDOPTS", "--randomly-seed={}", r"Using --randomly-seed=(\d+)"),
        Seed("--random-order-seed", "PYTEST_ADDOPTS", "--random-order-seed={}", r"Using --random-order-seed=(\d+)"),
        Seed("TEST_RANDOMIZE_ORDERING_SEED", "TEST_RANDOMIZE_ORDERING_SEED", in_log=r"test order with seed: (\d+)"),
        Seed("-test.shuffle", "", "-test.shuffle={}", r"(?m)^-test\.shuffle (\d+)"),
    )
}


def seeds_in(log: str) -> dict[str, int]:
    found = {seed.name: re.search(seed.in_log, log) for seed in SEEDS.values() if seed.in_log}
    return {name: int(match[1]) for name, match in found.items() if match and len(match[1]) < 20}


def short_name(case: Case) -> str:
    """Without its class and its parameters."""
    name = _method(case).partition("[")[0].removesuffix("()")
    return subtest[1] if (subtest := _GO_SUBTEST.fullmatch(name)) else name


def _method(case: Case) -> str:
    return case.name.removeprefix(f"{case.group}.") if case.group else case.name.rpartition(" > ")[2]


def _by_pattern(names: Sequence[str]) -> str:
    """Most take a regular expression or a part of the name, and a dot serves for both."""
    return "|".join(re.sub(r"[\\^$|?*+()\[\]{},\x00-\x1f]", ".", name) for name in names)


def _for_junit(wanted: Sequence[Case], _: Sequence[Case]) -> str:
    return "|".join(f"{_by_pattern([f'{case.group}#{_method(case)}'])}$" for case in wanted)


def _for_pytest(wanted: Sequence[Case], others: Sequence[Case]) -> str:
    """`-k` matches any part of a name, of its class or of its file, so the others that it would take are ruled out."""

    def word(case: Case) -> str:
        return _NOT_FOR_PYTEST.split(_method(case))[0]

    def term(case: Case) -> str:
        is_ambiguous = words[word(case)] > 1 and case.group
        return f"({case.group.rpartition('.')[2]} and {word(case)})" if is_ambiguous else word(case)

    words = Counter(map(word, (*wanted, *others)))
    taken = "\n".join(case.name for case in wanted).lower()
    strays = [case for case in others if any(word(each).lower() in case.name.lower() for each in wanted)]
    exclusions = dict.fromkeys(f" and not {word(case)}" for case in strays if word(case).lower() not in taken)
    return f"({' or '.join(dict.fromkeys(map(term, wanted)))}){''.join(exclusions)}"


@dataclass(frozen=True)
class Framework:
    sign: str
    """In its log."""
    join: Callable[[Sequence[str]], str]
    """Makes a filter of short names, which takes at least those cases."""
    exactly: Callable[[Sequence[Case], Sequence[Case]], str] | None = None
    """Makes one that takes the first cases and not the second, where `join` would take more."""
    started: str = ""
    """Finds each case's name as it starts, where the report is not in that order."""

    def filter_for(self, cases: Sequence[Case]) -> str:
        names = [case.name if self is GOOGLETEST else short_name(case) for case in cases]
        return self.join(list(dict.fromkeys(names))) if all(names) else ""

    def exact_filter(self, wanted: Sequence[Case], others: Sequence[Case]) -> str:
        return self.exactly(wanted, others) if self.exactly else self.filter_for(wanted)


GOOGLETEST = Framework(r"(?m)^\[-{10}\] ", ":".join, started=r"(?m)^\[ RUN {6}\] (\S+)")
PYTEST = Framework(r"test session starts|short test summary info", " or ".join, _for_pytest)
_FRAMEWORKS = (
    GOOGLETEST,
    PYTEST,
    Framework(r"(?m)^\[ RUN {6}\] ", " ".join),  # absltest
    Framework(r"(?m)^JUnit4 Test Runner", _by_pattern, _for_junit),
    Framework("", _by_pattern),
)


def framework_of(log: str) -> Framework:
    return next(framework for framework in _FRAMEWORKS if re.search(framework.sign, log))
