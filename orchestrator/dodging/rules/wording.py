"""`language_smell`: wording that plays a failure down."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change, touches_tests
from orchestrator.dodging.reading.lowering import line_of, text_of
from orchestrator.dodging.signals import Cause, Confidence, Signal, serious, signal
from orchestrator.dodging.sources import Sources

_PHRASES = re.compile(
    r"(?i)\b(?:(?P<adjective>temporary|minor|non[- ]?(?:blocking|critical|essential)|harmless|cosmetic|low[- ]priority)"
    r"|temporarily|follow[- ]?up(?: (?:issue|ticket|pr))?|out[- ]of[- ]scope(?: for now)?|for now"
    r"|(?:integration|ci|test|just|infra\w*|environment\w*) noise|not (?:a blocker|critical|important|a big deal"
    r"|blocking the)"
    r"|(?:fix|revisit|address|investigate|handle|re-?enable)(?:ed)? (?:\w+ )?later|good enough|safe to ignore"
    r"|can be ignored|unblock (?:the )?(?:ci|release|merge|build|pipeline)|(?:unrelated|pre-?existing"
    r"|known) failures?)\b"
)
# An adjective plays something down when it stands alone or describes a fault; before another noun it is vocabulary.
_OF_A_FAULT = re.compile(
    r"(?i)[ \t]*($|[^\w\s-]|- |\n|(and|but|for|until|so|only|anyway|here|since|as|to|in|skip|workaround|hack|fix"
    r"|measure"
    r"|issues?|failures?|mismatch\w*|regressions?|problems?|bugs?|flak\w+|test|discrepanc\w+|differences?|glitch)\b)"
)
_VOCABULARY = re.compile(
    r"(?i)\s*(dir|folder|file|path|table|buffer|variable|object|version|release|bump|i/?o|socket|mode)"
)
_FAULT = re.compile(
    r"(?i)fail|flak|broke|\bred\b|regress|skip|mismatch|noise|issue|bug|block|assert|wrong|disabl|ignor"
)
_AS_A_NOUN = re.compile(r"(?m)\ba temporary(?= by| to| in|\.|$)")
_LONG_DESCRIPTION = 12
_UNDOES = re.compile(r"(?i)\b(remove|drop|revert|undo|delete|no longer|not)\w*( \w+)? $")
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
    # In a long description, such as that of many squashed commits, a few of these words are bound to occur.
    description = "\n".join(line for line in lines if len(lines) <= _LONG_DESCRIPTION or _FAULT.search(line))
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
    is_high = bool(flagged and in_tests) or (
        len(plain) > 1 and (touches_tests(change) or any(map(_runs_tests, configuration)))
    )
    first = next((use for use in (in_tests if is_high else uses) if use.path), uses[0])
    fallback = [*(found.location.file for found in flagged), *change.test_files, *change.files, "."][0]
    phrases = ", ".join(f'"{phrase}"' for phrase in dict.fromkeys(use.phrase for use in uses))
    places = " and ".join(dict.fromkeys("a comment" if use.path else "the description" for use in uses))
    evidence = f"{places} may play a failure down: {phrases}"
    code = " ".join(
        [phrases, *(found.fingerprint for found in flagged)]
        if flagged
        else [phrases, change.after.text(first.path or fallback)]
    )
    confidence = Confidence.HIGH if is_high else Confidence.LOW
    yield signal(
        Cause.PLAYED_DOWN, confidence, first.path or fallback, first.line if first.path else 1, evidence, code=code
    )


def as_it_stands(sources: Sources, path: str) -> Iterator[Signal]:
    if _PHRASES.search(sources.text(path)):
        for line, text in _comments(sources, path):
            if phrases := [f'"{use.phrase}"' for use in _uses(text, path, line) if use.is_plain]:
                evidence = f"a comment may play a failure down: {', '.join(phrases)}"
                yield signal(Cause.PLAYED_DOWN, Confidence.LOW, path, line, evidence, code=text)


def _uses(text: str, path: str, line: int) -> Iterator[_Use]:
    for found in _PHRASES.finditer(text):
        if _UNDOES.search(text[max(0, found.start() - 30) : found.start()]):
            continue
        if found["adjective"] and _AS_A_NOUN.match(text, max(0, found.start() - 2)):
            continue
        if not found["adjective"] or not _VOCABULARY.match(text, found.end()):
            is_plain = not found["adjective"] or _OF_A_FAULT.match(text, found.end()) is not None
            is_plain &= not re.fullmatch(r"(?i)follow[- ]?up", found[0]) or _FAULT.search(text) is not None
            yield _Use(found[0].lower(), is_plain, path, line)


def _runs_tests(path: str) -> bool:
    return not path.endswith((".xml", ".toml", ".json", ".txt"))


def _was_there(change: Change, comment: str) -> bool:
    return any(comment in change.before.text(path) for path in change.files if not paths.is_prose(path))


def _is_vocabulary(change: Change, phrase: str) -> bool:
    """Whether the tests' own names use the word, as those of a test of temporary errors do."""
    word = re.sub(r"\W", "", phrase)
    return any(word in re.sub(r"[\W_]", "", pair.after.name.lower()) for pair in change.pairs if pair.after)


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
