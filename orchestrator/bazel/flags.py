"""The flags of an invocation that can change a test's result, kept only as hashes."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

# Any flag that is not known to be harmless counts, so a mistake here only makes runs look less alike.
_HARMLESS = re.compile(
    r"""(experimental_)?(
      announce_rc | attempt_to_print_relative_paths | bes_\w+ | build | build_event_\w+ | build_metadata
    | build_tests_only | build_tag_filters | cache_test_results | color | config | curses | disk_cache\w*
    | execution_log_\w+ | explain | flaky_test_attempts | generate_json_trace_profile | invocation_id | isatty
    | jobs | keep_going | local_test_jobs | lockfile_mode | logging | profile | progress_\w+ | registry
    | remote_(cache_|exec_|downloader_)?header | remote_cache | remote_download_\w+ | remote_timeout
    | remote_upload_local_results | repository_cache | runs_per_test\w* | show_\w+ | subcommands
    | target_pattern_file | terminal_columns | test_(keep_going|output|summary|verbose_timeout_warnings)
    | test_(lang|size|tag|timeout)_filters | tool_tag | ui_\w+ | verbose_\w+ | zip_undeclared_test_outputs
    )""",
    re.VERBOSE,
)
_ABBREVIATIONS = {
    "c": "compilation_mode",
    "j": "jobs",
    "k": "keep_going",
    "s": "subcommands",
    "t": "cache_test_results",
}


@dataclass(frozen=True)
class BuildFlags:
    hashes: Mapping[str, str] = field(default_factory=dict)
    """For each flag's name, a hash of its values."""
    jobs: int | None = None

    @classmethod
    def of(cls, command_line: Iterable[str]) -> "BuildFlags":
        """From the options as Bazel lists them: one to an item, with rc files and configs expanded."""
        values: defaultdict[str, list[str]] = defaultdict(list)
        for option in command_line:
            name, *value = re.split(r"[= ]", option.lstrip("-"), maxsplit=1)
            if not value and name.startswith("no"):
                name, value = name.removeprefix("no"), ["0"]
            values[_ABBREVIATIONS.get(name, name)].append(value[0] if value else "1")
        jobs = values.get("jobs", [""])[-1]
        hashes = {name: _hash(given) for name, given in values.items() if not _HARMLESS.fullmatch(name)}
        return cls(hashes, int(jobs) if jobs.isdecimal() else None)

    @property
    def digest(self) -> str:
        return _hash(sorted(self.hashes.items()))


def _hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
