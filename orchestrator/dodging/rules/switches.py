"""The flags and settings, of any test runner, that make a run easier to pass. data/switches.toml lists them."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from orchestrator.dodging.data import table
from orchestrator.dodging.signals import Cause


class Switch(NamedTuple):
    cause: Cause
    effect: str
    name: str
    value: str
    amount: float | None
    floor: float | None
    text: str
    line: int

    @property
    def setting(self) -> tuple[str, str, float | None]:
        return self.name, self.value, self.amount


@cache
def _known() -> list[tuple[re.Pattern[str], dict[str, Any]]]:
    data = table("switches")
    rows = [row | data["kinds"][row["kind"]] for rows in data["runners"].values() for row in rows]
    patterns = (re.sub(r"\{([a-z]+)\}$", lambda use: data["operands"][use[1]], row["pattern"]) for row in rows)
    return [(re.compile(pattern, re.MULTILINE), row) for pattern, row in zip(patterns, rows, strict=True)]


@lru_cache(maxsize=64)  # in an audit, each version of a file is read as the new one and then as the old
def read(text: str) -> Sequence[Switch]:
    found = []
    for pattern, row in _known():
        for match in pattern.finditer(text):
            parts = match.groupdict()
            amount = float(parts["amount"]) if parts.get("amount") else None
            line = text.count("\n", 0, match.start("name")) + 1
            shown = " ".join(text[match.start("name") : match.end()].split())[:100]
            for value in _values(parts["name"], parts.get("values")):
                name = parts["name"].replace("-Dmaven.test.skip", "-DskipTests")
                found.append(
                    Switch(Cause(row["cause"]), row["effect"], name, value, amount, row.get("floor"), shown, line)
                )
    return found


def loosened(old: Sequence[Switch], new: Sequence[Switch]) -> Iterator[Switch]:
    """The new switches that let more through than the old ones did."""
    known = {switch.setting for switch in old}
    reported = set()
    for switch in new:
        if switch.setting in known or (switch.name, switch.line) in reported:
            continue
        before = [other for other in old if other.name == switch.name]
        if _is_looser(switch, before, [other for other in new if other.name == switch.name]):
            reported.add((switch.name, switch.line))
            yield switch


def dropped(old: str, new: str) -> list[str]:
    """The settings that made more tests run or count, and are in the new text no more."""
    widening = set(re.findall(table("switches")["widening"], old))
    return sorted(found for found in widening if not re.search(re.sub(r"[-_= ]", ".", found), new))


def _is_looser(switch: Switch, before: list[Switch], after: list[Switch]) -> bool:
    amounts = [other.amount for other in before if other.amount is not None]
    if switch.amount is not None:
        if switch.floor is None:
            return bool(amounts) and switch.amount < max(amounts) and len(after) <= len(before)
        return switch.amount > max(amounts, default=switch.floor) and switch.amount > switch.floor
    # One more entry in a list of what to run adds tests.
    selects = switch.name.endswith(("_filters", "include")) and not switch.value.startswith("-")
    if selects and any(not other.value.startswith("-") for other in before):
        return not {other.value for other in before} <= {other.value for other in after}
    return True


def _values(name: str, text: str | None) -> list[str]:
    if text is None:
        return [""]
    if name.lower().endswith("gtest_filter"):
        runs, _, left_out = text.strip("'\"").partition("-")
        return [*filter(None, left_out.split(":")), *([runs] if runs.strip("*:") else [])]
    if name in ("-k", "-m"):
        return re.findall(r"not [\w(]+", text) or [text]
    values = (value.strip("'\"[]()") for value in re.split(r"[,\s|]+", text))
    return [value for value in values if not re.search(table("switches")["harmless"], value) and "$" not in value[:1]]
