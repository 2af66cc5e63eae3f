"""Where the workspace is, and where in it the user stands."""

import os
from dataclasses import dataclass
from pathlib import Path

CONFIG_NAME = ".test_set_config"
BAZEL_ROOT_MARKERS = ("MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel", "REPO.bazel")


@dataclass(frozen=True)
class Workspace:
    root: Path
    """Paths in the config are relative to this."""
    here: Path
    """Paths in flags are relative to this."""

    @classmethod
    def find(cls) -> "Workspace":
        # `bazel run` starts us in a runfiles tree, and says where the user was.
        here = Path(os.environ.get("BUILD_WORKING_DIRECTORY") or Path.cwd()).resolve()
        if root := os.environ.get("BUILD_WORKSPACE_DIRECTORY"):
            return cls(Path(root).resolve(), here)
        return cls(_nearest_with(here, (*BAZEL_ROOT_MARKERS, CONFIG_NAME)) or here, here)

    @property
    def bazel_root(self) -> Path:
        """The folder that `//` means. It is above `root` where a subfolder has a config of its own."""
        return _nearest_with(self.root, BAZEL_ROOT_MARKERS) or self.root

    @property
    def package(self) -> str:
        """The folder that relative labels start from, as a package path."""
        root = self.bazel_root
        return "/".join(self.here.relative_to(root).parts) if self.here.is_relative_to(root) else ""


def _nearest_with(start: Path, names: tuple[str, ...]) -> Path | None:
    folders = (start, *start.parents)
    return next((folder for folder in folders if any((folder / name).is_file() for name in names)), None)
