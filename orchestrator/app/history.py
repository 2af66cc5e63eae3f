"""The `history` commands."""

import sys
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from orchestrator import git
from orchestrator.app.project import STANDARD_STREAM, Project
from orchestrator.app.publication import Publication
from orchestrator.engine.merging import merge_contents, merge_renamed
from orchestrator.engine.recording import send_spool
from orchestrator.history import status_format
from orchestrator.history.renaming import plan_moves, ran_side_by_side
from orchestrator.history.store import Contents, WholeStore
from orchestrator.history.stores import open_store
from orchestrator.model import labels
from orchestrator.model.errors import UsageError, did_you_mean
from orchestrator.model.labels import Label
from orchestrator.model.settings import Hypotheses
from orchestrator.model.text import counted
from orchestrator.system.config import load_settings
from orchestrator.system.files import read_utf8, write_atomically
from orchestrator.system.workspace import BAZEL_ROOT_MARKERS, CONFIG_NAME


def export(project: Project, destination: Path, only: str | None) -> Publication:
    loses_nothing = only is None and destination.resolve() == project.status_path.resolve()
    if not loses_nothing:
        project.protect_history([destination])
    contents = _within(_whole_store(project).contents(), only)
    if destination == STANDARD_STREAM:
        sys.stdout.buffer.writelines(status_format.render(contents))
        sys.stdout.buffer.flush()
    else:
        write_atomically(destination, status_format.render(contents))
        project.errors.line(f"Exported {size_of(contents)} to {destination}")
    return Publication.of_lines([])


def import_(project: Project, source: Path) -> Publication:
    path = Path("/dev/stdin") if source == STANDARD_STREAM else source
    imported = status_format.parse(read_utf8(path, status_format.SIZE_LIMIT), path)
    if imported[""].unknown_keys and not _labels_in(imported):
        raise UsageError(f"{path}: not a history: it has no tests", "Make one with `testset history export`.")
    merge_into(_whole_store(project), imported, project.settings.hypotheses)
    return Publication.of_lines([f"Imported {size_of(imported)}"], {"imported": sorted(_labels_in(imported))})


def merge_into(store: WholeStore, contents: Contents, hypotheses: Hypotheses) -> None:
    store.rewrite(lambda stored: stored.update(merge_contents({}, stored, contents, hypotheses, datetime.now(UTC))))


def merge(project: Project, base: Path, ours: Path, theirs: Path, path: Path | None) -> Publication:
    markers = (CONFIG_NAME, *BAZEL_ROOT_MARKERS)
    roots = (folder for folder in (path.parents if path else ()) if any((folder / name).exists() for name in markers))
    settings = load_settings(next(roots, project.workspace.root) / CONFIG_NAME, project.warn)
    ancestor = read_utf8(base, status_format.SIZE_LIMIT)
    merged = merge_contents(
        status_format.parse(ancestor, base) if ancestor.strip() else {},  # git's way to say that both sides added it
        status_format.parse(read_utf8(ours, status_format.SIZE_LIMIT), ours),
        status_format.parse(read_utf8(theirs, status_format.SIZE_LIMIT), theirs),
        settings.hypotheses,
        datetime.now(UTC),
    )
    write_atomically(ours, status_format.render(merged))
    return Publication.of_lines([])


def rename(project: Project, old: str, new: str, only: str | None) -> Publication:
    hypotheses = project.settings.hypotheses
    moves: dict[Label, Label] = {}

    def edit(contents: Contents) -> None:
        contents = _within(contents, only)
        moves.update(plan_moves(old, new, _labels_in(contents), project.workspace.package))
        for section in contents.values():
            moving = {label: section.tests.pop(label) for label in moves if label in section.tests}
            for label, record in moving.items():
                if there := section.tests.get(moves[label]):
                    if ran_side_by_side(record, there):
                        problem = f"{label} and {moves[label]} have run side by side, so they are two tests"
                        raise UsageError(problem, "Check the labels. `testset history prune` drops one that is gone.")
                    record = merge_renamed(record, there, hypotheses, datetime.now(UTC))
                section.tests[moves[label]] = record

    _whole_store(project).rewrite(edit)
    return Publication.of_lines([f"{label} -> {moved}" for label, moved in moves.items()], {"renamed": moves})


def prune(project: Project, patterns: Sequence[str], only: str | None, agrees: Callable[[str], bool]) -> Publication:
    from orchestrator.bazel.existence import missing_tests, packages_among

    store = _whole_store(project)
    stored = _labels_in(_within(store.contents(), only))
    chosen: set[Label] = set()
    for pattern in project.patterns(patterns):
        absolute = labels.absolute(pattern.removeprefix("-"), project.workspace.package)
        matched = {label for label in stored if labels.matches(absolute, label)}
        chosen = chosen - matched if pattern.startswith("-") else chosen | matched
    root = project.workspace.bazel_root
    # A package that a sparse checkout leaves out is not gone.
    unseen = packages_among(git.left_out(root))
    chosen = {label for label in chosen if labels.package_of(label) not in unseen}
    gone = missing_tests(project.bazel, root, chosen) if chosen else []
    for label in gone:
        project.out.line(label)
    tests = counted(len(gone), "test")
    drops = bool(gone) and agrees(f"Drop the history of {tests}?")

    def edit(contents: Contents) -> None:
        for section in _within(contents, only).values():
            for label in gone:
                section.tests.pop(label, None)

    if drops:
        store.rewrite(edit)
    kept = f"Kept {tests} that Bazel no longer has." if gone else "Bazel still has every test in the history."
    return Publication.of_lines([f"Dropped {tests}." if drops else kept], {"missing": gone, "dropped": drops})


def _whole_store(project: Project) -> WholeStore:
    """With the runs that were waiting in the spool."""
    project.protect_history(project.output_files)
    store = open_store(project.settings, project.workspace.root, "", project.warn)
    send_spool(store, project.settings.hypotheses)
    return store


def _within(contents: Contents, variant: str | None) -> Contents:
    if variant and variant not in contents:
        hint = did_you_mean(variant, contents) or "Leave out --variant to take every variant."
        raise UsageError(f"The history has no variant {variant}", hint)
    return {name: section for name, section in contents.items() if variant in (None, name)}


def _labels_in(contents: Contents) -> set[Label]:
    return {label for section in contents.values() for label in section.tests}


def size_of(contents: Contents) -> str:
    runs = sum(len(record.history) for section in contents.values() for record in section.tests.values())
    return f"{counted(len(_labels_in(contents)), 'test')} and {counted(runs, 'run')}"
