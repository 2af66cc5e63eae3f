"""The flags and patterns with which a workspace is tested. None restarts the server."""

import shlex

from devtools.differential.draft import Draft
from devtools.differential.edits import append, write

_CONSOLE = (
    "--show_timestamps",
    "--show_timestamps",
    "--color=yes",
    "--color=yes --curses=yes",
    "--ui_event_filters=-error,-warning,-info,-stdout",
    "--ui_event_filters=-stderr,-info --noshow_progress",
    "--announce_rc",
    "--subcommands --verbose_failures",
    "--attempt_to_print_relative_paths",
    "--show_result 0",
)
_BUILDING = (
    "--keep_going",
    "--nokeep_going",
    "-k",
    "--disk_cache=../disk-cache",
    "--disk_cache=../disk-cache --remote_download_minimal",
    "--experimental_convenience_symlinks=ignore",
    "--symlink_prefix=bazel-x-",
    "--nobuild_runfile_links",
    "--spawn_strategy=local",
    "--jobs 1",
    "-c opt",
    "--stamp",
    "--build_tag_filters=-slow",
    "--norun_validations",
    "--experimental_use_validation_aspect",
    "--skip_incompatible_explicit_targets",
    "--build_event_publish_all_actions",
    "--build_metadata=ROLE=CI",
)
_TESTING = (
    "--runs_per_test=2",
    "--runs_per_test=2",
    "--runs_per_test=2 --runs_per_test_detects_flakes",
    "--runs_per_test=2 --runs_per_test_detects_flakes --experimental_cancel_concurrent_tests",
    "--experimental_cancel_concurrent_tests --flaky_test_attempts=2",
    "--flaky_test_attempts=2",
    "--flaky_test_attempts 3",
    "--cache_test_results=yes",
    "--nocache_test_results",
    "--notest_keep_going",
    "--build_tests_only",
    "--test_output=streamed",
    "--test_output=all",
    "--test_summary=none",
    "--test_sharding_strategy=disabled",
    "--test_lang_filters=-go",
    "--test_filter=a",
    "--test_env=TEST_RANDOM_SEED=2",
    "--test_env WEATHER",
)


def add_flags(draft: Draft) -> None:
    for command, choices, most in (("build", _CONSOLE, 2), ("build", _BUILDING, 2), ("test", _TESTING, 3)):
        for flags in draft.random.sample(choices, draft.random.randint(0, most)):
            draft.flag(*flags.split(), command=command)
            if flags == "--test_env WEATHER":
                draft.offer("environment", "a variable that a flag passes is wrong", environment={"WEATHER": "wrong"})


def add_patterns(draft: Draft) -> None:
    labels = [rule.label for rule in (*draft.tests, *draft.targets)]
    choices = [
        *[["//..."]] * 5,
        ["..."],
        labels,
        labels,
        [f"//{package}:all" for package in draft.packages],
        [f"//{package}/..." for package in draft.packages],
        [f"//{draft.packages[0]}:*", *labels],
    ]
    patterns = [*draft.random.choice(choices), *draft.exclusions]
    place = draft.random.choice([*["command line"] * 5, "config", "file"])
    if place == "config":
        draft.steps.append(append(".bazelrc", f"test:suite -- {shlex.join(patterns)}"))
        draft.flags.append("--config=suite")
    elif place == "file" and "#" not in "".join(patterns):  # Bazel would cut the line there
        draft.steps.append(write("targets.list", "".join(f"{pattern}\n" for pattern in patterns)))
        draft.flags.append("--target_pattern_file=targets.list")
    else:
        draft.patterns = patterns
