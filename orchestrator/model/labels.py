"""Labels have one spelling in memory: `//pkg:name`, or `@@repo//pkg:name` outside the main repository."""

from orchestrator.model.text import repair_encoding

Label = str

_EVERY_TARGET = frozenset({"all", "*", "all-targets"})


class DefaultPattern(str):
    """One that the user did not give, and that gives way to the patterns of an rc file."""

    __slots__ = ()


EVERYTHING = DefaultPattern("//...")


def normalize(text: str) -> Label:
    """Spell an absolute label or pattern the one way: `@@//pkg` becomes `//pkg:pkg`."""
    repository, slashes, target = repair_encoding(text).partition("//")
    if not slashes:
        return f"{text}//:{text.lstrip('@')}" if text.startswith("@") else text
    if ":" not in target and not target.endswith("..."):
        target = target.rstrip("/")
        target = f"{target}:{target.rpartition('/')[2]}"
    return f"{repository if repository.strip('@') else ''}//{target}"


def absolute(text: str, package: str) -> str:
    """Resolve a label or pattern typed in the folder of `package`."""
    if text.startswith(("//", "@")):
        return normalize(text)
    separator = "/" if package and not text.startswith(":") else ""
    return normalize(f"//{package}{separator}{text}")


def stored_form(label: Label) -> str:
    """The spelling of Starlark and of the status file."""
    return f"@@{label}" if label.startswith("//") else label


def name_of(label: Label) -> str:
    return label.partition(":")[2]


def package_of(label: Label) -> str:
    """The label up to its colon, repository included."""
    return label.partition(":")[0]


def is_label(file: str) -> bool:
    """A case's file is a target under Bazel, and a path elsewhere."""
    return file.startswith(("//", "@")) and ":" in file


def target_of_error(build_error: str) -> Label:
    """Empty where the error is of no one target."""
    first, colon, _ = build_error.partition(": ")
    return first if colon and is_label(first) and not is_wildcard(first) else ""


def is_wildcard(pattern: str) -> bool:
    package, _, name = pattern.partition(":")
    return package.endswith("...") or name in _EVERY_TARGET


def matches(pattern: str, label: Label) -> bool:
    """Whether an absolute pattern covers a label, going by spelling alone."""
    if not is_wildcard(pattern):
        return pattern == label
    package = package_of(pattern)
    if package.endswith("..."):
        return f"{package_of(label)}/".startswith(package.removesuffix("..."))
    return package_of(label) == package
