"""YAML as dicts, lists and strings that know their line, within limits that a hostile file cannot get past."""

from collections.abc import Iterator
from typing import Any

# The time to parse, the depth of our own recursion, and what aliases of aliases can expand to.
_MAX_CHARACTERS, _MAX_DEPTH, _MAX_NODES = 1 << 19, 50, 100_000


class Scalar(str):
    line = 1


def load(text: str) -> list[Any]:
    """Each document, with aliases and `<<` resolved. Raises ValueError, with the reason, if it cannot be read."""
    import yaml  # most changes touch no CI file

    if len(text) > _MAX_CHARACTERS:
        raise ValueError("too large to read as YAML")
    events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    anchors: dict[str | None, tuple[Any, int]] = {}
    size = 0

    def nodes(depth: int) -> Iterator[Any]:
        """Up to the end of the present collection."""
        nonlocal size
        for event in events:
            start, size = size, size + 1
            if depth > _MAX_DEPTH or size > _MAX_NODES:
                raise ValueError("its YAML is nested too deeply, or expands too far")
            if isinstance(event, yaml.CollectionEndEvent):
                return
            if isinstance(event, yaml.AliasEvent):
                node, expanded = anchors[event.anchor]
                size += expanded
                yield node
            elif isinstance(event, yaml.NodeEvent):
                if isinstance(event, yaml.ScalarEvent):
                    node = Scalar(event.value)
                    node.line = getattr(event.start_mark, "line", 0) + (2 if event.style in ("|", ">") else 1)
                    size += len(node) // 100
                else:
                    node = list(nodes(depth + 1))
                    node = _mapping(node) if isinstance(event, yaml.MappingStartEvent) else node
                anchors[event.anchor] = node, size - start
                yield node

    try:
        return list(nodes(0))
    except (yaml.YAMLError, KeyError) as error:
        raise ValueError("not valid YAML") from error


def items(node: Any) -> list[Any]:
    """A value that may be one item, a list, or a list of lists, as one list."""
    return [each for part in node for each in items(part)] if isinstance(node, list) else [node] * (node is not None)


def at(node: Any, *keys: str) -> Any:
    for key in keys:
        node = node.get(key) if isinstance(node, dict) else None
    return node


def _mapping(nodes: list[Any]) -> dict[str, Any]:
    own = {key: value for key, value in zip(nodes[::2], nodes[1::2], strict=True) if isinstance(key, str)}
    bases = [base for base in reversed(items(own.pop("<<", None))) if isinstance(base, dict)]
    return {key: value for source in (*bases, own) for key, value in source.items()}
