import hashlib
import subprocess
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import click
import pytest

from devtools import programs
from devtools.bazel import download_release

PROGRAM = b"#!/bin/sh\necho bazel 9.9.9\n"


@pytest.fixture
def releases(tmp_path, monkeypatch):
    """A local release server, and the file in which it publishes the checksum."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    binary = tmp_path / "site/9.9.9" / f"bazel-9.9.9-{programs.host('x86_64')}"
    binary.parent.mkdir(parents=True)
    binary.write_bytes(PROGRAM)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}", binary.with_name(f"{binary.name}.sha256")
        server.shutdown()


def test_a_release_with_the_right_checksum_is_installed(releases, tmp_path):
    url, checksum = releases
    checksum.write_text(f"{hashlib.sha256(PROGRAM).hexdigest()}  {checksum.stem}\n")
    assert subprocess.check_output([download_release("9.9.9", tmp_path / "bazel", url)]) == b"bazel 9.9.9\n"


@pytest.mark.parametrize(("published", "problem"), [("0" * 64, "has the checksum"), (None, "could not be downloaded")])
def test_any_other_release_is_not(releases, tmp_path, published, problem):
    url, checksum = releases
    if published:
        checksum.write_text(published)
    with pytest.raises(click.ClickException, match=problem):
        download_release("9.9.9", tmp_path / "bazel", url)
    assert not (tmp_path / "bazel").exists()
