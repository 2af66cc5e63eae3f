"""`history move`."""

from collections.abc import Iterator
from pathlib import Path

from orchestrator.app.history import merge_into, size_of
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.engine.recording import send_spool
from orchestrator.git.lines_file import LinesFile
from orchestrator.history.sql.address import Address
from orchestrator.history.status_file import StatusFile
from orchestrator.history.store import Contents
from orchestrator.history.stores import (
    DEFAULT_DATABASE,
    URL_VARIABLE,
    ignore_lines_for,
    open_database,
    url_of_environment,
)
from orchestrator.model.errors import UsageError
from orchestrator.system.config import update_settings
from orchestrator.system.workspace import CONFIG_NAME


def move(project: Project, url: str | None) -> Publication:
    """From the store that the config names. The config changes last, so a move that fails changes no store in use."""
    root, settings, outranking = project.workspace.root, project.settings, url_of_environment()
    given = (url, "URL") if url else (outranking, URL_VARIABLE) if outranking else (DEFAULT_DATABASE, "URL")
    address, old_url = Address.parse(*given, root), settings.history_url
    if outranking and Address.parse(outranking, URL_VARIABLE, root).url != address.url:
        raise UsageError(f"{URL_VARIABLE} names another database, and outranks the config", "Unset it, or give no URL.")
    old = Address.parse(old_url, "history_url", root) if old_url else None
    if old and old.url == address.url:
        return Publication.of_lines([f"The history is in {address.name} already."])
    ignore = LinesFile(root / ".gitignore")
    source = (
        open_database((old_url, "history_url"), root, "", project.warn) if old_url else StatusFile(project.status_path)
    )
    target, lines = open_database(given, root, "", project.warn), list[str]()

    def copy(moving: Contents) -> None:
        merge_into(target, moving, settings.hypotheses)
        lines.append(f"Copied {size_of(moving)} to {address.name}")
        if ignored := ignore_lines_for(given[0], root):
            lines.append(ignore.add(ignored))
        lines.extend(_point_at(root / CONFIG_NAME, address, given[0]))

    send_spool(source, settings.hypotheses)
    source.rewrite(copy)  # which changes nothing there, and holds its writers off
    lines.append(f"{old.name if old else project.status_path} is as it was. Remove it once no job uses it.")
    return Publication.of_lines(lines)


def _point_at(config: Path, address: Address, url: str) -> Iterator[str]:
    if address.passwords:
        yield f"Left {config.name} as it is, since the URL holds a password. Set {URL_VARIABLE} wherever testset runs."
    else:
        update_settings(config, {"history_url": url.strip()})
        yield f"Set history_url in {config.name}"
