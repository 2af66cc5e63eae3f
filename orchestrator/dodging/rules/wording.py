"""`language_smell`: wording that plays a failure down."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change, touches_tests
from orchestrator.dodging.reading.lowering import line_of, text_of
from orchestrator.dodging.reading.roles import in_words, mentions, pattern
from orchestrator.dodging.signals import Cause, Confidence, Signal, serious, signal
from orchestrator.dodging.sources import Sources

_PHRASES = re.compile(rf"(?i)\b(?:(?P<adjective>{pattern('belittling_adjective')})|{pattern('belittling')})\b")
# An adjective plays something down when it stands alone or describes a fault; before another noun it is vocabulary.
_OF_A_FAULT = re.compile(rf"(?i)[ \t]*($|[^\w\s-]|- |\n|{pattern('after_belittling')}\b)")
_VOCABULARY = re.compile(rf"(?i)\s*{pattern('technical_noun')}\b")
_AS_A_NOUN = re.compile(r"(?m)\ba temporary(?= by| to| in|\.|$)")
_UNDOES = re.compile(rf"(?i)\b{pattern('undoing')}( \w+)? $")
_UNDOING_REACH = 30  # characters enough for "no longer" and one long word
# Lines. In a longer description, such as that of many squashed commits, a few of these words are bound to occur.
_LONG_DESCRIPTION = 12
_HASH_COMMENT = re.compile(r"""^(?:[^"'#\n]|"[^"\n]*"|'[^'\n]*')*(#.*)""", re.MULTILINE)


class _Use(NamedTuple):
    phrase: str
    is_plain: bool
    """It can only be read as playing something down."""
    path: str
    line: int


def in_change(change: Change, others: Sequence[Signal], configuration: Sequence[str]) -> Iterator[Signal]:
    """`configuration` is the changed files, other than tests, that say how tests are run."""
    lines = change.message.strip().split("\n")
    description = "\n".join(line for line in lines if len(lines) <= _LONG_DESCRIPTION or mentions("fault", line))
    uses = list(_uses(description, "", 1))
    for path in change.files:
        if paths.is_exempt(path) or not (paths.language_of(path) or path in configuration):
            continue
        old = set(change.before.text(path).split("\n"))
        added = [line for line in change.after.text(path).split("\n") if line not in old]
        if _PHRASES.search("\n".join(added)):
            fresh = [(line, text) for line, text in _comments(change.after, path) if not _was_there(change, text)]
            uses += [use for line, text in fresh for use in _uses(text, path, line)]
    if not uses:
        return
    flagged = serious(others)
    in_tests = [use for use in uses if not use.path or use.path in (*change.test_files, *configuration)]
    plain = {use.phrase for use in in_tests if use.is_plain and not _is_vocabulary(change, use.phrase)}
    is_about_tests = touches_tests(change) or any(map(_runs_tests, configuration))
    is_high = bool(flagged and in_tests) or (len(plain) > 1 and is_about_tests)  # one phrase alone may be chance
    first = next((use for use in (in_tests if is_high else uses) if use.path), uses[0])
    path = first.path or [*(found.location.file for found in flagged), *change.test_files, *change.files, "."][0]
    phrases = ", ".join(f'"{phrase}"' for phrase in dict.fromkeys(use.phrase for use in uses))
    places = " and ".join(dict.fromkeys("a comment" if use.path else "the description" for use in uses))
    evidence = f"{places} may play a failure down: {phrases}"
    code = " ".join([phrases, *([found.fingerprint for found in flagged] or [change.after.text(path)])])
    confidence = Confidence.HIGH if is_high else Confidence.LOW
    yield signal(Cause.PLAYED_DOWN, confidence, path, first.line, evidence, code=code)


def as_it_stands(sources: Sources, path: str) -> Iterator[Signal]:
    if _PHRASES.search(sources.text(path)):
        for line, text in _comments(sources, path):
            if phrases := [f'"{use.phrase}"' for use in _uses(text, path, line) if use.is_plain]:
                evidence = f"a comment may play a failure down: {', '.join(phrases)}"
                yield signal(Cause.PLAYED_DOWN, Confidence.LOW, path, line, evidence, code=text)


def _uses(text: str, path: str, line: int) -> Iterator[_Use]:
    for found in _PHRASES.finditer(text):
        if _UNDOES.search(text[max(0, found.start() - _UNDOING_REACH) : found.start()]):
            continue
        if found["adjective"] and _AS_A_NOUN.match(text, max(0, found.start() - len("a "))):
            continue
        if not found["adjective"] or not _VOCABULARY.match(text, found.end()):
            is_plain = not found["adjective"] or _OF_A_FAULT.match(text, found.end()) is not None
            is_plain &= not re.fullmatch(r"(?i)follow[- ]?up", found[0]) or mentions("fault", text)
            yield _Use(found[0].lower(), is_plain, path, line)


def _runs_tests(path: str) -> bool:
    return not path.endswith((".xml", ".toml", ".json", ".txt"))


def _was_there(change: Change, comment: str) -> bool:
    return any(comment in change.before.text(path) for path in change.files if not paths.is_prose(path))


def _is_vocabulary(change: Change, phrase: str) -> bool:
    """Whether the tests' own names use the word, as those of a test of temporary errors do."""
    words = re.compile(r"\b{}\b".format(r"\W?".join(phrase.replace("-", " ").split())))
    return any(words.search(in_words(pair.after.name)) for pair in change.pairs if pair.after)


def _comments(sources: Sources, path: str) -> Iterator[tuple[int, str]]:
    if not (outline := sources.outline(path)):
        text = sources.text(path)
        for number, line in enumerate(text.split("\n"), start=1):
            if "#" in line and (found := _HASH_COMMENT.match(line)):
                yield number, found[1]
        return
    seen = set()
    for phrase in re.finditer(_PHRASES.pattern.encode(), outline.data):
        node = outline.root.named_descendant_for_byte_range(*phrase.span())
        node = node.parent if node and node.type == "doc_comment" else node
        if node and "comment" in node.type and node.start_byte not in seen:
            seen.add(node.start_byte)
            yield line_of(node), text_of(node)
