import os
from pathlib import Path

import pytest
from hypothesis import settings

from benchmarks.figures import SAMPLE_DATA
from devtools.bazel import OLDEST, for_small_workspaces, provide_bazel, provide_language_bazel
from devtools.languages.workspace import LanguageWorkspace
from devtools.workspace import BazelWorkspace, Folder

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if {"bazel", "oldest_bazel", "language_bazel"} & set(item.fixturenames):
            item.add_marker(pytest.mark.bazel)


@pytest.fixture
def folder(tmp_path):
    """An empty folder, with no Bazel and no git."""
    return Folder(tmp_path / "workspace")


@pytest.fixture(scope="session")
def sample_data():
    if not SAMPLE_DATA.is_dir():
        pytest.skip(f"the public sample data is not at {SAMPLE_DATA}")
    return SAMPLE_DATA


@pytest.fixture(scope="session")
def bazel():
    return for_small_workspaces(provide_bazel())


@pytest.fixture(scope="session")
def oldest_bazel():
    return for_small_workspaces(provide_bazel(OLDEST))


@pytest.fixture(scope="session")
def language_bazel():
    return for_small_workspaces(provide_language_bazel())


def _shared_server(tmp_path_factory, bazel):
    root = tmp_path_factory.mktemp("bazel") / "workspace"
    yield root
    BazelWorkspace(root, bazel).shut_down()


@pytest.fixture(scope="session")
def _workspace_root(tmp_path_factory, bazel):
    yield from _shared_server(tmp_path_factory, bazel)


@pytest.fixture(scope="session")
def _oldest_workspace_root(tmp_path_factory, oldest_bazel):
    yield from _shared_server(tmp_path_factory, oldest_bazel)


@pytest.fixture(scope="session")
def _language_workspace_root(tmp_path_factory, language_bazel):
    yield from _shared_server(tmp_path_factory, language_bazel)


@pytest.fixture
def workspace(_workspace_root, bazel):
    """An empty module that depends on this one. Tests take turns at one path, to share a warm server."""
    return BazelWorkspace(_workspace_root, bazel)


@pytest.fixture
def oldest_workspace(_oldest_workspace_root, oldest_bazel):
    """The same, on the oldest Bazel that is supported."""
    return BazelWorkspace(_oldest_workspace_root, oldest_bazel)


@pytest.fixture
def language_workspace(_language_workspace_root, language_bazel):
    """The same again, with rules for C++, Python, Java and shell."""
    return LanguageWorkspace(_language_workspace_root, language_bazel)


@pytest.fixture
def files_holding():
    """Finds the files under some folders that hold a secret. No link is followed."""

    def find(secret, *folders):
        paths = (Path(folder, name) for top in folders for folder, _, names in os.walk(top) for name in names)
        return [path for path in paths if not path.is_symlink() and path.is_file() and secret in path.read_bytes()]

    return find
