"""Replays a real history: are the test files that a commit changed near the top of the ranking for its sources?"""

import difflib
import math
import os
import random
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from benchmarks.figures import Figure
from orchestrator.git import Repository
from orchestrator.model.records import TestRecord
from orchestrator.selection.cochange import COMMITS_READ, Companions, recent_commits
from orchestrator.selection.ranking import RiskFactors

_CLONE_VARIABLE = "TESTSET_BENCH_REPOSITORY"
_TEST_FILE = re.compile(r"(.*/)?test_[^/]*\.py")
_COMMITS_REPLAYED = 2000
_TOP = 0.1


def measure() -> Iterator[Figure]:
    clone = os.environ.get(_CLONE_VARIABLE)
    if not clone:
        print(f"  skipped: set {_CLONE_VARIABLE} to a clone of a Python project, such as pallets/flask")
        return
    repository = Repository(Path(clone))
    commits = recent_commits(repository, _COMMITS_REPLAYED + COMMITS_READ)
    rng = random.Random(0)
    hits: Counter[str] = Counter()
    changed_tests = replayed = 0
    for age, commit in enumerate(commits[:_COMMITS_REPLAYED]):
        sources = [file for file in commit.files if file.endswith(".py") and not _is_for_tests(file)]
        if not sources or not any(map(_TEST_FILE.fullmatch, commit.files)):
            continue
        before = repository.entries("ls-tree", "-rz", "--name-only", f"{commit.hash}^")
        tests = [file for file in before if _TEST_FILE.fullmatch(file)]
        if not (wanted := commit.files.intersection(tests)):
            continue
        # The commit's own ancestors, since the order of a log also puts other branches' commits before it.
        earlier = set((repository.ask("rev-list", f"{commit.hash}^") or "").split())
        companions = Companions([each for each in commits[age:] if each.hash in earlier][:COMMITS_READ], sources)
        rankings = {
            "ours": {
                t: RiskFactors(co_change=companions.strength([t])).failures_per_second(TestRecord()) for t in tests
            },
            "names": {test: _name_similarity(test, sources) for test in tests},
            "random": dict.fromkeys(tests, 0.0),
        }
        hits.update({name: len(wanted & _top(scores, rng)) for name, scores in rankings.items()})
        changed_tests += len(wanted)
        replayed += 1
    if not changed_tests:
        print(f"  skipped: no commit in {clone} changes both a source file and a test_*.py")
        return
    ours, names, by_chance = (hits[name] / changed_tests for name in ("ours", "names", "random"))
    detail = f"{changed_tests:,} test files of {replayed:,} commits"
    yield Figure("changed test files in the top 10%", ours, at_least=round(max(names, by_chance), 3), detail=detail)
    yield Figure("the same, by file-name similarity", names)
    yield Figure("the same, in random order", by_chance)


def _is_for_tests(file: str) -> bool:
    return bool(_TEST_FILE.fullmatch(file) or {"tests", "testsuite"} & set(PurePosixPath(file).parts))


def _name_similarity(test: str, sources: Sequence[str]) -> float:
    subject = PurePosixPath(test).stem.removeprefix("test_")
    return max(difflib.SequenceMatcher(None, subject, PurePosixPath(source).stem).ratio() for source in sources)


def _top(scores: Mapping[str, float], rng: random.Random) -> set[str]:
    """Ties are broken by lot."""
    ranked = sorted(scores, key=lambda test: (-scores[test], rng.random()))
    return set(ranked[: math.ceil(len(ranked) * _TOP)])
