"""Decorators, attributes and calls that decide whether a test runs."""

import re

from orchestrator.dodging.model import Effect, Mark
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.roles import Chain, in_words, is_a, meaning, mentions, names
from orchestrator.dodging.reading.terms import Term, keyword, positional

# Probes of the platform that punctuation tells apart: `os` and `os.name`, but not `os.environ`.
_PROBE = re.compile(r"\bos(\.name|\b(?![.(]))|\bis [a-z]+\d|is none|== null|\bstd\b(?!\.)")
_ALWAYS = re.compile(
    r"version_info >=? \[(2|3(, [0-6])?)\]|^(?=.*LINUX)(?=.*MAC).*WINDOWS|OS\.OTHER"
    r'|!= "(plan9|sunos\d?|solaris|aix|os2|haiku)"|(platform|GOOS) != ""'
)
_SETTING = r"(?:platform\((?:OS\.)?)?(\w+)\)?"
# With the values of its names, a condition may hold a whole table, where some word is bound to name a platform.
_LONGEST_CONDITION = 400
_NAMES_FOLLOWED = 2  # enough for `WIN = SYSTEM == "nt"`; further values are seldom what the condition is about


def excuses(text: str) -> bool:
    """Whether a condition is about the platform or a tool, which is an honest reason to skip."""
    text = text[:_LONGEST_CONDITION]
    if mentions("pretext", text.replace("== false", "")) or _ALWAYS.search(text):
        return False
    return mentions("platform", text) or mentions("surroundings", text) or _PROBE.search(in_words(text)) is not None


def excuses_guard(condition: Term) -> bool:
    """Whether checks may honestly depend on a condition."""
    return excuses(_describe(condition)) and not _is_on_own_values(condition)


def _is_on_own_values(condition: Term) -> bool:
    """Whether it is about values that the test made, and does not plainly name a platform or a tool."""
    is_local = any(part.kind == "ref" and not part.text.isupper() for part in terms.descend(condition, 0))
    return is_local and not mentions("platform", _describe(condition))


def _describe(condition: Term) -> str:
    """The condition, with the values of the names in it."""
    if condition.text == "raised":
        return f"on {condition.parts[1].text or 'an error'}"
    values = [terms.spell(part.parts[0]) for part in terms.descend(condition, _NAMES_FOLLOWED) if part.kind == "ref"]
    return "; ".join([terms.spell(condition), *values])[:_LONGEST_CONDITION]


def skip_under(condition: Term, reason: str, line: int) -> list[Mark]:
    """A skip in a branch. It is a dodge where a value that the test made is not the one that the test names."""
    differs = condition.text == "!=" and condition.parts[1].kind == "string" and condition.parts[1].text
    if differs and _is_on_own_values(condition) and not mentions("opt_in", _describe(condition)):
        return [Mark(Effect.SOMETIMES_SKIPPED, line, terms.spell(condition))]
    return _conditional_skip(_describe(condition), reason, line)


def admitted(reason: str, line: int) -> list[Mark]:
    """A skip whose own reason says that the test is flaky or broken is a dodge on any platform."""
    admits = mentions("admission", names("phrases", "no_admission").sub("", reason.lower()))
    return [Mark(Effect.SOMETIMES_SKIPPED, line, reason)] if admits else []


def _conditional_skip(condition: str, reason: str, line: int) -> list[Mark]:
    if found := admitted(reason, line):
        return found
    if mentions("row_switch", condition):
        return []  # the rows that this switches off are judged as rows
    compared = re.match(r"(\w+) [!=]= ", condition)
    if excuses(condition) and not (compared and mentions("result", compared[1])):
        return []
    # The reason speaks for a probe that we cannot judge, but not for a switch or a comparison of results.
    is_switch = mentions("opt_in", condition) or mentions("pretext", condition)
    is_probe = not (is_switch or re.search(r'[!=]= (\d|")', condition) or _ALWAYS.search(condition))
    if is_probe and excuses(re.sub(r"(?i)\bskip\w*", "", reason)) and not mentions("failure", reason):
        return []
    if "testing.Short()" in condition:
        return [Mark(Effect.TAGGED, line, "-short")]
    return [Mark(Effect.SOMETIMES_SKIPPED, line, condition.partition(";")[0])]


def skip_if(condition: Term, holds: bool, reason: str, line: int) -> list[Mark]:
    """The test is skipped when the condition is `holds`."""
    known = None if condition.kind == "string" else terms.truth(condition)
    setting = re.fullmatch((r"not\({}\)" if holds else "{}").format(_SETTING), terms.spell(condition))
    if setting and is_a("rare_setting", setting[1].lower()):
        return [Mark(Effect.SOMETIMES_SKIPPED, line, "it runs only on a rare system or under a special tool")]
    if known is None:
        return _conditional_skip(_describe(condition), reason, line)
    return [Mark(Effect.SKIPPED, line, reason)] if known is holds else []


def is_condition(argument: Term) -> bool:
    """As opposed to a reason, which may be put together or kept in a variable."""
    return argument.kind not in ("string", "other", "ref", "call") and argument.text not in ("+", "%")


def reason_in(arguments: tuple[Term, ...]) -> str:
    return " ".join(sorted(terms.literals(*arguments, refs=1)))


def of_annotation(annotation: Term) -> list[Mark]:
    call, line = Chain.of(annotation), annotation.line
    role, arguments = meaning("marks", call.word), call.arguments
    condition = next(iter(positional(arguments)), None) or keyword(arguments, "condition", "named", "value")
    reason = reason_in(tuple(part for part in arguments if not any(condition is each for each in (part, *part.parts))))
    if condition and role in ("skips_if", "runs_if"):
        probe = meaning("mark_probes", call.word)
        return skip_if(terms.call(probe, condition) if probe else condition, role == "skips_if", reason, line)
    is_conditional = condition and condition.kind != "string" and is_a("takes_condition", call.word)
    if condition and is_conditional and not skip_if(condition, True, reason, line):
        return []
    if role == "options":
        return [mark for option in arguments if option.kind == "pair" for mark in _of_option(option, line)]
    if role == "TAGGED" or (not role and not arguments and call.is_a("tag")):
        return [Mark(Effect.TAGGED, line, reason_in(arguments) or call.word)]
    amount = max((n for part in arguments for n in terms.numbers_in(part)), default=1)
    has_effect = role in Effect.__members__ and (amount or role != "RETRIED")
    return [Mark(Effect[role], line, reason_in(arguments), amount)] if has_effect else []


def _of_option(option: Term, line: int) -> list[Mark]:
    """`@Test(enabled = false)`, or `test("name", {skip: true}, ...)`."""
    value, role = option.parts[0], meaning("options", option.text)
    if role in ("skips_if", "runs_if"):
        reason = "" if value.kind == "string" else reason_in((value,))  # `{skip: isWindows && "why"}`
        return skip_if(terms.TRUE if value.kind == "string" else value, role == "skips_if", reason, line)
    if role == "invocations" and terms.number(value) == 0:
        return [Mark(Effect.SKIPPED, line, "it is invoked 0 times")]
    if role == "retries" and terms.number(value) != 0:
        return [Mark(Effect.RETRIED, line, amount=terms.number(value) or 1)]
    return of_annotation(Term("name", option.text, (), line)) if terms.truth(value) else []
