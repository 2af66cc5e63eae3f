"""Keeps the values of environment variables out of all that is copied from a test or a build.

A rule can hand any variable to a test, and a stream does not say which. So every value counts as a secret, unless it is
too ordinary to be one.
"""

import html
import json
import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from urllib.parse import quote

MASK = "***"
_SHORTEST = 8
_SHORTEST_OF_A_NAMED_SECRET = 6
_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(^|_)(\w*KEY|PASS|PW|AUTH|DSN)($|_)", re.IGNORECASE
)
_ORDINARY_NAME = re.compile(
    r"LANG|LANGUAGE|LC_\w+|LOGNAME|HOSTNAME|TZ|\w*TERM|TESTBRIDGE_\w+|TEST_BINARY|PYTEST_\w+|\w*(PATH|USER|FILTER)"
    r"|\w+_(ACTOR|BRANCH|COMMIT|JOB|NAME|OWNER|REF|REPOSITORY|SHA|SLUG|VERSION|WORKFLOW|WORKSPACE)"
)
_WORD_OR_LABEL = re.compile(r"[A-Za-z]{1,11}|@*[\w.+~-]*//[\w./+-]*(:[\w./+-]+)?")
_RANDOM_LOOKING = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{16,}")
_KEY_LIKE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+-]{16,}")
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")

_spellings: dict[str, bool] = {}
"""Each way that a secret may be printed, and whether it is surely one."""


def learn(variables: Mapping[str, str], are_passed_on: bool = False) -> None:
    """From now on mask these too. Our own environment is always masked."""
    for name, value in variables.items():
        for secret, is_sure in _secrets_in(name, value, are_passed_on):
            for spelling in (
                secret,
                json.dumps(secret)[1:-1],
                html.escape(secret),
                quote(os.fsencode(secret), safe=""),
            ):
                _spellings[spelling] = is_sure or _spellings.get(spelling, False)
    _pattern.cache_clear()


def masked(text: str) -> str:
    return _pattern(only_sure=False).sub(MASK, text)


def may_hold_secret(value: str) -> bool:
    """For a flag's value, which has no name to go by but the one that it may hold."""
    words = re.split(r"[=:,\s]", value)
    is_named = any(_SECRET_NAME.search(word.replace("-", "_")) for word in words[:-1])
    return is_named or masked(value) != value or "://" in value or any(map(_KEY_LIKE.fullmatch, words))


def masked_name(name: str) -> str:
    """A case is known by its name, which must not depend on what else the environment happens to hold."""
    return _pattern(only_sure=True).sub(MASK, name)


def _secrets_in(name: str, value: str, is_passed_on: bool) -> Iterator[tuple[str, bool]]:
    is_named = bool(_SECRET_NAME.search(name))
    if not _is_path(value) and (is_named or is_passed_on or not _ORDINARY_NAME.fullmatch(name)):
        # A key of many lines may be printed indented, or in part.
        for part in map(str.strip, value.splitlines()):
            if is_named:
                yield from _named_secret(part)
            elif len(part) >= _SHORTEST and not _WORD_OR_LABEL.fullmatch(part):
                yield part, bool(_RANDOM_LOOKING.fullmatch(part))
    for password in _URL_PASSWORD.findall(value):
        yield from _named_secret(password)


def _named_secret(value: str) -> Iterator[tuple[str, bool]]:
    """The password of a scratch database is often a plain word, such as `password`."""
    if len(value) >= _SHORTEST_OF_A_NAMED_SECRET:
        yield value, not _WORD_OR_LABEL.fullmatch(value)


def _is_path(value: str) -> bool:
    """A key in base64 can begin with a slash too, but not with a folder that exists."""
    top = re.match(r"[.:]*(/[^/:\0]+)[^\s@]*\Z", value)
    return top is not None and os.path.isdir(top[1])  # noqa: PTH112 (never raises)


@cache
def _pattern(only_sure: bool) -> re.Pattern[str]:
    _learn_own_environment()
    wanted = (spelling for spelling, is_sure in _spellings.items() if is_sure or not only_sure)
    return re.compile("|".join(map(re.escape, sorted(wanted, key=len, reverse=True))) or "(?!)")


@cache
def _learn_own_environment() -> None:
    learn(os.environ)
