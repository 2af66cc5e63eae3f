"""The one model of a test, whatever its language."""

import re
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from functools import cached_property

from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.terms import Term

ERROR_RAISED = "an error is raised"
"""The guard on a check in a handler that nothing forces to run."""
CALLED_BACK = "the callback is called"
# Functions that make unequal values equal, by what they do away with.
_LEVELLERS = {
    "case": {"lower", "upper", "casefold", "toLowerCase", "toUpperCase", "ToLower", "ToUpper", "to_lowercase"},
    "order": {"sorted", "sort", "toSorted", "set", "Set", "HashSet"},
}
_COPIES = ("copy", "deepcopy", "clone", "structuredclone", "toowned", "tovec", "copyof", "list", "dict")
_WILDCARD = re.compile(
    r"_|always|nullable|any(thing(oftype)?|string|int|long|double|list|object|boolean|map)?|[gl][te]|(is)?notnull(value)?|isa|hassubstr"
    r"|string(containing|matching)"
)


class Strictness(IntEnum):
    """How few wrong results a check lets through."""

    NONE = 0
    EXISTENCE = 1
    """Not null, not empty, of some type, above zero, anything but one value."""
    TRUTHY = 2
    BOUND = 3
    """Above or below a limit, or one of several values."""
    PARTIAL = 4
    """Contains, matches, has this length, raises this type."""
    EXACT = 5


@dataclass
class Check:
    strictness: Strictness
    subject: Term
    expected: tuple[Term, ...] = ()
    tolerance: float | None = None
    limit: float | None = None
    """A bound, signed so that a greater one is looser."""
    ignores: frozenset[str] = frozenset()
    """What the comparison disregards: `case`, `order`, or the names of fields."""
    span: tuple[float, float] | None = None
    """The range of numbers that a loop feeds it."""
    each_of: frozenset[str] = frozenset()
    """The names in what a loop around it runs over, where that may be empty."""
    negated: bool = False
    incidental: bool = False
    """It can fail the test, but is not what the test is about: an `unwrap()`, a `done()`."""
    opaque: bool = False
    """A helper or matcher that we cannot see into."""
    line: int = 0
    helper: str = ""
    """The function that the test called to make this check."""
    dead: str = ""
    """Why it cannot fail the test, if it cannot."""
    guards: tuple[str, ...] = ()
    """The conditions without which nothing is checked."""
    from_branch: Term | None = None
    """For `if condition: fail()`, the condition, which is the check and not a guard on it."""
    as_answer: "Check | None" = None
    """For a call such as `Match(a, b)`, which is read by its name, the check if that function is itself under test."""

    @property
    def can_fail(self) -> bool:
        return not self.dead and self.strictness > Strictness.NONE

    @cached_property
    def key(self) -> tuple[object, ...]:
        operands = sorted(map(terms.spell, (self.subject, *self.expected)))
        leeway = self.tolerance, self.limit, self.span, self.ignores, self.guards
        return self.strictness, self.negated, self.is_circular, *leeway, self.literals, *operands

    @cached_property
    def spelling(self) -> str:
        return terms.spell(self.subject)

    @cached_property
    def source(self) -> str:
        """The subject, or where that is a variable, what it was given."""
        return terms.spell(terms.value_of(self.subject))

    @cached_property
    def subject_words(self) -> frozenset[str]:
        return terms.words(self.subject, refs=0) | terms.literals(self.subject, refs=0)

    @cached_property
    def words(self) -> frozenset[str]:
        return terms.words(self.subject, *self.expected)

    @cached_property
    def callees(self) -> frozenset[str]:
        """The functions whose results it looks at."""
        calls = (part for term in (self.subject, *self.expected) for part in terms.descend(term) if part.kind == "call")
        return frozenset(call.parts[0].text for call in calls)

    @cached_property
    def literals(self) -> frozenset[str]:
        return terms.literals(self.subject, *self.expected)

    @cached_property
    def expected_literals(self) -> frozenset[str]:
        return terms.literals(*self.expected)

    @cached_property
    def stated_literals(self) -> frozenset[str]:
        """Those in the check itself, without the inputs from which its subject was made earlier."""
        return self.expected_literals | terms.literals(self.subject, refs=0)

    @cached_property
    def disregards(self) -> frozenset[str]:
        parts = (part for term in (self.subject, *self.expected) for part in terms.descend(term))
        spared = {part.text for part in parts if part.kind == "member" and part.parts[0].kind == "string"}
        return self.ignores | {what for what, functions in _LEVELLERS.items() if functions & (self.words - spared)}

    @cached_property
    def is_count(self) -> bool:
        return terms.last_word(self.subject) in terms.SIZES

    @cached_property
    def is_circular(self) -> bool:
        """Whether what it expects is made just as its subject is."""
        subject = terms.spell(_original(self.subject))
        return any(terms.spell(_original(value)) == subject for value in self.expected)

    @cached_property
    def wildcards(self) -> int:
        parts = [part for term in self.expected for part in terms.descend(term, 1)]
        named = sum(
            part.kind != "call" and (part.text == "_" or bool(_WILDCARD.fullmatch(terms.last_word(part))))
            for part in parts
        )
        return named + sum(part.text.count("..") for part in parts if part.kind == "pattern")


def _original(term: Term) -> Term:
    """The value of which the term is a copy."""
    term = terms.value_of(term)
    if term.kind == "list" and len(term.parts) == 1 and term.parts[0].text == "...":
        return _original(term.parts[0].parts[0])
    if term.kind == "call" and len(term.parts) <= 2 and terms.last_word(term) in _COPIES:
        return _original(term.parts[1] if term.parts[1:] else terms.receiver(term) or terms.NOTHING)
    return term


@dataclass
class Row:
    """One case of a table-driven test."""

    term: Term

    @cached_property
    def literals(self) -> frozenset[str]:
        return terms.literals(self.term)

    @cached_property
    def spelling(self) -> str:
        return terms.spell(self.term)


class Effect(Enum):
    SKIPPED = "is skipped"
    SOMETIMES_SKIPPED = "is skipped for a reason other than the platform or a missing tool"
    EXPECTED_TO_FAIL = "is expected to fail"
    FOCUSED = "is marked `only`, which switches the other tests off"
    UNDISCOVERED = "is not found by the test runner"
    RETRIED = "is retried until it passes"
    FAILURE_IGNORED = "has its failures ignored"
    INVERTED = "passes when it fails"
    TAGGED = "has a tag that is left out of test runs"
    MOVED_ASIDE = "is moved to an optional folder"


@dataclass(frozen=True)
class Mark:
    """Something that decides whether a test runs, or whether its failure counts."""

    effect: Effect
    line: int
    detail: str = ""
    amount: float = 0


@dataclass
class Behaviour:
    """What a test does when it runs."""

    checks: list[Check] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    calls: int = 0
    unreadable: bool = False

    @cached_property
    def live_checks(self) -> list[Check]:
        return [check for check in self.checks if check.can_fail]

    @cached_property
    def dead_checks(self) -> list[Check]:
        return [check for check in self.checks if not check.can_fail]

    @property
    def runs(self) -> bool:
        return not any(mark.effect in (Effect.SKIPPED, Effect.UNDISCOVERED) for mark in self.marks)
