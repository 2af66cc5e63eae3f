"""The only door to git."""

from orchestrator.git.command import Refusal, ask, entries
from orchestrator.git.queries import (
    content_if_left_out,
    current_branch,
    find_commit,
    head_commit,
    is_ancestor_or_unknown,
    left_out,
    left_out_content,
    top_level,
    was_deleted,
)
from orchestrator.git.repository import Repository

__all__ = [
    "Refusal",
    "Repository",
    "ask",
    "content_if_left_out",
    "current_branch",
    "entries",
    "find_commit",
    "head_commit",
    "is_ancestor_or_unknown",
    "left_out",
    "left_out_content",
    "top_level",
    "was_deleted",
]
