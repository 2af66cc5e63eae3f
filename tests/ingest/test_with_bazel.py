import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devtools.programs import write_program
from devtools.workspace import OWN_PYTHON_FLAG
from orchestrator.bazel.client import Bazel
from orchestrator.bazel.invocation import Invocation
from tests.ingest.streams import as_binary, as_json, history, read, results, stream

SETTING = """
def _setting(ctx):
    return []
setting = rule(implementation = _setting, build_setting = config.string(flag = True))
"""


def bazel_test(workspace, *arguments, **environment):
    flags = ["--keep_going", "--build_event_binary_file=bep.bin", "--build_event_json_file=bep.json"]
    return workspace.call(workspace.environment["BAZEL"], "test", *flags, *arguments, **environment)


def ingest(workspace, *arguments, **environment):
    return workspace.testset("ingest", "bep.bin", "--json", "-", *arguments, **environment)


def converge(workspace, *flags, **environment):
    return ingest(workspace, "--effort", "converge", "--max-reruns", "2", "--", *flags, **environment)


def test_run_and_ingest_agree_on_the_stream_of_one_invocation(workspace):
    workspace.package(
        "a",
        extra='genrule(name = "gen", outs = ["out"], cmd = "exit 1")',
        ok="true",
        bad="echo boom; exit 1",
        retried={**workspace.counting("retried", "[ $n = 2 ]"), "flaky": True},
        sharded={"script": "touch $TEST_SHARD_STATUS_FILE; [ $TEST_SHARD_INDEX != 2 ]", "shard_count": 4},
        unbuilt={"script": "true", "data": [":gen"]},
    )
    workspace.commit()
    saved = workspace.outside / "bep.json"
    ran = workspace.run("--no-record", "--", f"--build_event_json_file={saved}")
    ingested = workspace.testset("ingest", saved, "--json", "-")

    def facts(done):
        keys = ("result", "runs", "passes", "blocking", "signature")
        return done.code, {label: [test.get(key) for key in keys] for label, test in done.json["tests"].items()}

    assert facts(ingested) == facts(ran)
    assert results(ingested) == {
        "//a:bad": "failed",
        "//a:ok": "passed",
        "//a:retried": "flake",
        "//a:sharded": "failed",
        "//a:unbuilt": "build_failed",
    }


@pytest.fixture(scope="module")
def replaying_bazel(tmp_path_factory):
    """Writes a given stream, as Bazel would."""
    folder = tmp_path_factory.mktemp("replay")
    script = 'for word; do case $word in --build_event_binary_file=*) cp stream "${word#*=}";; esac; done'
    (folder / "bazel").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "bazel").chmod(0o755)
    return Bazel(folder / "bazel", folder)


@settings(max_examples=40)
@given(
    tests=st.dictionaries(st.sampled_from(["//a:x", "//a:y", "@@r+//b:z"]), st.text("PFTC-", min_size=1, max_size=5)),
    exit_code=st.sampled_from([None, 1, 3, 34]),
    cut=st.integers(0, 4),
)
def test_the_live_and_the_saved_reader_agree_on_any_stream(replaying_bazel, tests, exit_code, cut):
    data = as_binary(stream(tests, exit_code)[: -cut or None])
    (replaying_bazel.folder / "stream").write_bytes(data)
    replaying_bazel.test([], [], live := Invocation())
    assert read(data)[0].invocation.result() == live.result()


# Bazel 7 itself cannot run a test whose name is not ASCII in every locale.
@pytest.mark.parametrize(("fixture", "name"), [("workspace", "flaké"), ("oldest_workspace", "flake")])
def test_reruns_excuse_a_flake_only_with_the_streams_own_flags(request, bazel, fixture, name):
    workspace = request.getfixturevalue(fixture)
    workspace.write("a/setting.bzl", SETTING)
    setting = 'load(":setting.bzl", "setting")\nsetting(name = "mode", build_setting_default = "")'
    tests = {"ok": workspace.counting("ok", "true"), name: workspace.counting("flake", "[ $n != 1 ]")}
    workspace.package("a", extra=setting, **tests)
    workspace.commit()
    flags = ["--//a:mode=strict", "--test_env=ZONE", "--test_arg=hunter2"]
    assert bazel_test(workspace, "//a:all", *flags, ZONE="east").code == 3
    saved = (workspace.root / "bep.json").read_bytes()

    other = converge(workspace, "--test_env=ZONE", ZONE="west")
    assert (other.code, results(other)[f"//a:{name}"]) == (1, "failed")
    reason = other.json["tests"][f"//a:{name}"]["reason"]
    assert all(word in reason for word in ("//a:mode", "--test_arg", "environment")) and "hunter2" not in other.output

    same = converge(workspace, *flags, "--build_event_json_file=bep.json", ZONE="east")
    assert (same.code, results(same)) == (0, {f"//a:{name}": "flake", "//a:ok": "passed"})
    assert (workspace.executions("ok"), history(workspace, "//a:ok")) == (1, "P")
    assert (workspace.root / "bep.json").read_bytes() == saved


def test_a_pass_on_other_code_excuses_nothing(workspace):
    workspace.package("a", t="exit 1")
    broken = workspace.commit()
    bazel_test(workspace, "//a:t")
    workspace.package("a", t="true")
    edited = converge(workspace)
    assert edited.code == 1 and "Bazel's cache here no longer holds that run" in edited.stderr
    workspace.commit()
    assert converge(workspace).code == 3
    moved = ingest(workspace, "--effort", "converge", "--commit", broken[:10])
    assert moved.code == 1 and f"the commit ({broken[:12]} in the stream" in moved.stderr
    assert history(workspace, "//a:t") == "F"


INHERITING_RULE = """
def _impl(ctx):
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, '#!/bin/sh\\n[ -z "$STRICT" ]', is_executable = True)
    return [DefaultInfo(executable = script), RunEnvironmentInfo(inherited_environment = ["STRICT"])]

inheriting_test = rule(_impl, test = True)
"""


# Bazel caches no run of an external test, so its inputs are told by other means.
@pytest.mark.parametrize(
    ("fixture", "tags"),
    [("workspace", []), ("oldest_workspace", ["exclusive", "no-cache"]), ("workspace", ["external"])],
)
def test_only_the_inputs_of_the_run_that_failed_can_excuse_it(request, bazel, fixture, tags):
    workspace = request.getfixturevalue(fixture)
    workspace.write("inheriting.bzl", INHERITING_RULE)
    workspace.write(".gitignore", "/bazel-*\n/bep.*\n/.tests\nignored.txt\n")
    rules = f"""load("//:inheriting.bzl", "inheriting_test")
inheriting_test(name = "inherits", tags = {tags})"""

    def reading(files):
        return {"script": f"! grep -q bad a/{files}", "data": [files], "tags": tags}

    flake = workspace.counting("flake", "[ $((n % 2)) = 0 ]")
    flake["tags"] += tags
    workspace.package("a", rules, stashed=reading("code.txt"), ignored=reading("ignored.txt"))
    workspace.package("b", flake=flake)
    workspace.write("a/code.txt", "good")
    head = workspace.commit()

    def outcome(*arguments, **environment):
        done = ingest(workspace, "--effort", "converge", "--commit", head, *arguments, **environment)
        return done.code, results(done)

    workspace.write("a/code.txt", "bad")
    bazel_test(workspace, "//a:stashed")
    workspace.git("stash")
    stream = (workspace.root / "bep.json").read_text()
    an_hour_ahead = re.sub(r'(?<="startTimeMillis":")\d+', lambda time: str(int(time[0]) + 3_600_000), stream)
    assert outcome() == (1, {"//a:stashed": "failed"})
    workspace.write("bep.bin", an_hour_ahead)
    assert outcome() == (1, {"//a:stashed": "failed"})

    workspace.write("a/ignored.txt", "bad")
    bazel_test(workspace, "//a:ignored", "//a:inherits", "//b:flake", STRICT="1")
    workspace.write("a/ignored.txt", "good")
    assert outcome() == (1, {"//a:ignored": "failed", "//a:inherits": "failed", "//b:flake": "flake"})


def test_a_stream_with_a_blanked_command_line_is_matched_by_bazels_cache(workspace):
    workspace.package(flake=workspace.counting("flake", "[ $n != 1 ]"))
    workspace.commit()
    bazel_test(workspace, "//:flake", "--runs_per_test=2")
    events = [json.loads(line) for line in (workspace.root / "bep.json").read_text().splitlines()]
    private = ("optionsParsed", "structuredCommandLine", "unstructuredCommandLine")
    workspace.write("bep.bin", as_json({**event, **dict.fromkeys(event.keys() & private, "")} for event in events))
    done = converge(workspace)
    assert (done.code, results(done)) == (0, {"//:flake": "flake"})


def test_lost_runs_are_made_up_but_a_cut_stream_never_passes(workspace):
    workspace.write(".test_set_config", {"inconclusive_exit_codes": [75]})
    workspace.package(
        "a", lost=workspace.counting("lost", "[ $n != 1 ] || exit 75"), flake=workspace.counting("flake", "[ $n != 1 ]")
    )
    workspace.commit()
    bazel_test(workspace, "//a:all")
    whole = (workspace.root / "bep.bin").read_bytes()
    workspace.write("bep.bin", whole[:-1])
    cut = converge(workspace)
    assert (cut.code, results(cut)) == (3, {"//a:flake": "flake", "//a:lost": "inconclusive"})
    workspace.write("bep.bin", whole)
    done = converge(workspace)
    assert (done.code, results(done)["//a:lost"], history(workspace, "//a:lost")) == (0, "passed", "P")


def test_tests_lost_with_the_executor_are_run_again(workspace):
    moon = 'constraint_setting(name = "body")\nconstraint_value(name = "moon", constraint_setting = ":body")'
    workspace.package("a", extra=moon, t="true", never={"script": "true", "target_compatible_with": [":moon"]})
    workspace.commit()
    bazel_test(workspace, "//a:all")
    died = (workspace.root / "bep.json").read_text().replace('"PASSED"', '"REMOTE_FAILURE"')
    workspace.write("bep.bin", died.replace('{"name":"SUCCESS"}', '{"name":"REMOTE_ERROR","code":34}'))
    assert ingest(workspace).code == 3
    done = converge(workspace)
    assert (done.code, results(done)) == (0, {"//a:never": "skipped", "//a:t": "passed"})

    workspace.write("broken/BUILD.bazel", "unclosed(")
    bazel_test(workspace, "//...", "--ui_event_filters=-error")
    died = (workspace.root / "bep.json").read_text().replace('"PASSED"', '"REMOTE_FAILURE"')
    workspace.write("bep.bin", died.replace('{"name":"BUILD_FAILURE","code":1}', '{"name":"REMOTE_ERROR","code":34}'))
    assert converge(workspace).code == 3


def test_an_excused_flake_does_not_hide_the_build_that_it_stopped(workspace):
    gate = workspace.outside / "never"
    slow = f'genrule(name = "slow", outs = ["o"], cmd = "until [ -e {gate} ]; do sleep 1; done; exit 1")'
    workspace.package("a", extra=slow, flake=workspace.counting("flake", "[ $n != 1 ]"))
    workspace.commit()
    flags = ["--jobs=4", "--local_resources=cpu=4", "--local_test_jobs=2"]
    assert bazel_test(workspace, "//a:all", "--notest_keep_going", "--nokeep_going", *flags).code == 3
    done = converge(workspace, *flags)
    assert (done.code, results(done)) == (3, {"//a:flake": "flake"}) and "//a:slow" in done.stderr


def test_the_breaker_trips_on_one_error_and_another_error_resets_it(workspace):
    message = workspace.outside / "message"
    message.write_text("no database")
    workspace.package("a", t=workspace.counting("t", f'echo "$(date) pid $$: $(cat {message})"; exit 1'))
    workspace.commit()

    def command():
        before = workspace.executions("t")
        bazel_test(workspace, "//a:t")
        done = ingest(workspace, "--effort", "converge", "--max-reruns", "1")
        return done.code, workspace.executions("t") - before, done.json["tests"]["//a:t"]["escalated"]

    for _ in range(2):
        bazel_test(workspace, "//a:t")
        for _ in range(2):  # seeing a stream again does not count
            assert not ingest(workspace).json["tests"]["//a:t"]["escalated"]
    assert [command(), command()] == [(1, 2, True), (1, 1, True)]
    assert workspace.stored("//a:t")["history"][-1]["confirmed"]
    message.write_text("no disk")
    assert command() == (1, 2, False)


def test_a_shared_cause_is_confirmed_on_a_few(workspace):
    names = [f"t{number}" for number in range(20)]
    script = 'echo "$TEST_TARGET: cannot reach 127.0.0.1:$((4000 + n))"; exit 1'
    workspace.package("a", **{name: workspace.counting(name, script) for name in names})
    workspace.set_states({f"//a:{name}": "stable" for name in names})
    workspace.commit()
    bazel_test(workspace, "//a:all")
    done = ingest(workspace, "--effort", "converge")
    assert (done.code, done.json["summary"], len(done.json["failure_groups"])) == (1, {"failed": 20}, 1)
    assert sorted(map(workspace.executions, names)) == [1] * 17 + [3] * 3
    assert all(run["confirmed"] for name in names for run in workspace.stored(f"//a:{name}")["history"])


def test_a_sets_runs_are_recorded_under_its_members(workspace):
    sets = 'test_set(name = "green", tests = [":ok"])\ntest_set(name = "red", tests = [":bad"])'
    workspace.package("a", extra=sets, ok="true", bad="echo boom; exit 1")
    workspace.commit()
    bazel_test(workspace, "//a:green", "//a:red", OWN_PYTHON_FLAG, "--zip_undeclared_test_outputs")
    done = ingest(workspace)
    assert results(done) == {"//a:bad": "failed", "//a:green": "passed", "//a:ok": "passed", "//a:red": "failed"}
    assert "//a:red" not in (workspace.root / ".tests/status").read_text()

    workspace.testset("mute", "//a:bad", "--reason", "known", "--until", "1d")
    again = ingest(workspace)
    assert (again.code, results(again)["//a:red"], results(again)["//a:bad"]) == (1, "failed", "quarantined")
    assert (history(workspace, "//a:ok"), history(workspace, "//a:bad")) == ("P", "F")

    (workspace.root / ".tests/status").unlink()
    workspace.write(
        "bep.bin", (workspace.root / "bep.json").read_text().replace('"status"', '"cachedLocally":true,"status"')
    )
    assert results(ingest(workspace)) == {"//a:green": "passed", "//a:red": "failed"}
    assert not (workspace.root / ".tests/status").exists()


def test_runs_get_fingerprints_only_at_the_streams_commit_and_flags(workspace):
    workspace.package(t={"script": "true", "tags": ["external"]})
    workspace.write(".gitignore", "/bazel-*\n/bep.*\n/.tests\n")
    first = workspace.commit()
    workspace.run()
    bazel_test(workspace, "//...")
    ingest(workspace)
    bazel_test(workspace, "//...", "--test_arg=other")
    ingest(workspace)
    bazel_test(workspace, "//...")
    workspace.commit()
    ingest(workspace, "--commit", first)
    own, same, *others = (run["inputs"] for run in workspace.stored("//:t")["history"])
    assert own.startswith("fp:") and same == own
    assert [inputs.startswith("fp:") for inputs in others] == [False, False]


def test_streams_share_their_calls_to_bazel(workspace):
    def calls_for(*tests):
        for test in tests:
            workspace.bazel("test", f"//:{test}", f"--build_event_binary_file={workspace.outside / test}")
        calls.write_text("")
        done = workspace.testset("ingest", *(workspace.outside / test for test in tests), BAZEL=str(counting))
        assert done.code == 0 and all(workspace.stored(f"//:{t}")["history"][0]["inputs"][:3] == "fp:" for t in tests)
        return len(calls.read_text())

    calls = workspace.outside / "calls"
    script = f'#!/bin/sh\necho >> {calls}; exec {workspace.environment["BAZEL"]} "$@"'
    counting = write_program(workspace.outside / "bazel", script.encode())
    workspace.package(**dict.fromkeys("abcd", "true"))
    workspace.commit()
    assert calls_for("a") == calls_for("b", "c", "d")
