import pytest

_TOOLCHAIN_RULES = """\
def _tool(ctx):
    return [platform_common.ToolchainInfo(file = ctx.file.src)]

def _uses_tool(ctx):
    return [DefaultInfo(files = depset([ctx.toolchains["//toolchain:type"].file]))]

tool = rule(_tool, attrs = {"src": attr.label(allow_single_file = True)})
uses_tool = rule(_uses_tool, toolchains = ["//toolchain:type"])
"""
_TOOLCHAIN_TARGETS = """\
load(":rules.bzl", "tool", "uses_tool")
package(default_visibility = ["//visibility:public"])
toolchain_type(name = "type")
tool(name = "one", src = "one.txt")
tool(name = "two", src = "two.txt")
uses_tool(name = "user")
"""
_WRITER_RULE = """\
def _writer(ctx):
    out = ctx.actions.declare_file(ctx.label.name + ".out")
    ctx.actions.write(out, WORD)
    return [DefaultInfo(files = depset([out]))]

writer = rule(_writer)
"""
_COPYING_REPOSITORY = """\
def _copy(ctx):
    ctx.file("copy.txt", ctx.read(Label("//fetched:pinned.txt")))
    ctx.file("BUILD", 'exports_files(["copy.txt"])')

copy = repository_rule(_copy)
"""
_MODULE = """
bazel_dep(name = "inner")
local_path_override(module_name = "inner", path = "modules/inner")
register_toolchains("//registered:toolchain")
use_repo_rule("//fetched:repository.bzl", "copy")(name = "copied")
"""
_PUBLIC = 'visibility = ["//visibility:public"]'


class Zoo:
    """One package for each way in which a test can come to depend on a file. Each has a test named `t`."""

    ODD_NAME = "odd/sp ace,é#'$.txt"

    def __init__(self, workspace):
        self.workspace = workspace
        globbed = 'filegroup(name = "files", srcs = glob(["**/*.txt"]))'
        for name in ("edited", "executable", "grown", "shrunk", "renamed", "odd", "split", "unrelated"):
            self._package(name, [":files"], globbed, files=["a.txt", "sub/b.txt"])
        workspace.write(self.ODD_NAME, "odd")
        self._package("aliased", [":alias"], 'alias(name = "alias", actual = "a.txt")', files=["a.txt", "b.txt"])
        self._package("generated", ["out"], 'genrule(name = "g", srcs = ["a.txt"], outs = ["out"], cmd = "cp $< $@")')
        self._package("folder", ["data"], files=["data/deep/a.txt"])
        self._package("linked", ["link.txt"], files=["target.txt"])
        (workspace.root / "linked/link.txt").symlink_to("target.txt")
        branches = """
config_setting(name = "on", define_values = {"mode": "on"})
filegroup(name = "other", srcs = ["b.txt"])
alias(name = "chosen", actual = select({":on": ":other", "//conditions:default": "a.txt"}))
"""
        for name in ("taken", "not_taken"):
            self._package(name, [":chosen"], branches, files=["a.txt", "b.txt"])
        workspace.package("attribute", t="true", sibling="true")
        workspace.package("comment", t="true")
        workspace.write("rule/word.bzl", 'WORD = "one"\n')
        workspace.write("rule/rules.bzl", f'load(":word.bzl", "WORD")\n{_WRITER_RULE}')
        self._package("rule", [":w"], 'load(":rules.bzl", "writer")\nwriter(name = "w")')
        workspace.write("macro/macro.bzl", 'def files():\n    native.filegroup(name = "files", srcs = ["a.txt"])\n')
        self._package("macro", [":files"], 'load(":macro.bzl", "files")\nfiles()', files=["a.txt", "b.txt"])
        workspace.write("toolchain/rules.bzl", _TOOLCHAIN_RULES)
        self._package("toolchain", [":user"], _TOOLCHAIN_TARGETS, files=["one.txt", "two.txt"])
        registration = (
            'toolchain(name = "toolchain", toolchain = "//toolchain:one", toolchain_type = "//toolchain:type")'
        )
        workspace.write("registered/BUILD.bazel", registration)
        workspace.write("modules/inner/MODULE.bazel", 'module(name = "inner")\n')
        workspace.write("modules/inner/BUILD.bazel", f'filegroup(name = "f", srcs = ["a.txt"], {_PUBLIC})\n')
        workspace.write("modules/inner/a.txt", "a")
        workspace.write(".bazelignore", "modules\n")
        self._package("module", ["@inner//:f"])
        workspace.write("fetched/repository.bzl", _COPYING_REPOSITORY)
        self._package("fetched", ["@copied//:copy.txt"], f'exports_files(["pinned.txt"], {_PUBLIC})', ["pinned.txt"])
        self._package("pinned", ["//fetched:pinned.txt"])
        group = (
            'package_group(name = "friends", packages = ["//..."])\nfilegroup(name = "f", visibility = [":friends"])'
        )
        self._package("grouped", [":f"], group)
        workspace.package("accented", **{"tést": "true"})
        self.append("MODULE.bazel", _MODULE)

    def append(self, name, text="# more\n"):
        with (self.workspace.root / name).open("a") as file:
            file.write(text)

    def replace(self, name, old, new):
        path = self.workspace.root / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))

    def edit_sources(self):
        """Edits that leave the graph as it is. Gives the file that explains each test that they can break."""
        files = {
            "//edited:t": "edited/sub/b.txt",
            "//odd:t": self.ODD_NAME,
            "//generated:t": "generated/a.txt",
            "//taken:t": "taken/a.txt",
            "//toolchain:t": "toolchain/one.txt",
            "//module:t": "modules/inner/a.txt",
            "//linked:t": "linked/target.txt",
            "//folder:t": "folder/data/deep/a.txt",
        }
        for name in files.values():
            self.append(name)
        (self.workspace.root / "executable/a.txt").chmod(0o755)
        return {**files, "//executable:t": "executable/a.txt"}

    def edit_graph(self):
        """The same for edits that change the graph."""
        root = self.workspace.root
        self.workspace.write("grown/new.txt", "new")
        (root / "shrunk/a.txt").unlink()
        (root / "renamed/a.txt").rename(root / "renamed/c.txt")
        self.workspace.write("split/sub/BUILD.bazel", "")
        self.replace("aliased/BUILD.bazel", "a.txt", "b.txt")
        self.replace("attribute/BUILD.bazel", "true", "exit 0")
        self.replace("comment/BUILD.bazel", "script_test(", "# A remark.\n\nscript_test(")
        self.replace("rule/word.bzl", "one", "two")
        self.replace("macro/macro.bzl", "a.txt", "b.txt")
        self.replace("registered/BUILD.bazel", ":one", ":two")
        self.replace("modules/inner/BUILD.bazel", '["a.txt"]', "[]")
        self.append("fetched/pinned.txt")
        return {
            "//grown:t": "grown/new.txt",
            "//shrunk:t": "shrunk/a.txt",
            "//renamed:t": "renamed/c.txt",
            "//split:t": "split/sub/BUILD.bazel",
            "//aliased:t": "aliased/BUILD.bazel",
            "//attribute:t": "attribute/BUILD.bazel",
            "//rule:t": "rule/word.bzl",
            "//macro:t": "macro/macro.bzl",
            "//toolchain:t": "registered/BUILD.bazel",
            "//module:t": "modules/inner/BUILD.bazel",
            "//fetched:t": "fetched/pinned.txt",
            "//pinned:t": "fetched/pinned.txt",
        }

    def _package(self, name, data, extra="", files=("a.txt",)):
        # `package` must come before every rule.
        test = f'script_test(name = "t", script = "true", data = {data})'
        self.workspace.package(name, f"{extra}\n{test}")
        for file in files:
            self.workspace.write(f"{name}/{file}", file)


@pytest.fixture
def zoo(workspace):
    return Zoo(workspace)


@pytest.fixture
def oldest_zoo(oldest_workspace):
    return Zoo(oldest_workspace)
