"""When HEAD was committed, and what it was in this checkout at an earlier moment."""

import re
from pathlib import Path

from orchestrator import git
from orchestrator.system.files import changed_ms

_MOVES_READ = 200


class HeadTimes:
    """In milliseconds. Git keeps whole seconds, so the newest move takes its time from the log's file."""

    def __init__(self, root: Path) -> None:
        self.committed_ms: float = (
            int(git.ask(root, "show", "--no-patch", "--no-show-signature", "--format=%ct") or 0) * 1000
        )
        log = git.ask(
            root, "reflog", "show", f"--max-count={_MOVES_READ}", "--date=unix", "--format=%H %gd", "HEAD", "--"
        )
        moves = re.findall(r"^(\w+) HEAD@\{(\d+)\}$", log or "", re.MULTILINE)
        self._moves: list[tuple[str, float]] = [(commit, int(seconds) * 1000) for commit, seconds in moves]
        if self._moves:
            commit, moved_ms = self._moves[0]
            written_ms = changed_ms(root / (git.ask(root, "rev-parse", "--git-path", "logs/HEAD") or ""))
            if 0 <= written_ms - moved_ms < 1000:
                self._moves[0] = commit, written_ms
                if len(moves) == 1 and self.committed_ms == moved_ms:
                    self.committed_ms = written_ms

    def head_at(self, moment_ms: float) -> str | None:
        """None where the reflog does not reach that far back."""
        return next((commit for commit, moved_ms in self._moves if moved_ms <= moment_ms), None)
