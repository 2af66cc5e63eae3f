"""What a change can do to a workspace."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Step = Callable[[Path], object]
"""Is given the workspace's root."""


@dataclass(frozen=True)
class Edit:
    """It does not say whether it breaks anything: only Bazel does."""

    name: str
    steps: Sequence[Step]
    environment: Mapping[str, str] = field(default_factory=dict)
    unsteady_test: str | None = None
    """A test that now both passes and fails on the same files."""


def write(name: str, text: str) -> Step:
    def step(root: Path) -> None:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)

    return step


def append(name: str, line: str) -> Step:
    def step(root: Path) -> None:
        before = (root / name).read_text() if (root / name).exists() else ""
        write(name, f"{before}{line}\n")(root)

    return step


def substitute(name: str, old: str, new: str) -> Step:
    def step(root: Path) -> None:
        text = (root / name).read_text()
        assert old in text, f"{name} does not hold {old!r}"
        (root / name).write_text(text.replace(old, new))

    return step


def remove(name: str) -> Step:
    return lambda root: shutil.rmtree(root / name) if (root / name).is_dir() else (root / name).unlink()


def rename(name: str, new_name: str) -> Step:
    return lambda root: (root / name).rename(root / new_name)


def link(name: str, target: str) -> Step:
    def step(root: Path) -> None:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).unlink(missing_ok=True)
        (root / name).symlink_to(target)

    return step


def set_mode(name: str, mode: int) -> Step:
    return lambda root: (root / name).chmod(mode)
