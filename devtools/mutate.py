"""Has mutmut break the engine and the statistics in many small ways, to see whether the tests notice."""

import ast
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import chdir
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import click
from mutmut.mutation.data import SourceFileMutationData
from mutmut.mutation.diff_apply import get_diff_for_mutant
from mutmut.stats import status_by_exit_code
from mutmut.utils.file_utils import walk_mutatable_files

from devtools.environment import ROOT, VENV

REQUIRED_SCORE = 0.9
_COPIED_FOLDERS = ("orchestrator", "devtools", "benchmarks", "tests")
_COPIED_FILES = ("pyproject.toml", ".bazelversion")
_KILLED, _OTHER = "killed", "other"
_COLUMNS = (_KILLED, "survived", "no tests", "timeout", _OTHER)
_DECORATORS_THAT_MUTMUT_KNOWS = (["staticmethod"], ["classmethod"])


@dataclass(frozen=True)
class Mutant:
    file: str
    name: str
    status: str
    change: str
    """The changed lines, unless it was killed."""

    @property
    def is_killed(self) -> bool:
        """Only a test that fails kills. A timeout may be no more than a busy machine."""
        return self.status == _KILLED


def try_mutants(patterns: Sequence[str], workers: int) -> list[Mutant]:
    """Those whose names match a pattern, or all. They are made in a copy of the sources."""
    with tempfile.TemporaryDirectory(prefix="mutate-") as scratch, chdir(scratch):
        for name in _COPIED_FOLDERS:
            shutil.copytree(ROOT / name, name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in _COPIED_FILES:
            shutil.copy(ROOT / name, name)
        files = sorted(walk_mutatable_files())
        for file in files:
            file.write_text(ast.unparse(_Undecorator().visit(ast.parse(file.read_text()))))
        if subprocess.run([VENV / "bin/mutmut", "run", f"--max-children={workers}", *patterns]).returncode:
            raise click.ClickException("mutmut gave no score; see above. The tests must pass, and a name must match.")
        return [mutant for file in files for mutant in _mutants_of(file, patterns or ["*"])]


def score(mutants: Sequence[Mutant]) -> float:
    return sum(mutant.is_killed for mutant in mutants) / len(mutants)


def score_table(mutants: Sequence[Mutant]) -> Iterator[str]:
    rows = {file: [each for each in mutants if each.file == file] for file in sorted({each.file for each in mutants})}
    width = max(map(len, rows))
    yield " " * width + "".join(f"{heading:>10}" for heading in ("mutants", *_COLUMNS, "score"))
    for name, row in (rows | {"all": mutants}).items():
        counts = Counter(mutant.status if mutant.status in _COLUMNS else _OTHER for mutant in row)
        cells = (len(row), *(counts[column] for column in _COLUMNS), f"{score(row):.1%}")
        yield name.ljust(width) + "".join(f"{cell:>10}" for cell in cells)


def _mutants_of(file: Path, patterns: Sequence[str]) -> Iterator[Mutant]:
    results = SourceFileMutationData(path=file)
    results.load()
    for name, exit_code in results.exit_code_by_key.items():
        if any(fnmatch(name, pattern) for pattern in patterns):
            status = status_by_exit_code[exit_code]
            diff = [] if status == _KILLED else get_diff_for_mutant(name, path=file).splitlines()
            changed = [line for line in diff if line.startswith(("- ", "+ ", "-def", "+def"))]
            yield Mutant(str(file), name, status, "\n".join(changed))


class _Undecorator(ast.NodeTransformer):
    """Turns `@property def f` into `def f` and `f = property(f)`, since mutmut skips decorated functions."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> list[ast.stmt]:
        # An attribute's docstring would lose its triple quotes, and be mutated as if it were code.
        node.body[1:] = [each for each in node.body[1:] if not _is_docstring(each)]
        decorators = [ast.unparse(decorator) for decorator in node.decorator_list]
        if decorators in _DECORATORS_THAT_MUTMUT_KNOWS:
            return [node]
        node.decorator_list = []
        # A mutant's process is forked after a clean run, whose cached answers would stand in for its own.
        decorators = [each for each in decorators if not each.startswith("lru_cache")]
        return [node, *(ast.parse(f"{node.name} = {each}({node.name})").body[0] for each in reversed(decorators))]


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
