"""One table, as lines for a terminal, as Markdown and as CSV. Every cell stays text in each."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orchestrator.model.text import one_line
from orchestrator.report import markdown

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
        rows = [
            [heading.upper() for heading in self.headings],
            *([one_line(str(cell)) for cell in row] for row in self.rows),
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def as_markdown(self) -> str:
        return markdown.table(self.headings, self.rows)

    def as_csv(self) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(heading.lower().replace(" ", "_") for heading in self.headings)
        writer.writerows(map(_spreadsheet_cell, row) for row in self.rows)
        # Excel takes a file for UTF-8 only by its byte-order mark, which other readers trip on; ASCII needs none.
        return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")


def _spreadsheet_cell(cell: str | int) -> str | int:
    if isinstance(cell, int):
        return cell
    text = one_line(cell)
    return f"'{text}" if _NOT_KEPT_AS_TEXT.match(text) else text
