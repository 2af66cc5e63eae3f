"""How a build went, as a baseline keeps it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class Build:
    succeeded: bool
    duration_ms: int = 0
    warnings: int = 0
    errors: int = 0
    summary: str = ""
    timestamp: str = field(default_factory=now)
    broken: tuple[str, ...] = ()
    """The targets and packages that do not build, where those are known."""

    def as_json(self) -> dict[str, object]:
        return {
            "timestamp": self.timestamp,
            "status": "success" if self.succeeded else "failure",
            "duration_ms": self.duration_ms,
            "warnings": self.warnings,
            "errors": self.errors,
            "output_summary": self.summary,
            **({"broken_targets": self.broken} if self.broken else {}),
        }
