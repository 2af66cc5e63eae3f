"""A real PostgreSQL on loopback, for the tests and the benchmarks."""

import os
import pwd
import secrets
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import click
import psycopg

from devtools.programs import TOOLS, conda_create, conda_install, free_port

_VERSION = "17"
USER = "testset"


def server_programs(scratch: Path) -> Path:
    """The folder that holds `initdb` and `pg_ctl`. Debian keeps them off the PATH."""
    on_path = [Path(found).resolve().parent for found in [shutil.which("pg_ctl")] if found]
    for folder in (*on_path, *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)):
        if all((folder / name).exists() for name in ("initdb", "pg_ctl", "postgres")) and _server_can_read(folder):
            return folder
    return _install(scratch) / "bin"


def _install(scratch: Path) -> Path:
    if _server_can_read(TOOLS):
        if prefix := conda_install("postgresql", _VERSION):
            return prefix
    # The usual cache is in root's home, which is closed to the server, and an installation cannot be moved.
    elif conda_create(prefix := scratch / "programs", "postgresql", _VERSION):
        return prefix
    raise click.ClickException("PostgreSQL's server is not installed. Install it, or micromamba or conda.")


def _server_can_read(folder: Path) -> bool:
    return _account() is None or all(path.stat().st_mode & stat.S_IXOTH for path in folder.parents if path.exists())


@dataclass(frozen=True)
class Postgres:
    programs: Path
    folder: Path
    port: int
    password: str

    def new_database(self) -> str:
        """The URL of an empty database."""
        name = f"history_{secrets.token_hex(4)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def start(self) -> None:
        settings = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self.call("pg_ctl", "start", "--wait", "--timeout=300", "--pgdata=data", "--log=log", "--options", settings)

    def stop(self) -> None:
        self.call("pg_ctl", "stop", "--wait", "--timeout=300", "--pgdata=data", "--mode=fast")

    def call(self, program: str, *arguments: str) -> None:
        account = _account()
        done = subprocess.run(
            [self.programs / program, *arguments],
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            user=account and account.pw_uid,
            group=account and account.pw_gid,
            extra_groups=[] if account else None,
        )
        if done.returncode:
            log = self.folder / "log"
            raise click.ClickException(f"{program} failed:\n{done.stderr}{log.read_text() if log.exists() else ''}")

    def _url(self, database: str) -> str:
        return f"postgresql://{USER}:{self.password}@127.0.0.1:{self.port}/{database}"


@contextmanager
def running_postgres() -> Iterator[Postgres]:
    """A server of its own, which is stopped and removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="testset-postgres-") as name:
        folder = Path(name)
        if account := _account():
            os.chown(folder, account.pw_uid, account.pw_gid)
        server = Postgres(server_programs(folder), folder, free_port(), secrets.token_hex(12))
        (folder / "password").write_text(server.password)
        (folder / "password").chmod(0o644)
        access = [f"--username={USER}", "--pwfile=password", "--auth=scram-sha-256"]
        server.call("initdb", "--pgdata=data", "--no-sync", "--encoding=UTF8", "--locale=C", *access)
        server.start()
        try:
            yield server
        finally:
            if (folder / "data/postmaster.pid").exists():
                server.stop()


def _account() -> pwd.struct_passwd | None:
    """PostgreSQL refuses to run as root."""
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else None
