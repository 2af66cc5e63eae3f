"""One table, as lines for a terminal, as Markdown and as CSV. Every cell stays text in each."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orchestrator.model.text import inert, printable

_MARKDOWN_MARK = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
# GitHub makes mentions and references of these even when they are escaped, but not inside code.
_REFERENCE = re.compile(r"@\w|#\d")
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:tember|t)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
# A spreadsheet computes a cell that starts like a formula, and turns `1.10`, `3-4`, `MAR-1` or `true` into a value.
_NOT_KEPT_AS_TEXT = re.compile(
    rf"[=+\-@\uff1d\uff0b\uff0d\uff20]|(?:true|false)$|(?=.*\d)(?:[\d\s.,:/%$()e-]|[ap]m|{_MONTH})++$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[str | int]]

    def as_lines(self) -> Iterator[str]:
        rows = [[heading.upper() for heading in self.headings], *([*map(_one_line, row)] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def as_markdown(self) -> str:
        cells = [[*map(markdown_text, row)] for row in (self.headings, *self.rows)]
        cells.insert(1, ["---"] * len(self.headings))
        return "".join(f"| {' | '.join(row)} |\n" for row in cells)

    def as_csv(self) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(heading.lower().replace(" ", "_") for heading in self.headings)
        writer.writerows(map(_spreadsheet_cell, row) for row in self.rows)
        # Excel takes a file for UTF-8 only by its byte-order mark, which other readers trip on; ASCII needs none.
        return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")


def markdown_text(text: str | int) -> str:
    escaped = _MARKDOWN_MARK.sub(r"\\\g<0>", inert(_one_line(text)))
    return f"<code>{escaped}</code>" if _REFERENCE.search(escaped) else escaped


def _one_line(cell: str | int) -> str:
    return " ".join(printable(str(cell)).split())


def _spreadsheet_cell(cell: str | int) -> str | int:
    if isinstance(cell, int):
        return cell
    text = _one_line(cell)
    return f"'{text}" if _NOT_KEPT_AS_TEXT.match(text) else text
