"""What a shell's words and tests come to, given the variables that are known."""

import re
from collections.abc import Iterator, Mapping

from tree_sitter import Node

from orchestrator.dodging.jobs.expressions import evaluate
from orchestrator.dodging.reading.lowering import text_of

UNKNOWN = "\0"
"""Stands for text that only a real run would tell."""
_VARIABLE = re.compile(r"\$(\w+|[?!@*#])|\$\{(#?)(\w+|\?)(?:\[([^\]]*)\])?(?::?[-=]([^{}]*))?\}")
_SIGNS = {"-eq": "==", "=": "==", "-ne": "!=", "-lt": "<", "-le": "<=", "-gt": ">", "-ge": ">=", "-a": "&&", "-o": "||"}
_SIGNS |= {"-z": "'' ==", "-n": "'' !="} | {sign: sign for sign in ("==", "!=", "&&", "||", "!", "(", ")")}
_LONGEST_VALUE = 200


def expand(word: str, variables: Mapping[str, str], unset: str = UNKNOWN) -> str:
    def value(use: re.Match[str]) -> str:
        name = use[1] or use[3]
        found = variables.get(name, unset)
        if name == "PIPESTATUS" and use[4] not in ("@", "*"):
            return dict(enumerate(found.split())).get(int(use[4]) if (use[4] or "").isdecimal() else 0, UNKNOWN)
        if use[2]:  # a length, of which it only matters whether it is 0
            return "1" if found.strip(UNKNOWN) else found or "0"
        return use[5] if use[5] and not found else found

    if word.strip('"').startswith("$(("):
        return _spelled(calculate(word.strip('"')[1:], variables))
    text = re.sub(r"(?s)[$`].*|[\"']", lambda rest: UNKNOWN * (rest[0][0] in "$`"), _VARIABLE.sub(value, word))
    return text if len(text) < _LONGEST_VALUE else text[:_LONGEST_VALUE] + UNKNOWN


def calculate(expression: str, variables: Mapping[str, str]) -> int | None:
    sum_ = expand(re.sub(r"(?<![\w${#])(?=[A-Za-z_])", "$", expression), variables, unset="0")
    return result if isinstance(result := evaluate(sum_.replace(UNKNOWN, "unknown"), {}), int) else None


def holds(words: list[str]) -> bool | None:
    """What `test` says of these expanded words, or None if that is not known."""

    def operand(word: str) -> str:
        if word.isdecimal():
            return word
        is_vague = not word.strip(UNKNOWN) or not {"-n", "-z"} & set(words)
        return "unknown" if (UNKNOWN in word and is_vague) or "*" in word else repr(re.sub(r"[!&|]", "_", word))

    found = evaluate(" ".join(_SIGNS.get(word) or operand(word) for word in words), {})
    return None if found is None else found is not False and found != ""


def words_of_test(node: Node) -> Iterator[str]:
    """The grammar gives `-a` and `!` the wrong precedence, so its tree is of no use."""
    for child in node.children:
        yield from words_of_test(child) if child.type.endswith("_expression") else [text_of(child)]


def _spelled(number: int | None) -> str:
    return UNKNOWN if number is None else str(int(number))
