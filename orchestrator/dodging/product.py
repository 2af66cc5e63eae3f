"""What a change does to the code under test. A check may go when what it checks goes too."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

from orchestrator.dodging import paths
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.roles import mentions
from orchestrator.dodging.sources import Sources

_COMMENT = re.compile(r'/\*(?s:.*?)(?:\*/|\Z)|"{3}(?s:.*?)(?:"{3}|\Z)|//(?<!\S//).*|# (?<!\S# ).*')
# Where the tests begin in a Rust or C++ file that also holds code.
_INLINE_TESTS = re.compile(r"#\[cfg\(.*\btest\b.*\s+(?:pub )?mod \w+\s*\{|#\[(?:\w+::)?test\b|\n[ \t]*TEST(?:_[FP])?\(")
# The one group is the name: after a keyword, after a C++ or Java type, or as a JavaScript property.
_DECLARATION = re.compile(
    r"\b(?:def|class|fn|function|struct|enum|trait|interface|type|func(?: \([^)\n]*\))?)\s+(\w+)"
    r"|^[ \t]*(?:[\w:<>\[\]*&,]+ ){1,6}[*&]?(\w+)\([^;\n]*\{$"
    r"|(?:exports|prototype)\.(\w+) =",
    re.MULTILINE,
)
_SHORT_STRING = re.compile(r"""(["'])([^"'\n]{1,40})\1""")
_REPORTS_ERROR = re.compile(r"\b(?:raise|throws?|panic|error|Err|Result|reject)\b")
# What follows a declared name: its parameters, and the closing bracket unless another one opens first.
_PARAMETERS = re.compile(r"\(([^()]*)(\)?)")
_TAKES_ANY_NUMBER = re.compile(r"\.\.\.|(^|,)\s*\*")
_RECEIVER = re.compile(r"\s*&?(mut )?(self|cls)\s*")


class Product:
    def __init__(self, before: Sources, after: Sources, files: Sequence[str]) -> None:
        self._before, self._after = before, after
        self._files = [path for path in files if _is_product(path) and not _supports_tests(path, before, after)]
        if any(path.endswith(".bzl") and paths.is_test_code(path) for path in files):
            self._files += [path for path in files if path.endswith(".bzl") and not paths.is_test_code(path)]

    @cached_property
    def _versions(self) -> list[tuple[str, str, str]]:
        """The path, old code and new code of each file whose code, not only its comments or tests, differs."""
        versions = ((path, _code(self._before, path), _code(self._after, path)) for path in self._files)
        return [(path, old, new) for path, old, new in versions if old.split() != new.split()]

    @cached_property
    def _codes(self) -> tuple[str, str]:
        return "\n".join(old for _, old, _ in self._versions), "\n".join(new for _, _, new in self._versions)

    @property
    def changed(self) -> bool:
        return bool(self._versions)

    @cached_property
    def _words(self) -> list[frozenset[str]]:
        return [frozenset(terms.TOKEN.findall(code)) for code in self._codes]

    @cached_property
    def added(self) -> frozenset[str]:
        """The names and words that the changed files did not have."""
        return self._words[1] - self._words[0]

    @cached_property
    def removed(self) -> frozenset[str]:
        """The names and words that the changed files no longer have, or no longer declare."""
        declared = [Counter(map("".join, _DECLARATION.findall(code))) for code in self._codes]
        stems = [{paths.stem_of(version[0]) for version in self._versions if version[side]} for side in (1, 2)]
        gone = frozenset(word for word in self._words[0] - self._words[1] if word[1:] and not word.isdigit())
        return gone.union(declared[0] - declared[1], stems[0] - stems[1])

    @cached_property
    def declared(self) -> frozenset[str]:
        """The functions and types that the changed files now declare."""
        return frozenset(map("".join, _DECLARATION.findall(self._codes[1])))

    @cached_property
    def removed_numbers(self) -> frozenset[str]:
        return frozenset(filter(str.isdigit, self._words[0] - self._words[1]))

    @cached_property
    def _removed_strings(self) -> dict[str, bool]:
        """Each string that the code no longer has, and whether its text is gone from longer strings and names too."""
        old, new = ({text for _, text in _SHORT_STRING.findall(code) if text.strip()} for code in self._codes)
        return {text: text not in self._codes[1] for text in old - new}

    def mentions_removed_text(self, texts: Iterable[str], is_announced: bool = False) -> bool:
        """Such as a unit that was accepted. Unless its removal is announced, no trace of it may be left."""
        removed = [string for string, is_gone in self._removed_strings.items() if is_gone or is_announced]
        return any(string in text for text in texts for string in removed)

    @cached_property
    def _lines(self) -> tuple[Counter[str], Counter[str]]:
        old, new = (
            Counter(line.strip() for version in self._versions for line in version[side].split("\n") if line.strip())
            for side in (1, 2)
        )
        return old - new, new - old

    @cached_property
    def edited(self) -> frozenset[str]:
        """The words on the lines that were added or taken out."""
        return frozenset(terms.TOKEN.findall(" ".join([*self._lines[0], *self._lines[1]])))

    @cached_property
    def fails_less(self) -> frozenset[str]:
        """The functions and types that have fewer ways to report an error than they had."""
        old, new = (_failures_by_name(version[side] for version in self._versions) for side in (1, 2))
        return frozenset(old - new)

    @cached_property
    def _shortened(self) -> dict[str, float]:
        """The functions that take fewer arguments than they did, and how many they take now."""
        old, new = map(_most_arguments, self._codes)
        return {name: count for name, count in new.items() if count < old.get(name, 0)}

    def lost_parameter_of(self, code: terms.Term) -> bool:
        """Whether the code gives a function an argument that it no longer takes."""
        calls = (part.parts for part in terms.descend(code) if part.kind == "call")
        return any(len(arguments) > self._shortened.get(callee.text, math.inf) for callee, *arguments in calls)

    @property
    def became_random(self) -> bool:
        return any(mentions("random", name) for name in self.added)

    @property
    def has_templates(self) -> bool:
        return any(re.search(r"\btemplate\s*<", new) for _, _, new in self._versions)

    @property
    def shrank(self) -> bool:
        return self._lines[0].total() > self._lines[1].total()


def _most_arguments(code: str) -> dict[str, float]:
    """How many each function takes, in its longest overload. A list that cannot be counted may take any number."""
    most: dict[str, float] = {}
    for declared in _DECLARATION.finditer(code):
        if listed := _PARAMETERS.match(code, declared.end(declared.lastindex or 0)):
            name, parameters = "".join(declared.groups("")), re.sub(r"<[^<>]*>|\[[^][]*\]", "", listed[1])
            count = sum(not _RECEIVER.fullmatch(each) for each in parameters.split(",") if each.strip())
            is_open = not listed[2] or _TAKES_ANY_NUMBER.search(parameters)
            most[name] = max(most.get(name, 0), math.inf if is_open else count)
    return most


def _failures_by_name(codes: Iterable[str]) -> Counter[str]:
    """How often errors are spoken of between each declaration and the next."""
    counts: Counter[str] = Counter()
    for code in codes:
        found = list(_DECLARATION.finditer(code))
        for declared, end in zip(found, [*(each.start() for each in found[1:]), len(code)], strict=False):
            counts["".join(declared.groups(""))] += len(_REPORTS_ERROR.findall(code, declared.start(), end))
    return counts


def _is_product(path: str) -> bool:
    is_hidden = path.startswith(".") or path.rpartition("/")[2].startswith(".")
    is_tooling = is_hidden or paths.is_starlark(path) or paths.is_of_kind("runner_settings", path)
    return not (paths.is_test_code(path) or paths.is_prose(path) or is_tooling or "testdata/" in path)


def _supports_tests(path: str, before: Sources, after: Sources) -> bool:
    if paths.is_script(path):
        return before.is_test_script(path)
    sources = before if after.data(path) is None else after
    return sources.is_test_code(path) and not paths.declares_tests(sources.data(path) or b"")


def _code(sources: Sources, path: str) -> str:
    text = sources.text(path)
    if not text and path in sources.unparsed:  # too large to read, so taken to have changed
        return str(id(sources))
    may_have_tests = paths.may_declare_tests(path) and ("#[" in text or "TEST" in text)
    tests = _INLINE_TESTS.search(text) if may_have_tests else None
    return without_comments(text[: tests.start()] if tests else text)


@lru_cache(maxsize=32)
def without_comments(code: str) -> str:
    return _COMMENT.sub("", code)
