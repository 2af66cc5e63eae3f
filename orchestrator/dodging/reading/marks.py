"""Decorators, attributes and calls that decide whether a test runs."""

import re
from functools import lru_cache

from orchestrator.dodging.model import Effect, Mark
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.terms import Link, Term, keyword, positional

_ENVIRONMENT = re.compile(
    r"platform|(?<![a-z])os(\.name|\b(?![.(])|_)|goos|goarch|(?<![a-z])arch|win(dows|32|64)|(?<![a-z])win\b|darwin"
    r"|linux"
    r"|mac_?os|osx|apple|unix|posix|bsd|solaris|android|wasm|wasi|cygwin|msvc|_msc_|gnuc|clang|mingw|target_|endian"
    r"|x86|amd64|arm|aarch|miri|\bcross\b|qemu|loom|[atm]san\b|sanitiz|race|cgo|version|(?<![a-z])py(py|\d|thon)|jre|jdk|java\d|go1"
    r"|node|browser|which|lookpath|import|find_spec|avail|install|missing|not.?found|exist|support|capab|requir|needs"
    r"|(?<![a-z])(has|have|can)(?![a-z])|docker|[cg]pu|maxprocs|cuda|root|uid|network|offline|online|reachable|connect|locale"
    r"|symlink|ipv6|(?<![a-z])(url|dsn|host|token|key|path|home|credentials?)\b|\bis [a-z]+\d|cplusplus|__cpp|is none"
    r"|== null|\bstd\b(?!\.)"
)
_PLAINLY_ENVIRONMENT = re.compile(
    r"(?i)platform|goos|goarch|windows|win32|darwin|linux|posix|version|which|lookpath|import|find_spec|avail|support"
)
_PRETEXT = re.compile(
    r"\b(ci|github_actions|jenkins\w*|travis|buildkite|never|false|ignore|disabled?|skip\w*|run_\w+_tests?)\b"
)
_ALWAYS = re.compile(
    r"version_info >=? \[(2|3(, [0-6])?)\]|^(?=.*LINUX)(?=.*MAC).*WINDOWS|OS\.OTHER"
    r'|!= "(plan9|sunos\d?|solaris|aix|os2|haiku)"|(platform|GOOS) != ""'
)
_RARE_SETTING = r"(miri|kani|fuzzing|plan9|platform\((OS\.)?(SOLARIS|AIX)\))"
_LONGEST_CONDITION = 400
_OPT_IN = re.compile(r"getenv|environ|process\.env|env\.var|lookupenv|getproperty|getboolean")
_EFFECTS = {
    Effect.SKIPPED: "skip|skipped|ignore|disabled?|todo|pending|fixme|skiptest",
    Effect.EXPECTED_TO_FAIL: "xfail|expectedfailures?|failing|fails|shouldfail|mayfail|expectedtofail",
    Effect.FOCUSED: "only",
    Effect.UNDISCOVERED: "undiscovered|nottest|fixture",
    Effect.RETRIED: "flaky(test)?|retry(ingtest|times|test|rule)?|retries|reruns?|repeatedifexceptionstest",
}
_SKIPS_IF = re.compile(r"skipif|disabled(if|on)\w*")
_RUNS_IF = re.compile(r"skipunless|runif|enabled(if|on)\w*|cfg")
_SKIP_CALL = re.compile(r"skip(f|now|test)?|gtestskip|xfail|expectfailure|abort|pending|todo|fixme")


@lru_cache(maxsize=4096)
def excuses(text: str) -> bool:
    """Whether a condition is about the platform or a tool, which is an honest reason to skip."""
    text = text[:_LONGEST_CONDITION]
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text).lower()
    if _PRETEXT.search(text.lower().replace("== false", "")) or _ALWAYS.search(text):
        return False
    return _ENVIRONMENT.search(f"{text.lower()} {spaced.replace('_', ' ')}") is not None


def excuses_guard(condition: Term) -> bool:
    """Whether checks may honestly depend on a condition. One on the test's own values must name a platform or tool."""
    text = describe(condition)
    is_local = any(part.kind == "ref" and not part.text.isupper() for part in terms.descend(condition, 0))
    return excuses(text) and (not is_local or _PLAINLY_ENVIRONMENT.search(text[:_LONGEST_CONDITION]) is not None)


def is_on_a_result(condition: Term) -> bool:
    """Whether it holds where a value that the test made is not the one that the test names."""
    if condition.kind != "binary" or condition.text != "!=" or condition.parts[1].kind != "string":
        return False
    is_local = any(part.kind == "ref" and not part.text.isupper() for part in terms.descend(condition, 0))
    text = describe(condition)[:_LONGEST_CONDITION]
    return (
        is_local
        and bool(condition.parts[1].text)
        and not _PLAINLY_ENVIRONMENT.search(text)
        and not _OPT_IN.search(text.lower())
    )


def describe(condition: Term) -> str:
    """The condition, with the values of the names in it."""
    values = [terms.spell(part.parts[0]) for part in terms.descend(condition, 2) if part.kind == "ref"]
    return "; ".join([terms.spell(condition), *values])


def conditional_skip(condition: str, reason: str, line: int) -> list[Mark]:
    if re.match(r"(t[ct]|c|test|case)\.skip", condition, re.IGNORECASE):
        return []  # the rows that this switches off are judged as rows
    compares_result = re.match(r"(got|actual|result)\w* [!=]= ", condition)
    if excuses(condition) and not compares_result:
        return []
    # The reason speaks for a probe that we cannot judge, but not for a switch or a comparison of results.
    is_probe = not _OPT_IN.search(condition.lower()) and not _PRETEXT.search(condition.lower())
    is_probe = is_probe and not re.search(r'[!=]= (\d|")', condition) and not _ALWAYS.search(condition)
    if is_probe and excuses(re.sub(r"(?i)skip\w*", "", reason)) and not re.search(r"(?i)flak|broken|fail", reason):
        return []
    if re.search(r"testing\.Short\(\)", condition):
        return [Mark(Effect.TAGGED, line, "-short")]
    return [Mark(Effect.SOMETIMES_SKIPPED, line, condition.partition(";")[0])]


def skip_if(condition: Term, holds: bool, reason: str, line: int) -> list[Mark]:
    """The test is skipped when the condition is `holds`."""
    known = None if condition.kind == "string" else terms.truth(condition)
    if re.fullmatch(rf"not\({_RARE_SETTING}\)" if holds else _RARE_SETTING, terms.spell(condition)):
        return [Mark(Effect.SOMETIMES_SKIPPED, line, "it runs only on a rare system or under a special tool")]
    if known is None:
        return conditional_skip(describe(condition), reason, line)
    return [Mark(Effect.SKIPPED, line, reason)] if known is holds else []


def reason_in(arguments: tuple[Term, ...]) -> str:
    return " ".join(sorted(terms.literals(*arguments, refs=1)))


def is_skip_call(links: list[Link]) -> bool:
    last = links[-1]
    if last.arguments is None or not _SKIP_CALL.fullmatch(last.word):
        return False
    if len(links) == 1:
        return last.word not in ("abort", "todo", "expectfailure") and last.name != "Pending"
    return (
        re.fullmatch(r"t|tb|b|c|s|self|this|pytest|unittest|ctx|context|assumptions|test", links[-2].word) is not None
    )


def of_annotation(annotation: Term) -> list[Mark]:
    links = terms.chain(annotation)
    word, arguments, line = links[-1].word, links[-1].arguments or (), annotation.line
    given = positional(arguments)
    condition = given[0] if given else keyword(arguments, "condition", "named", "value")
    reason = reason_in(arguments[1:])
    if condition and (_SKIPS_IF.fullmatch(word) or _RUNS_IF.fullmatch(word)):
        if re.search("environment|property", word):
            condition = terms.call("getenv", condition)
        elif word.startswith(("disabledon", "enabledon")):
            condition = terms.call("platform", condition)
        return skip_if(condition, _SKIPS_IF.fullmatch(word) is not None, reason, line)
    if (
        word in ("xfail", "skip")
        and condition
        and condition.kind != "string"
        and not skip_if(condition, True, "", line)
    ):
        return []
    for effect, spellings in _EFFECTS.items():
        if re.fullmatch(spellings, word):
            amount = max((n for part in arguments for n in terms.numbers_in(part)), default=1)
            return [Mark(effect, line, reason_in(arguments), amount)] if amount or effect is not Effect.RETRIED else []
    if word in ("test", "options", "repeatedtest"):
        return [mark for option in arguments if option.kind == "pair" for mark in _of_option(option, line)]
    if word in ("tag", "category") or (len(links) > 1 and links[-2].word == "mark" and not arguments):
        return [Mark(Effect.TAGGED, line, reason_in(arguments) or word)]
    return []


def _of_option(option: Term, line: int) -> list[Mark]:
    """`@Test(enabled = false)`, or `test("name", {skip: true}, ...)`."""
    value = option.parts[0]
    if option.text in ("skip", "todo", "enabled"):
        always = terms.TRUE if value.kind == "string" else value
        return skip_if(always, option.text != "enabled", "", line)
    if option.text == "invocationCount" and terms.number(value) == 0:
        return [Mark(Effect.SKIPPED, line, "it is invoked 0 times")]
    if option.text in ("retry", "retries", "retryAnalyzer", "successPercentage") and terms.number(value) != 0:
        return [Mark(Effect.RETRIED, line, amount=terms.number(value) or 1)]
    return of_annotation(Term("name", option.text, (), line)) if terms.truth(value) else []
