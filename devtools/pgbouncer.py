"""A real PgBouncer in transaction mode, on loopback, in front of the tests' PostgreSQL."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click

from devtools.postgres import USER, Postgres
from devtools.programs import TOOLS, free_port, install_once, unpack_debian_packages
from devtools.workspace import wait_until

# The names of its libraries differ between releases.
_PACKAGES = ("pgbouncer", "?and(?version(.),?name(^libevent-2.1-7))", "?and(?version(.),?name(^libc-?ares2$))")


@contextmanager
def running_pgbouncer(server: Postgres) -> Iterator[int]:
    """Its port. Transactions take turns on the server's connections, and nothing is reset between them."""
    (program, environment), port = _provide(), free_port()
    with tempfile.TemporaryDirectory(prefix="testset-pgbouncer-") as name:
        folder = Path(name)
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
        (folder / "users").write_text(f'"{USER}" "{server.password}"\n')
        (folder / "settings").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        command = [program, *(["--user=nobody"] if os.geteuid() == 0 else []), "settings"]
        with (folder / "log").open("w") as log:
            pooler = subprocess.Popen(command, cwd=folder, env=environment, stderr=log)
        try:
            wait_until(lambda: pooler.poll() is not None or _listens(port))
            if pooler.poll() is not None:
                raise click.ClickException(f"pgbouncer failed:\n{(folder / 'log').read_text()}")
            yield port
        finally:
            pooler.kill()
            pooler.wait()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _provide() -> tuple[str, dict[str, str]]:
    """The program and its environment. Debian's package is only unpacked, as installing it would start a service."""
    if found := shutil.which("pgbouncer"):
        return found, dict(os.environ)
    home = install_once(TOOLS / "pgbouncer", partial(unpack_debian_packages, _PACKAGES))
    libraries = os.pathsep.join(map(str, [*home.glob("usr/lib/*-linux-*"), *home.glob("lib/*-linux-*")]))
    return str(home / "usr/sbin/pgbouncer"), {**os.environ, "LD_LIBRARY_PATH": libraries}
