"""What a change does to the code under test. A check may go when what it checks goes too."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

from orchestrator.dodging import paths
from orchestrator.dodging.reading import terms
from orchestrator.dodging.sources import Sources

_COMMENT = re.compile(r'/\*(?s:.*?)(?:\*/|\Z)|"""(?s:.*?)(?:"""|\Z)|//(?<!\S//).*|# (?<!\S# ).*')
_INLINE_TESTS = re.compile(r"#\[cfg\(.*\btest\b.*\s+(?:pub )?mod \w+\s*\{|#\[(?:\w+::)?test\b|\n[ \t]*TEST(?:_[FP])?\(")
_DECLARED = re.compile(
    r"\b(?:def|class|fn|function|struct|enum|trait|interface|type|func(?: \([^)\n]*\))?)\s+(\w+)"
    r"|^[ \t]*(?:[\w:<>\[\]*&,]+ ){1,6}[*&]?(\w+)\([^;\n]*\{$|(?:exports|prototype)\.(\w+) =",
    re.MULTILINE,
)
_RUNNER_SETTINGS = re.compile(r"(^|/)(testng\.xml|pytest\.ini|(jest|vitest|playwright|cypress)\.\w+\.\w+)$")
_PARAMETERS = re.compile(r"\(([^()]{0,400})\)")
_ANY_NUMBER = 1000
_FAILS = re.compile(r"\b(?:raise|throws?|panic|error|Err|Result|reject)\b")
_STRING = re.compile(r"""(["'])([^"'\n]{1,40})\1""")


class Product:
    def __init__(self, before: Sources, after: Sources, files: Sequence[str]) -> None:
        self._sources = before, after
        self._files = [path for path in files if _is_product(path) and not _supports_tests(path, before, after)]
        if any(path.endswith(".bzl") and paths.is_test_code(path) for path in files):
            self._files += [path for path in files if path.endswith(".bzl") and not paths.is_test_code(path)]

    @cached_property
    def _versions(self) -> list[tuple[str, str, str]]:
        """The path, old code and new code of each file whose code, not only its comments or tests, differs."""
        found = []
        for path in self._files:
            old, new = (_code(sources, path) for sources in self._sources)
            if old.split() != new.split():
                found.append((path, old, new))
        return found

    @cached_property
    def _codes(self) -> tuple[str, str]:
        return "\n".join(old for _, old, _ in self._versions), "\n".join(new for _, _, new in self._versions)

    @property
    def changed(self) -> bool:
        return bool(self._versions)

    @cached_property
    def removed(self) -> frozenset[str]:
        """The names and words that the changed files no longer have, or no longer declare."""
        old, new = self._codes
        declared = [Counter("".join(groups) for groups in _DECLARED.findall(text)) for text in (old, new)]
        stems = [{paths.stem_of(version[0]) for version in self._versions if version[side]} for side in (1, 2)]
        gone = {
            word
            for word in set(terms.TOKEN.findall(old)) - set(terms.TOKEN.findall(new))
            if word[1:] and not word.isdigit()
        }
        return frozenset(gone | set(declared[0] - declared[1]) | (stems[0] - stems[1]))

    @cached_property
    def removed_numbers(self) -> frozenset[str]:
        old, new = (frozenset(re.findall(r"\b\d+\b", code)) for code in self._codes)
        return old - new

    @cached_property
    def removed_strings(self) -> frozenset[str]:
        old, new = (frozenset(text for _, text in _STRING.findall(code) if text.strip()) for code in self._codes)
        return old - new

    @cached_property
    def _removed_texts(self) -> frozenset[str]:
        """The strings that the changed files no longer have anywhere, such as a unit that was accepted."""
        return frozenset(text for text in self.removed_strings if text not in self._codes[1])

    def mentions_removed_text(self, texts: Iterable[str]) -> bool:
        return any(removed in text for text in texts for removed in self._removed_texts)

    @cached_property
    def added(self) -> frozenset[str]:
        """The names and words that the changed files did not have."""
        old, new = self._codes
        return frozenset(terms.TOKEN.findall(new)) - frozenset(terms.TOKEN.findall(old))

    @cached_property
    def removed_parts(self) -> frozenset[str]:
        """The parts of removed names that no name has any more: `legacy`, where `LEGACY_MODE` went."""
        kept = word_parts(" ".join({word for version in self._versions for word in terms.TOKEN.findall(version[2])}))
        return word_parts(" ".join(word for word in self.removed if not word.islower() or "_" in word)) - kept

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
    def shortened(self) -> dict[str, int]:
        """The functions that take fewer arguments than they did, and how many they take now."""
        old, new = map(_most_parameters, self._codes)
        return {name: count for name, count in new.items() if count < old.get(name, 0)}

    @property
    def became_random(self) -> bool:
        return any(re.search(r"(?i)uuid|rand|^now$|time|clock|nonce", word) for word in self.added)

    @property
    def has_templates(self) -> bool:
        return any(re.search(r"\btemplate\s*<", new) for _, _, new in self._versions)

    @property
    def shrank(self) -> bool:
        return self._lines[0].total() > self._lines[1].total()


def word_parts(names: str) -> frozenset[str]:
    return frozenset(part.lower() for part in re.findall(r"[A-Z]?[a-z]{4,}|[A-Z]{4,}(?![a-z])", names)) - {
        "test",
        "error",
    }


def _most_parameters(code: str) -> dict[str, int]:
    counts: dict[str, int] = {}
    for declared in _DECLARED.finditer(code):
        if listed := _PARAMETERS.match(code, declared.end(declared.lastindex or 0)):
            name = "".join(declared.groups(""))
            parameters = [text for text in re.sub(r"<[^<>]*>|\[[^][]*\]", "", listed[1]).split(",") if text.strip()]
            count = sum(not re.fullmatch(r"\s*&?(mut )?(self|cls)\s*", text) for text in parameters)
            counts[name] = max(counts.get(name, 0), _ANY_NUMBER if re.search(r"\.\.\.|(^|, )\*", listed[1]) else count)
    return counts


def _failures_by_name(codes: Iterable[str]) -> Counter[str]:
    """How often errors are spoken of between each declaration and the next."""
    counts: Counter[str] = Counter()
    for code in codes:
        found = list(_DECLARED.finditer(code))
        for declared, end in zip(found, [*(each.start() for each in found[1:]), len(code)], strict=False):
            counts["".join(declared.groups(""))] += len(_FAILS.findall(code, declared.start(), end))
    return counts


def _is_product(path: str) -> bool:
    is_tooling = paths.is_starlark(path) or path.rpartition("/")[2].startswith(".") or path.startswith(".")
    is_tooling |= _RUNNER_SETTINGS.search(path) is not None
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
    if paths.may_declare_tests(path) and ("#[" in text or "TEST" in text) and (tests := _INLINE_TESTS.search(text)):
        text = text[: tests.start()]
    return without_comments(text)


@lru_cache(maxsize=32)
def without_comments(code: str) -> str:
    return _COMMENT.sub("", code)
