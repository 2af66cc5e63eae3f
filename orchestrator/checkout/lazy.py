"""One copy for all the parts of a command, made only if one of them needs it."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from orchestrator import git
from orchestrator.bazel.client import Bazel
from orchestrator.checkout.copies import Checkout, local_settings, open_checkout
from orchestrator.checkout.homes import remove_unused_homes
from orchestrator.model.errors import CommandError


class NoWorkspace(CommandError):
    pass


class LazyCheckout:
    def __init__(self, root: Path, users_bazel: Bazel, cleanup: ExitStack) -> None:
        self._root, self._users_bazel, self._cleanup = root, users_bazel, cleanup

    def at(self, commit: str, overlay: Mapping[Path, Path] | None = None) -> Checkout:
        """With the user's local settings. `overlay` says where to find the content for some of the user's paths."""
        self._checkout.switch(commit, {*local_settings(self._root), *(overlay or ())}, overlay)
        if not self._checkout.has_workspace:
            raise NoWorkspace("it has no workspace")
        return self._checkout

    @cached_property
    def _checkout(self) -> Checkout:
        remove_unused_homes(self._root)
        repository = git.Repository.around(self._root) or git.Repository(self._root)
        return self._cleanup.enter_context(open_checkout(repository, self._root, self._users_bazel))
