"""What a file is, going by its path."""

import re
from functools import lru_cache

from orchestrator.dodging.data import table
from orchestrator.dodging.languages import bats, cpp, go, java, javascript, python, rust, shell, starlark
from orchestrator.dodging.reading.outline import IMPORTS_END, Language

_READERS = [python.PYTHON, javascript.JAVASCRIPT, javascript.TYPESCRIPT, javascript.TSX, go.GO, java.JAVA, cpp.CPP]
_READERS += [rust.RUST, shell.SHELL, bats.BATS, starlark.STARLARK]
_LANGUAGES = {suffix: language for language in _READERS for suffix in language.suffixes}
_PATHS = {kind: re.compile("|".join(patterns)) for kind, patterns in table("paths")["paths"].items()}
# Each begins with a literal, which makes a search of a large file quick.
_DECLARES_TESTS = tuple(
    map(
        re.compile,
        (rb"#\[((\w+::)?(rs)?test\b|cfg\(.*\btest\b)", rb"\n[ \t]*(TEST(_[FP]|_CASE)?\(|@Test\b|//[/!].*\bassert\w*!)"),
    )
)
_TEST_LIBRARY = re.compile("|".join(table("paths")["contents"]["test_library"]).encode(), re.MULTILINE)


def language_of(path: str) -> Language | None:
    return _LANGUAGES.get(path.rpartition(".")[2])


def is_of_kind(kind: str, path: str) -> bool:
    """`data/paths.toml` lists the kinds."""
    return _PATHS[kind].search(path) is not None


def is_script(path: str) -> bool:
    return path.endswith((".sh", ".bash"))


def is_starlark(path: str) -> bool:
    return is_of_kind("starlark", path)


@lru_cache(maxsize=1 << 14)
def is_test_code(path: str) -> bool:
    """Tests, and what supports them."""
    return is_of_kind("test_code", path)


def is_exempt(path: str) -> bool:
    """Fixtures, examples, benchmarks and other people's code."""
    if "benchmark" not in path:
        path = path.partition("src/test/java/")[0]  # what follows is the name of a package, which can be anything
    return is_of_kind("exempt", path)


def is_configuration(path: str) -> bool:
    """What says how tests are run: CI files, scripts, and the settings of Bazel and of test runners."""
    return is_of_kind("configuration", path) and not is_exempt(path)


def is_prose(path: str) -> bool:
    return is_of_kind("prose", path)


def may_declare_tests(path: str) -> bool:
    """Whether a file outside the test folders can hold tests, so that its content must be looked at."""
    return path.endswith((".rs", ".cc", ".cpp", ".cxx", ".java"))


def declares_tests(data: bytes) -> bool:
    has_sign = any(word in data for word in (b"test", b"TEST", b"@Test", b"```"))
    return has_sign and any(pattern.search(b"\n" + data) for pattern in _DECLARES_TESTS)


def imports_test_library(data: bytes) -> bool:
    head = data[:IMPORTS_END]
    has_sign = any(word in head for word in (b"test", b"assert", b"junit", b"chai", b"jest", b"mock", b"catch2"))
    return has_sign and _TEST_LIBRARY.search(head) is not None


def optional_folder(path: str) -> str:
    found = _PATHS["optional"].search(path)
    return found[1] if found else ""


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def folders_above(path: str) -> list[str]:
    """Nearest first, and the top last."""
    steps = path.split("/")
    return ["/".join(steps[:end]) for end in reversed(range(len(steps)))]


def build_files_in(folder: str) -> list[str]:
    """Both names that a package's BUILD file may have."""
    return [join(folder, name) for name in ("BUILD", "BUILD.bazel")]


def stem_of(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name
