"""What the names in a test mean, by the files in `data/libraries/`. `data/roles.toml` explains how they are written."""

import re
from functools import cache, lru_cache
from importlib import resources

from orchestrator.dodging import data
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.terms import Link, Term

# Enough for the distinct names of a large project, and a bound on the memory of a long audit.
_REMEMBERED = 1 << 16
_GLOB = str.maketrans({"*": r"\w*", "#": r"\d*", "{": "(?:", ",": "|", "}": ")", " ": r"[^\w\n]?"})
_STEP = re.compile(r"(>?)(~?)([^.(]+)(?:\((.*?)\))?\.?")
_BETWEEN_WORDS = re.compile(r"_|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class Chain:
    """A chain such as `a.b(c).d(e)`, with the name and the arguments of its last link."""

    def __init__(self, links: list[Link], term: Term = terms.NOTHING) -> None:
        self.links, self.term = links, term
        self.name, self.word, self.arguments = links[-1].name, links[-1].word, links[-1].arguments or ()
        self._shape = "".join(map(_shape_of, links))

    @classmethod
    def of(cls, term: Term) -> "Chain":
        return cls(terms.chain(term), term)

    def is_a(self, role: str) -> bool:
        return _any_chain(role).fullmatch(self._shape) is not None

    def meaning(self, section: str) -> tuple[str, int]:
        """The role that begins earliest in the chain, and the link at which it does."""
        return _earliest(section, self._shape)


@cache
def libraries() -> list[str]:
    files = resources.files(data).joinpath("libraries").iterdir()
    return sorted(f"libraries/{file.name.removesuffix('.toml')}" for file in files if file.name.endswith(".toml"))


@lru_cache(maxsize=_REMEMBERED)
def meaning(section: str, word: str) -> str:
    """The first role of the section that lists the word, if one does."""
    return next((role for role in data.table("roles")[section] if names(section, role).fullmatch(word)), "")


def is_a(role: str, word: str) -> bool:
    return names("words", role).fullmatch(word) is not None


@lru_cache(maxsize=_REMEMBERED)
def mentions(role: str, text: str, section: str = "phrases") -> bool:
    """Whether whole words of the text make one of the role's phrases: `isArm` mentions "arm", and `alarm` does not."""
    return names(section, role, r"\b").search(f"{text.lower()}\n{in_words(text)}") is not None


def in_words(text: str) -> str:
    """`is mac os()` for `isMacOS()`."""
    return _BETWEEN_WORDS.sub(" ", text).lower().strip()


@cache
def names(section: str, role: str, edge: str = "") -> re.Pattern[str]:
    return re.compile(edge + pattern(role, section) + edge, re.MULTILINE)


def pattern(role: str, section: str = "phrases") -> str:
    return f"(?:{'|'.join(_entries(section, role)).translate(_GLOB)})"


def _entries(section: str, role: str) -> list[str]:
    files = ["phrases"] if section == "phrases" else libraries()
    return list(dict.fromkeys(entry for file in files for entry in data.table(file).get(section, {}).get(role, ())))


def _shape_of(link: Link) -> str:
    kinds = "" if link.arguments is None else f"({''.join([f'{part.kind},' for part in link.arguments])})"
    return f"{link.name} {link.word} {kinds}\n"


@lru_cache(maxsize=_REMEMBERED)
def _earliest(section: str, shape: str) -> tuple[str, int]:
    found = ((role, chain.fullmatch(shape)) for role, chain in _chains(section))
    starts = ((role, shape.count("\n", 0, match.start(match.lastindex or 0))) for role, match in found if match)
    return min(starts, key=lambda start: start[1], default=("", 0))


@cache
def _chains(section: str) -> list[tuple[str, re.Pattern[str]]]:
    roles = data.table("roles")[section]
    return [(role, re.compile(_STEP.sub(_step, entry))) for role in roles for entry in _entries(section, role)]


@cache
def _any_chain(role: str) -> re.Pattern[str]:
    return re.compile("|".join(_STEP.sub(_step, entry) for entry in _entries("calls", role)))


def _step(step: re.Match[str]) -> str:
    """A pattern for the lines that `_shape_of` gives."""
    begins, is_loose, name, arguments = step.groups()
    if name == "**":
        return r"(?:.*\n)*?"
    wildcards = {"...": ".*", "_": r"(?!pair)\w+,"}
    kinds = "".join(
        wildcards.get(kind) or f"{kind.translate(_GLOB)}," for kind in (arguments or "").split(", ") if kind
    )
    spelled = ".*" if name == "*" else rf"\S* {name.translate(_GLOB)}" if is_loose else name.translate(_GLOB)
    return ("()" if begins else "") + spelled + (r" .*\n" if arguments is None else rf" (?:\S* )?\({kinds}\)\n")
