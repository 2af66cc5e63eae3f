"""Labels, paths and text as Bazel spells them."""

from pathlib import Path
from urllib.parse import unquote, urlparse

from orchestrator.model import labels
from orchestrator.model.labels import Label
from orchestrator.model.text import repair_encoding


def label_of(text: str) -> Label:
    if text.startswith("//") and ":" in text and text.isascii():
        return text
    return labels.normalize(text)


def text_of(raw: bytes) -> str:
    text = raw.decode(errors="surrogateescape")
    return text if text.isascii() else repair_encoding(text)


def local_path(uri: str) -> Path | None:
    """None for a file that is kept elsewhere, as on a remote executor."""
    if not uri.startswith("file:"):
        return None
    try:
        path = unquote(uri.removeprefix("file://") if uri.startswith("file:///") else urlparse(uri).path)
    except ValueError:
        return None
    return None if "\0" in path else Path(repair_encoding(path))
