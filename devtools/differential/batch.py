"""Runs many seeds, with one Bazel at a time and its servers kept warm."""

import shlex
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import click

from devtools import programs
from devtools.bazel import for_small_workspaces, provide_bazel
from devtools.differential.cases import CASES_PER_BASE, Base, base_of
from devtools.differential.comparison import Kind, Outcome, compare
from devtools.differential.stage import Stage
from devtools.workspace import BazelWorkspace

# The server for the base of a change would stop between cases, and a start costs more than a case.
_LAUNCHER = """\
#!/bin/sh
for word; do
    shift
    case $word in --max_idle_secs=*) word=--max_idle_secs=600 ;; esac
    set -- "$@" "$word"
done
exec {bazel} "$@"
"""


def run_batch(seeds: range, commands: Sequence[str], folder: Path) -> bool:
    """Print each finding, then the counts, and say whether there was none. `folder` is left with the last case."""
    cases = red = calls = 0
    found: Counter[Kind] = Counter()
    for outcome in _outcomes(seeds, commands, folder):
        calls += len(outcome.calls)
        if outcome.case:
            cases += 1
            red += outcome.oracle.finished.code != 0
            click.secho(f"{'red  ' if outcome.oracle.finished.code else 'green'} {outcome.title}", dim=True, err=True)
        for finding in outcome.findings:
            found[finding.kind] += 1
            chosen = "".join(f" --command {name}" for name in commands)
            click.echo(outcome.describe(finding))
            click.echo(f"  replay: ./dev differential --first {outcome.seed} --count 1{chosen} --keep FOLDER")
    click.echo(f"Cases: {cases}. Red under plain Bazel: {red}. Calls of testset: {calls}.")
    click.echo(f"Findings: {found.total()} ({', '.join(f'{kind}: {found[kind]}' for kind in Kind)}).")
    return not found


def _outcomes(seeds: range, commands: Sequence[str], folder: Path) -> Iterator[Outcome]:
    by_version: dict[str, list[tuple[Base, list[int]]]] = {}
    for _, neighbours in groupby(seeds, lambda seed: seed // CASES_PER_BASE):
        group = list(neighbours)
        base = base_of(group[0])
        by_version.setdefault(base.bazel_version, []).append((base, group))
    for version, bases in by_version.items():
        home = folder / version
        script = _LAUNCHER.format(bazel=shlex.quote(str(for_small_workspaces(provide_bazel(version)))))
        bazel = programs.write_program(home / "bin/bazel", script.encode())
        for base, group in bases:
            shutil.rmtree(home / "disk-cache", ignore_errors=True)
            stage = Stage(BazelWorkspace(home / "workspace", bazel), base)
            try:
                yield from compare(stage, group, commands)
            except BaseException:
                _stop_servers(stage.workspace)
                raise
            finally:
                _write_transcript(stage, home / "transcript.txt")
        _stop_servers(stage.workspace)


def _stop_servers(workspace: BazelWorkspace) -> None:
    workspace.bazel("shutdown")
    for marker in list(workspace.root.parent.glob("**/server/server.pid.txt")):  # those that testset started
        workspace.bazel(f"--output_base={marker.parent.parent}", "shutdown")


def _write_transcript(stage: Stage, path: Path) -> None:
    entries = (f"$ {call.command}\n{call.finished.output}exit {call.finished.code}\n" for call in stage.calls)
    path.write_text("\n".join(entries))
