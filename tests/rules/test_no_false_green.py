"""A set passes only where plain `bazel test` of its members does, or where the user has excused one."""

import shutil

import pytest

from devtools.bazelisk import provide_bazelisk

SET = 'test_set(name = "set", tests = [":member"])'


def test_a_pass_is_cached_only_while_no_mute_or_external_member_is_behind_it(sets_on_each_bazel):
    sets, workspace = sets_on_each_bazel, sets_on_each_bazel.workspace
    outage = workspace.outside / "outage"
    workspace.package("far", live={"script": f"[ ! -e {outage} ]", "tags": ["external", "no-sandbox"]})
    workspace.write(
        "far/BUILD.bazel",
        (workspace.root / "far/BUILD.bazel").read_text()
        + 'test_set(name = "inner", tests = [":live"], visibility = ["//visibility:public"])',
    )
    targets = (
        f'{SET}\ntest_set(name = "outer", subsets = ["//far:inner"])\ntest_set(name = "muted", tests = [":broken"])'
    )
    workspace.package("pkg", targets, member="true", broken="false")
    workspace.set_states({"//pkg:broken": "stable"})
    sets.add_flags(f"--disk_cache={workspace.outside}/cache", "--noexperimental_check_output_files")

    def outcomes(*names):
        lines = workspace.bazel("test", *(f"//pkg:{name}" for name in names)).output.splitlines()
        return [
            " ".join(line.partition(" in ")[0].split()[1:])
            for name in names
            for line in lines
            if line.startswith(f"//pkg:{name} ")
        ]

    assert outcomes("set", "outer") == ["PASSED", "PASSED"]
    outage.touch()
    assert outcomes("set", "outer") == ["(cached) PASSED", "FAILED"]

    assert workspace.testset("mute", "//pkg:broken", "--reason", "an outage", "--until", "1d").code == 0
    assert outcomes("muted") + outcomes("muted") + outcomes("muted") == ["PASSED"] * 3
    assert workspace.testset("unmute", "//pkg:broken").code == 0
    assert outcomes("set", "muted") == ["PASSED", "FAILED"]
    assert outcomes("set") == ["(cached) PASSED"]

    workspace.write(".test_set_config", {"quarantine_days": 3})
    assert outcomes("set") + outcomes("set") == ["PASSED"] * 2


def test_a_status_file_is_read_only_while_it_is_the_history_and_no_secret_is_kept(sets_on_each_bazel):
    sets, workspace = sets_on_each_bazel, sets_on_each_bazel.workspace
    workspace.package("pkg", SET, member="false")
    workspace.set_states({"//pkg:member": "stable"})
    assert workspace.testset("mute", "//pkg:member", "--reason", "an outage", "--until", "1d").code == 0
    assert sets.test("//pkg:set")[0].code == 0

    secret = "hunter2-of-the-job"
    workspace.environment |= {"TESTSET_HISTORY_URL": f"sqlite:///{secret}.db", "TOKEN": secret}
    flags = ["--test_env=TOKEN", f"--test_env=FIXED={secret}", "--spawn_strategy=local"]
    finished, report = sets.test("//pkg:set", *flags)

    assert finished.code == 3 and report["tests"]["//pkg:member"]["result"] == "failed"
    assert any("TESTSET_HISTORY_URL" in note for note in report["notes"])
    output_base = workspace.root.with_name(f"{workspace.root.name}-output")
    ours = [
        *output_base.glob("external/*test_set_workspace*"),
        *output_base.glob("execroot/_main/_tmp"),
        workspace.root / "bazel-bin/pkg",
        sets.logs_of("//pkg:set"),
    ]
    assert len(ours) == 5
    assert workspace.call("grep", "-rl", secret, *ours).stdout == ""


def test_the_flags_of_bazel_test_reach_the_members_or_the_set_refuses(sets_on_each_bazel):
    sets, workspace = sets_on_each_bazel, sets_on_each_bazel.workspace
    rule = """
def _impl(ctx):
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, "#!/bin/sh\\n", is_executable = True)
    return [DefaultInfo(executable = script), RunEnvironmentInfo(inherited_environment = ["SHARED", "PRIVATE"])]

inheriting_test = rule(_impl, test = True)
"""
    workspace.write("pkg/rule.bzl", rule)
    targets = """
load(":rule.bzl", "inheriting_test")
inheriting_test(name = "inherits")
test_set(name = "set", tests = [":inherits", ":shows"])
test_set(name = "fine", tests = [":inherits"])
test_set(name = "seeded", tests = [":by_seed"])
"""
    shows = 'echo "$HOME $TZ ${PATH##*:} $SHARED ${PRIVATE-} $TEST_TIMEOUT ${TEST_TOTAL_SHARDS-whole}"; false'
    workspace.package(
        "pkg", targets, shows={"script": shows, "shard_count": 2}, by_seed='[ "${TEST_RANDOM_SEED-}" != 2 ]'
    )
    workspace.environment |= {"TZ": "JST-9", "SHARED": "all", "PRIVATE": "one"}
    workspace.environment["PATH"] += ":/own"
    wrapper = workspace.write("wrapper", '#!/bin/sh\nprogram="$PWD/$1"; shift; exec "$program" "$@"\n')
    wrapper.chmod(0o755)

    flags = [f"--test_env={name}" for name in ("HOME", "TZ", "PATH", "SHARED")]
    flags += ["--incompatible_strict_action_env", "--test_timeout=240", "--test_sharding_strategy=disabled"]
    shown = sets.test("//pkg:set", *flags)[1]["tests"]["//pkg:shows"]["log_tail"]
    assert shown == f"{workspace.environment['HOME']} JST-9 /own all  240 whole"

    assert "FAILED in 1 out of 2" in workspace.bazel("test", "//pkg:seeded", "--runs_per_test=2").output
    for flags, complaint in [
        (["--run_under=env"], "cannot apply --run_under"),
        ([f"--run_under={wrapper}", "--spawn_strategy=local"], "cannot apply --run_under"),
        (["--test_timeout=1,300,900,3600"], "TESTSET_TEST_TIMEOUT"),
        (["--test_arg=--help"], "would not reach the members"),
        (["--test_arg=--", "--test_arg=-x"], "would not reach the members"),
    ]:
        refused = workspace.bazel("test", "//pkg:fine", "--test_output=all", *flags)
        assert refused.code == 3 and complaint in refused.output, refused.output


def test_the_local_runner_takes_the_test_lines_of_bazelrc(sets):
    workspace = sets.workspace
    targets = """
config_setting(name = "strict", define_values = {"checks": "strict"})
script_test(
    name = "member",
    script = select({":strict": "echo strict", "//conditions:default": "echo lax"})
    + ' "$@" "$BARE" "$FIXED" "$TEST_TIMEOUT"; false',
)
"""
    workspace.package("pkg", targets + SET)
    workspace.environment["BARE"] = "given"
    rc = (workspace.root / ".bazelrc").read_text()
    rc += "test --test_arg 'two words' --test_env=BARE --test_env FIXED=1 --test_timeout=1,77,3,4\n"

    def shown(report):
        return report["tests"]["//pkg:member"]["log_tail"]

    workspace.write(".bazelrc", rc)
    report = workspace.outside / "strict.json"
    workspace.bazel("run", "--define=checks=strict", "//pkg:set", "--", "--runner=local", f"--json={report}")
    assert "strict two words given 1 77" in report.read_text()

    workspace.write(".bazelrc", rc + "test --define=checks=strict\n")
    assert shown(workspace.run("//pkg:set", "--runner=local").json) == "strict two words given 1 77"
    assert shown(sets.run("//pkg:set", "--runner=local")[1]) == "strict two words given 1 77"

    for flag in ("--run_under", "--runs_per_test"):
        workspace.write(".bazelrc", f"{rc}test {flag}=2\n")
        refused = workspace.testset("run", "//pkg:set", "--runner=local")
        assert refused.code == 2 and f"cannot apply {flag}" in refused.stderr


@pytest.mark.parametrize("name", ["bazelisk", "bazel"])
def test_under_bazelisk_we_call_the_wrapper_that_the_user_does(sets, name):
    workspace, real = sets.workspace, sets.workspace.environment.pop("BAZEL")
    workspace.package("pkg", SET, member='[ -z "${STRICT-}" ]')
    wrapper = f"""#!/bin/sh
echo "$PATH" >> {workspace.outside}/paths
if [ "$1" = test ]; then set -- "$@" --test_env=STRICT=1; fi
exec "$BAZEL_REAL" "$@"
"""
    workspace.write("tools/bazel", wrapper).chmod(0o755)
    bazelisk = workspace.outside / name
    shutil.copy(provide_bazelisk(), bazelisk)
    # Another Bazelisk on this machine must not be found.
    folders = [
        folder for folder in workspace.environment["PATH"].split(":") if not shutil.which("bazelisk", path=folder)
    ]
    workspace.environment |= {"USE_BAZEL_VERSION": real, "PATH": ":".join([str(workspace.outside), *folders])}

    assert workspace.call(bazelisk, "test", "//pkg:member").code == 3
    for target in (["//pkg:set", "--"], ["@rules_test_set//orchestrator:main", "--", "run", "//pkg:member"]):
        finished = workspace.call(bazelisk, "run", *target)
        assert finished.code == 1 and "//pkg:member" in finished.stdout, finished.output
    # With another PATH, Bazel 7 would build everything again.
    assert len(set((workspace.outside / "paths").read_text().splitlines())) == 1
    assert workspace.call(bazelisk, "run", "//pkg:set", BAZELISK_SKIP_WRAPPER="true").code == 0
