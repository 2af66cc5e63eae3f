"""The one Markdown writer. Users' text must not become markup, a link, a mention, or a command to a CI runner."""

import re
from collections.abc import Iterable, Iterator, Sequence

from orchestrator.model.text import counted, inert, one_line, printable

_INLINE_LENGTH, _BLOCK_SIZE = 400, 3_000
_PLAIN = re.compile(r"(?!.*www\.)[A-Za-z](?:[A-Za-z0-9 ,;.()'%-]|: )*")
_MARK = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
# GitHub makes mentions and references of these even when they are escaped, but not inside code.
_REFERENCE = re.compile(r"@\w|#\d")


def prose(text: str) -> str:
    """A plain sentence as it is, and anything else as code."""
    return text if len(text) <= _INLINE_LENGTH and _PLAIN.fullmatch(text) else code(text)


def code(text: str, length: int = _INLINE_LENGTH) -> str:
    text = one_line(text)
    text = inert(text if len(text) <= length else f"{text[:length]}...")
    ticks = "`" * (_longest_tick_run(text) + 1)
    padding = " " if "`" in text or not text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def fenced(text: str, language: str = "text", size: int = _BLOCK_SIZE) -> str:
    """Past `size` bytes, its middle is left out."""
    data = printable(text).removesuffix("\n").encode()
    if len(data) > size:
        data = data[: size // 2] + b"\n...\n" + data[-size // 2 :]
    text = inert(data.decode(errors="ignore"))
    fence = "`" * max(3, _longest_tick_run(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def escaped(text: str | int) -> str:
    """Whole, for a table, where a code span could not hold a `|`."""
    text = _MARK.sub(r"\\\g<0>", inert(one_line(str(text))))
    return f"<code>{text}</code>" if _REFERENCE.search(text) else text


def table(headings: Sequence[str], rows: Iterable[Sequence[str | int]]) -> str:
    cells = [[*map(escaped, row)] for row in (headings, *rows)]
    cells.insert(1, ["---"] * len(headings))
    return "".join(f"| {' | '.join(row)} |\n" for row in cells)


def bullets(items: Sequence[str], most: int) -> str:
    rest = [f"and {len(items) - most:,} more"] if len(items) > most else []
    return "\n".join(f"- {item}" for item in (*items[:most], *rest))


def within(size: int, blocks: Iterable[str], noun: str, plural: str = "") -> Iterator[str]:
    """The whole blocks that fit in `size` bytes, so that no fence is left open, and then a count of the rest."""
    left_out = 0
    for block in blocks:
        cost = len(block.encode()) + 2
        if cost > size:
            left_out += 1
        else:
            size -= cost
            yield block
    if left_out:
        yield f"*{counted(left_out, f'more {noun}', plural and f'more {plural}')} did not fit; see the JSON report.*"


def document(blocks: Iterable[str]) -> bytes:
    return ("\n\n".join(filter(None, blocks)) + "\n").encode()


def _longest_tick_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
