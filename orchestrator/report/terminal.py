"""Writes lines for a person: coloured on a terminal, plain in a pipe, and never able to command either."""

import os
import textwrap
import unicodedata
from contextlib import suppress
from typing import Any, TextIO

import click

from orchestrator.model.text import inert


class Terminal:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.is_interactive = stream.isatty() and os.environ.get("TERM") != "dumb"
        self._coloured = self.is_interactive and not os.environ.get("NO_COLOR")

    @property
    def width(self) -> int | None:
        """`$COLUMNS`, else the window's. None in a pipe, where lines may be of any length."""
        if (columns := os.environ.get("COLUMNS", "")).isdecimal() and int(columns):
            return int(columns)
        with suppress(OSError, ValueError):
            return os.get_terminal_size(self.stream.fileno()).columns or None
        return None

    def paragraph(self, text: str, indent: str = "", colour: str = "") -> None:
        """Prose, wrapped to the window between words, so that a label or a path can still be copied."""
        room = max((self.width or len(indent + text)) - len(indent), 1)
        for line in textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False):
            self.line(indent, (line, colour))

    def line(self, *parts: str | tuple[str, str]) -> None:
        """Each part is text, or text and a colour; "bold" and "dim" count as colours."""
        pieces = [(part, "") if isinstance(part, str) else part for part in parts]
        if self._coloured:
            text = "".join(_styled(inert(text), colour) for text, colour in pieces)
        else:
            text = inert("".join(text for text, _ in pieces))
        self.stream.write(text.rstrip(" ") + "\n")
        self.stream.flush()

    def command_runner(self, command: str) -> None:
        """The one way to write a line that a CI runner obeys. The caller escapes the users' text in it."""
        self.stream.write(f"{command}\n")


def cells(text: str) -> int:
    """The columns that the text takes up on a terminal."""
    if text.isascii():
        return len(text)
    spacing = (letter for letter in text if not unicodedata.combining(letter))
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in spacing)


def _styled(text: str, colour: str) -> str:
    style: dict[str, Any] = {colour: True} if colour in ("bold", "dim") else {"fg": colour}
    return click.style(text, **style) if colour else text
