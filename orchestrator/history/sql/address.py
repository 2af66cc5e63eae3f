"""Reads `history_url`. A URL that cannot be read is never repeated, since its password could be anywhere in it."""

from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from orchestrator.model.errors import UsageError

_FORMS = "Use sqlite:///PATH or postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
_ESCAPES = "In a user name or password, write @ as %40, ? as %3F and % as %25."


@dataclass(frozen=True)
class Address:
    url: URL = field(repr=False)
    name: str
    """Safe to show."""
    file: Path | None = None

    @classmethod
    def parse(cls, text: str, source: str, root: Path) -> "Address":
        """`source` names the setting. A relative path starts from `root`."""
        scheme, _, rest = text.strip().partition("://")
        backend = scheme.partition("+")[0].lower()
        if backend == "sqlite" and rest.startswith("/") and rest not in ("/", "/:memory:"):
            file = root / Path(rest[1:]).expanduser()
            return cls(URL.create("sqlite", database=str(file)), str(file), file)
        if backend not in ("postgresql", "postgres"):
            raise UsageError(f"{source}: not the URL of a SQLite file or a PostgreSQL database", _FORMS)
        # Read in any one way, part of such a password would be taken for the host, and shown as the host.
        if rest.count("@") > 1 or "?" in rest.rpartition("@")[0]:
            raise UsageError(f"{source}: it is unclear where the password ends", _ESCAPES)
        try:
            url = make_url(f"postgresql+psycopg://{rest}")
        except (ArgumentError, ValueError):
            raise UsageError(f"{source}: not a valid PostgreSQL URL", f"{_FORMS} {_ESCAPES}") from None
        if "@" in rest and not url.username and not url.password:
            raise UsageError(f"{source}: not a valid PostgreSQL URL", f"{_FORMS} {_ESCAPES}")
        shown = URL.create("postgresql", host=url.host, port=url.port, database=url.database)
        return cls(url, shown.render_as_string())

    @property
    def passwords(self) -> list[str]:
        given = [values for key, values in self.url.normalized_query.items() if "password" in key.lower()]
        return [*filter(None, (self.url.password, *(value for values in given for value in values)))]

    def without_secrets(self, message: str) -> str:
        for secret in self.passwords:
            message = message.replace(secret, "***")
        return message
