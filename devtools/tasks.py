"""The commands of `./dev`."""

import compileall
import importlib
import os
import pkgutil
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from devtools import demo as demo_script
from devtools import programs, protos, rule_reference
from devtools.bazel import environment_with, provide_bazel
from devtools.differential.batch import run_batch
from devtools.differential.commands import COMMANDS
from devtools.environment import ROOT, VENV

_PASS_THROUGH = {"ignore_unknown_options": True, "allow_interspersed_args": False}
_FUZZED_READERS = ("stream", "xml", "logs", "status", "config")
_STARLARK_FILES = ("*.bzl", "*.bazel")


@click.group()
def tasks() -> None:
    """Each task installs what it needs."""
    # As pip would. Under PYTHONDONTWRITEBYTECODE, every `testset` would otherwise compile itself again.
    compileall.compile_dir(ROOT / "orchestrator", quiet=2)


@tasks.command(context_settings=_PASS_THROUGH)
@click.option("--quick", is_flag=True, help="Leave out the tests that need Bazel, a browser or a server.")
@click.argument("pytest_arguments", nargs=-1, type=click.UNPROCESSED)
def test(quick: bool, pytest_arguments: tuple[str, ...]) -> None:
    """Run the linters and every test. With arguments, only pytest."""
    if not pytest_arguments:
        _lint()
    marks = ["-m", "not bazel and not slow"] if quick else []
    _run("pytest", *marks, *(pytest_arguments or ["--numprocesses=2", "--dist=loadfile", "--durations=10"]))


@tasks.command()
def lint() -> None:
    """Run ruff, mypy, buildifier and import-linter, and check the generated files."""
    _lint()


@tasks.command("format")
def format_sources() -> None:
    """Format the Python and Starlark, and apply safe fixes."""
    _run("ruff", "check", "--fix-only", "--quiet")
    _run("ruff", "format", "--quiet")
    _run(programs.buildifier(), "--lint=fix", *_starlark_files())


@tasks.command()
@click.option("--bazel-version", help="Install and use this version of Bazel.")
def demo(bazel_version: str | None) -> None:
    """Show the whole lifecycle on a scratch copy of examples/."""
    with demo_script.scratch_stage(provide_bazel(bazel_version)) as stage:
        demo_script.walk_through(stage)


@tasks.command(context_settings=_PASS_THROUGH, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def bazel(arguments: tuple[str, ...]) -> None:
    """Run the Bazel that the tests use."""
    launcher = provide_bazel()
    os.execve(launcher, [str(launcher), *arguments], environment_with(launcher))


@tasks.command()
@click.argument("names", nargs=-1)
def bench(names: tuple[str, ...]) -> None:
    """Run the named benchmarks, or all of them."""
    modules = pkgutil.iter_modules([str(ROOT / "benchmarks")])
    known = [module.name.removeprefix("bench_") for module in modules if module.name.startswith("bench_")]
    if unknown := set(names) - set(known):
        raise click.UsageError(f"No benchmark is called {', '.join(unknown)}. There are: {', '.join(known)}")
    for name in names or known:
        click.secho(f"\n{name}", bold=True)
        for figure in importlib.import_module(f"benchmarks.bench_{name}").measure():
            click.echo(f"  {figure}")


@tasks.command()
@click.argument("names", nargs=-1)
@click.option("--survivors", is_flag=True, help="Show each mutant that no test killed.")
@click.option("--workers", type=click.IntRange(min=1), default=1, show_default=True, help="Mutants to try at once.")
def mutate(names: tuple[str, ...], survivors: bool, workers: int) -> None:
    """Score the tests of engine/ and stats/ with mutmut. NAMES such as '*.gate.*' choose the mutants."""
    from devtools.mutate import REQUIRED_SCORE, score, score_table, try_mutants

    mutants = try_mutants(names, workers)
    for mutant in mutants:
        if survivors and not mutant.is_killed:
            click.echo(f"{mutant.name}: {mutant.status}\n{mutant.change}\n")
    click.echo("\n".join(score_table(mutants)))
    if score(mutants) < REQUIRED_SCORE:
        raise click.ClickException(f"The tests kill under {REQUIRED_SCORE:.0%}. --survivors shows what they miss.")


@tasks.command()
@click.argument("readers", nargs=-1, type=click.Choice(_FUZZED_READERS))
@click.option("--seconds", default=600, show_default=True, help="How long to fuzz. The readers run side by side.")
def fuzz(readers: tuple[str, ...], seconds: int) -> None:
    """Fuzz the named readers, or all of them."""
    from devtools.fuzz import fuzz as run_fuzzers

    outcomes = list(run_fuzzers(readers or _FUZZED_READERS, seconds))
    for reader, _, log in outcomes:
        click.echo(f"{reader}: {log}")
    sys.exit(not all(held for _, held, _ in outcomes))


@tasks.command()
@click.option("--count", type=click.IntRange(min=1), default=300, show_default=True, help="How many seeds to try.")
@click.option("--first", type=click.IntRange(min=0), default=0, show_default=True, help="The first seed.")
@click.option(
    "--command",
    "commands",
    type=click.Choice(list(COMMANDS)),
    multiple=True,
    help="Try this command in every case. By default each case draws two.",
)
@click.option(
    "--keep",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="Work in this new folder, and leave the last workspace there, with a transcript and a launcher for its Bazel.",
)
def differential(count: int, first: int, commands: tuple[str, ...], keep: Path | None) -> None:
    """Compare our exit codes with plain Bazel's, on generated workspaces and changes."""
    if keep and keep.exists() and any(keep.iterdir()):
        raise click.UsageError(f"{keep} is not empty. Give --keep a new folder.")
    with tempfile.TemporaryDirectory(prefix="differential-") as scratch:
        agreed = run_batch(range(first, first + count), commands, keep or Path(scratch).resolve())
    sys.exit(not agreed)


@tasks.command()
def screenshot() -> None:
    """Remake the README's picture from the demo."""
    from devtools.screenshot import main

    main()


@tasks.command()
def generate() -> None:
    """Rewrite the generated files."""
    for path, text in _generated_files().items():
        path.write_text(text)


@tasks.command()
def lock() -> None:
    """Rewrite requirements/ from pyproject.toml."""
    options = ["--quiet", "--universal", "--python-version=3.11", "--generate-hashes", "--no-header", "--no-annotate"]
    compile_ = ["uv", "--native-tls", "pip", "compile", "pyproject.toml", *options]
    _run(*compile_, "--all-extras", "--group=dev", "--output-file=requirements/dev.txt")
    _run(*compile_, "--constraint=requirements/dev.txt", "--output-file=requirements/runtime.txt")


def _lint() -> None:
    _run("ruff", "check")
    _run("ruff", "format", "--check")
    _run("mypy")
    _run("lint-imports", "--no-cache", "--no-logo")
    _run(programs.buildifier(), "--mode=check", "--lint=warn", *_starlark_files())
    for path, text in _generated_files().items():
        if not path.exists() or path.read_text() != text:
            raise click.ClickException(f"{path} is out of date. Run ./dev generate.")


def _generated_files() -> dict[Path, str]:
    return protos.generated_files() | rule_reference.generated_files()


def _starlark_files() -> list[str]:
    folders = [path for path in ROOT.iterdir() if path.is_dir() and not path.name.startswith((".", "bazel-"))]
    found = [path for glob in _STARLARK_FILES for folder in folders for path in folder.rglob(glob)]
    found += [path for glob in _STARLARK_FILES for path in ROOT.glob(glob)]
    return sorted(str(path.relative_to(ROOT)) for path in found)


def _run(program: str | Path, *arguments: str) -> None:
    click.secho(f"$ {shlex.join([Path(program).name, *arguments])}", fg="cyan", err=True)
    if code := subprocess.run([VENV / "bin" / program, *arguments], cwd=ROOT).returncode:
        sys.exit(code)
