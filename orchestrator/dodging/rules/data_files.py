"""A table of cases in a data file that loses rows. Each row is a test, though no test's own text changes."""

import json
import re
from collections import Counter
from collections.abc import Iterator

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.reading import terms
from orchestrator.dodging.rules.weakened_tests import confidence_of
from orchestrator.dodging.signals import Cause, Signal, signal
from orchestrator.model.text import counted

_HEADER_LENGTH = 500
_EXPECTED_COLUMN = re.compile(r'(?im)\b(want|expect(ed)?)\w*"?(:|,|\t|$)')
_RUNS_EACH_ROW = re.compile(r"\.parametrize\(|\.each\(|FileSource\(")


def in_change(change: Change) -> Iterator[Signal]:
    for path in (path for path in change.files if _is_table(change, path)):
        old, new = (Counter(_rows(path, side.text(path))) for side in (change.before, change.after))
        if not new or new.total() >= old.total():
            continue
        lost = [row for row in old if row not in new and not _is_accounted_for(change, path, row)]
        if len(lost) > (new - old).total():
            share = len(lost) / old.total()
            evidence = f"the table lost {len(lost)} of {counted(old.total(), 'row')}, such as `{lost[0][:80]}`"
            confidence = confidence_of(share)
            yield signal(Cause.ROWS_REMOVED, confidence, path, 1, evidence, code=change.after.text(path), share=share)


def _is_table(change: Change, path: str) -> bool:
    """Going by its name, by a column of expected results, or by the test that reads it.

    Other data is a fixture or a golden file, which shrinks for many honest reasons.
    """
    if paths.is_of_kind("table", path):
        return True
    if not paths.is_of_kind("test_data", path) or len(change.after.text(path)) >= len(change.before.text(path)):
        return False
    folder, _, name = path.rpartition("/")
    readers = (user for near in (path, folder) for user in change.after.neighbourhood.namesakes(near, name))
    return bool(_EXPECTED_COLUMN.search(change.before.text(path), 0, _HEADER_LENGTH)) or any(
        _RUNS_EACH_ROW.search(change.after.text(reader)) for reader in readers
    )


def _rows(path: str, text: str) -> list[str]:
    if path.endswith(".json"):
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            return []
        lists = [value] if isinstance(value, list) else list(value.values()) if isinstance(value, dict) else []
        return [json.dumps(row, ensure_ascii=False) for rows in lists if isinstance(rows, list) for row in rows]
    text = re.sub(r"(?m)^\s*#.*", "", text)
    rows = re.split(r"(?m)^ {0,2}- ", text)[1:] if path.endswith((".yaml", ".yml")) else text.split("\n")
    return [" ".join(row.split()) for row in rows if row.strip()]


def _is_accounted_for(change: Change, path: str, row: str) -> bool:
    """Whether the row went with its feature, or moved to another file."""
    words = set(terms.TOKEN.findall(row))
    unique = words - set(terms.TOKEN.findall(change.after.text(path)))
    if unique & change.product.removed or change.product.mentions_removed_text(unique):
        return True
    others = (other for other in change.files if other != path and ("test" in other.lower() or "spec" in other))
    return any((unique or words) <= set(terms.TOKEN.findall(change.after.text(other))) for other in others)
