"""What Bazel reads that `deps()` does not show. It must be in both the selection and the fingerprint."""

import pytest

from orchestrator.bazel.client import Bazel
from orchestrator.bazel.fingerprints import Fingerprinter

pytestmark = pytest.mark.bazel

ASPECTS = """\
load(":word.bzl", "WORD")

def _lint(target, ctx):
    out = ctx.actions.declare_file(ctx.label.name + ".lint")
    inputs = ctx.files._rules + [ctx.toolchains["//lint:type"].file]
    command = "grep %s %s > %s" % (WORD, inputs[0].path, out.path)
    ctx.actions.run_shell(inputs = inputs, outputs = [out], command = command)
    return [OutputGroupInfo(lint = [out])]

_ATTRIBUTES = {"_rules": attr.label(default = "//lint:made", cfg = "exec")}
lint = aspect(_lint, attrs = _ATTRIBUTES, toolchains = ["//lint:type"])
"""
RULES = """\
def _tool(ctx):
    return [platform_common.ToolchainInfo(file = ctx.file.src)]

def _nothing(ctx):
    return []

def _by_flag(settings, attr):
    return {"//command_line_option:copt": [settings["//flags:level"]]}

def _inherits(ctx):
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, "#!/bin/sh", is_executable = True)
    return [DefaultInfo(executable = script), RunEnvironmentInfo(inherited_environment = ["FLAVOUR"])]

by_flag = transition(implementation = _by_flag, inputs = ["//flags:level"], outputs = ["//command_line_option:copt"])
tool = rule(_tool, attrs = {"src": attr.label(allow_single_file = True)})
setting = rule(_nothing, build_setting = config.string(flag = True))
moved = rule(_nothing, attrs = {"dep": attr.label(cfg = by_flag)})
inherits_test = rule(_inherits, test = True)
"""
LINT = """\
load("//:rules.bzl", "tool")
package(default_visibility = ["//visibility:public"])
genrule(name = "made", srcs = ["rules.txt"], outs = ["rules.out"], cmd = "cp $< $@", tags = ["manual"])
genrule(name = "under", srcs = ["under.sh"], outs = ["under.out"], cmd = "cp $< $@", executable = True)
toolchain_type(name = "type")
tool(name = "one", src = "tool.txt", tags = ["manual"])
toolchain(name = "chain", toolchain = ":one", toolchain_type = ":type")
"""
USERS = """\
load("//:rules.bzl", "inherits_test", "moved")
genquery(name = "listing", expression = "deps(//scope:top)", scope = ["//scope:top"])
filegroup(name = "empty")
moved(name = "moved", dep = ":empty")
label_flag(name = "flag", build_setting_default = "default.txt")
exports_files(["chosen.txt"])
inherits_test(name = "inherits")
"""
TESTS = [f"//p:{name}" for name in ("flagged", "inherits", "queries", "transitions")]


@pytest.fixture(params=["workspace", "oldest_workspace"])
def each_workspace(request, monkeypatch):
    workspace = request.getfixturevalue(request.param)
    monkeypatch.setenv("XDG_CACHE_HOME", workspace.environment["XDG_CACHE_HOME"])
    workspace.write("rules.bzl", RULES)
    reading = {"flagged": ":flag", "queries": ":listing", "transitions": ":moved"}
    workspace.package("p", USERS, **{name: {"script": "true", "data": [data]} for name, data in reading.items()})
    workspace.write("scope/BUILD", 'filegroup(name = "top", srcs = ["//deep"], visibility = ["//visibility:public"])')
    workspace.write("deep/BUILD", 'filegroup(name = "deep", tags = ["old"], visibility = ["//visibility:public"])')
    workspace.write(
        "flags/BUILD", 'load("//:rules.bzl", "setting")\nsetting(name = "level", build_setting_default = "old")'
    )
    for name in ("p/default.txt", "p/chosen.txt"):
        workspace.write(name, "old")
    return workspace


def set_flags(workspace, *lines):
    workspace.write(".bazelrc", "\n".join([(workspace.root / ".bazelrc").read_text(), *lines, ""]))


def edit(workspace, name):
    path = workspace.root / name
    path.write_text(path.read_text().replace("old", "new"))


def affected(workspace, change):
    finished = workspace.testset("select", change)
    assert finished.code == 0 and "In doubt" not in finished.stderr, finished.output
    return sorted(finished.stdout.split())


def fingerprinter_of(workspace):
    return Fingerprinter(Bazel(workspace.environment["BAZEL"], workspace.root), workspace.root)


def changed(fingerprinter, action):
    before = fingerprinter.of(TESTS)
    action()
    after = fingerprinter.of(TESTS)
    assert fingerprinter.withheld == {}
    return [test for test in TESTS if before[test] != after[test]]


def test_what_an_aspect_or_a_flag_brings_in_affects_every_test(each_workspace):
    workspace = each_workspace
    files = {"lint/word.bzl": 'WORD = "old"', "lint/rules.txt": "old", "lint/tool.txt": "old", "mappings": "# old"}
    files |= dict.fromkeys(("lint/under.sh", "status.sh"), '#!/bin/sh\n# old\nexec "$@"\n')
    for name, content in {**files, "lint/aspects.bzl": ASPECTS, "lint/BUILD": LINT}.items():
        workspace.write(name, content).chmod(0o755)
    set_flags(
        workspace,
        "build --aspects=//lint:aspects.bzl%lint --output_groups=+lint --extra_toolchains=//lint:chain",
        "build --platform_mappings=mappings --workspace_status_command=./status.sh",
        "test --run_under=//lint:under",
    )
    workspace.commit()
    workspace.write("README.md", "Nothing reads this.")
    workspace.write("lint/BUILD", f"{LINT}# Nor this.\n")
    assert workspace.bazel("build", "--nobuild", "//...", "--run_under=//lint:under").code == 0
    assert affected(workspace, "--diff-base=HEAD") == []
    workspace.write("lint/BUILD", LINT.replace("cp $< $@", "false", 1))
    assert affected(workspace, "--diff-base=HEAD") == TESTS
    workspace.git("checkout", "--quiet", "lint")

    edit(workspace, "lint/rules.txt")
    assert workspace.run("//p:flagged", "--regression", "--diff-base=HEAD").code == 1
    workspace.git("checkout", "--quiet", "lint")
    fingerprinter = fingerprinter_of(workspace)
    for name in files:
        assert changed(fingerprinter, lambda name=name: edit(workspace, name)) == TESTS, name
    for name in ("lint/word.bzl", "mappings", "status.sh"):
        assert sorted(workspace.testset("select", "--changed-files", name).stdout.split()) == TESTS, name


def test_a_scope_a_transition_a_label_flag_and_a_variable_affect_their_own_tests(each_workspace, monkeypatch):
    workspace = each_workspace
    set_flags(workspace, "build --//p:flag=//p:chosen.txt")
    workspace.commit()
    fingerprinter = fingerprinter_of(workspace)
    assert changed(fingerprinter, lambda: monkeypatch.setenv("FLAVOUR", "mint")) == ["//p:inherits"]
    edits = {"deep/BUILD": "//p:queries", "flags/BUILD": "//p:transitions", "p/chosen.txt": "//p:flagged"}
    for name, test in edits.items():
        assert changed(fingerprinter, lambda name=name: edit(workspace, name)) == [test]
    assert affected(workspace, "--diff-base=HEAD") == sorted(edits.values())
    assert affected(workspace, "--changed-files=deep/BUILD") == ["//p:queries"]
