"""Writes lines for a person: coloured on a terminal, plain in a pipe, and never able to command either."""

import os
from typing import Any, TextIO

import click

from orchestrator.model.text import inert


class Terminal:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.is_interactive = stream.isatty() and os.environ.get("TERM") != "dumb"
        self._coloured = self.is_interactive and not os.environ.get("NO_COLOR")

    def line(self, *parts: str | tuple[str, str]) -> None:
        """Each part is text, or text and a colour; "bold" and "dim" count as colours."""
        pieces = [(part, "") if isinstance(part, str) else part for part in parts]
        if self._coloured:
            text = "".join(click.style(inert(text), **_style(colour)) for text, colour in pieces)
        else:
            text = inert("".join(text for text, _ in pieces))
        self.stream.write(text.rstrip(" ") + "\n")
        self.stream.flush()


def _style(colour: str) -> dict[str, Any]:
    return {colour: True} if colour in ("bold", "dim") else {"fg": colour or None}
