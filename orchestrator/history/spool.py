"""Where runs wait while the database is down: a file for each command."""

import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from orchestrator.history.locking import locked
from orchestrator.model.labels import Label
from orchestrator.model.records import Run
from orchestrator.model.text import counted
from orchestrator.system.files import write_atomically

_SCHEMA = 1


class Contribution(msgspec.Struct, frozen=True, omit_defaults=True):
    """What one command adds to one test's record."""

    runs: list[Run]
    failed: bool | None = None
    """How the test ended, for the circuit breaker. None leaves the breaker as it is."""
    signature: str | None = None
    checkpointed: bool = False
    """This command has saved some of the runs already, so finding them stored does not make it a repeat."""


class _Parcel(msgspec.Struct):
    schema: int
    variant: str
    tests: dict[Label, Contribution]


class Spool:
    def __init__(self, folder: Path, warn: Callable[[str], None]) -> None:
        self._folder = folder
        self._warn = warn

    @staticmethod
    def new_name() -> str:
        """Names sort oldest first."""
        return f"{time.time_ns():020}-{secrets.token_hex(4)}.json"

    def keep(self, variant: str, files: Mapping[str, Mapping[Label, Contribution]]) -> str:
        """Write, or replace, the files of these names. Returns a sentence that says so."""
        write_atomically(self._folder / ".gitignore", [b"*\n"])
        for name, tests in files.items():
            write_atomically(self._folder / name, [msgspec.json.encode(_Parcel(_SCHEMA, variant, dict(tests)))])
        runs = counted(sum(len(test.runs) for tests in files.values() for test in tests.values()), "run")
        return f"The history database is out of reach: {runs} kept in {self._folder}, for the next command to send."

    def discard(self, name: str) -> None:
        with suppress(OSError):  # one that stays is sent again, and its runs are known by their ids
            (self._folder / name).unlink()

    def send(self, deliver: Callable[[str, Mapping[Label, Contribution]], object], leaving: str = "") -> None:
        """Hand over each waiting file's variant and tests, oldest first, and remove the file afterwards."""
        if not any(self._folder.glob("*.json")):
            return
        with locked(self._folder / "sending"):
            for path in sorted(self._folder.glob("*.json")):
                if path.name != leaving and (parcel := self._open(path)):
                    deliver(parcel.variant, parcel.tests)
                    self.discard(path.name)

    def _open(self, path: Path) -> _Parcel | None:
        try:
            parcel = msgspec.json.decode(path.read_bytes(), type=_Parcel)
        except FileNotFoundError:  # its command has just reached the database itself
            return None
        except (OSError, ValueError, RecursionError) as error:
            self._warn(f"{path}: these spooled runs cannot be read, and were not sent: {error}. Repair or remove it.")
            return None
        if parcel.schema > _SCHEMA:
            self._warn(f"{path}: spooled by a newer rules_test_set, and left for it to send.")
            return None
        return parcel
