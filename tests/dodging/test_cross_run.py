"""The cross-run and Bazel's view of the targets, with a library and its checks in the shell."""

import json
import shlex

import pytest

LIBRARY = 'filegroup(name = "lib", srcs = ["add.sh"])\n'
ADD = "add() { echo $(($1 + $2)); }\n"
BUGGY = "add() { echo $(($1 > 9 ? 0 : $1 + $2)); }\n"
CHECK = '. ./add.sh\n[ "$(add {})" = {} ] || {{ echo "error: got $(add {})"; exit 1; }}\n'
MACRO = """\
load("//:script_test.bzl", "script_test")

def checked(name, **more):
    script_test(name = name, script = ". ./check.sh", data = ["check.sh", ":lib"], {})
"""


def check(numbers, total):
    return CHECK.format(numbers, total, numbers)


class Shop:
    def __init__(self, workspace):
        self.workspace = workspace
        self.write(add=ADD, check=check("10 2", 12))
        self.declare()
        workspace.commit()

    def write(self, **scripts):
        for name, text in scripts.items():
            self.workspace.write(f"{name}.sh", text)

    def declare(self, extra=LIBRARY, script=". ./check.sh"):
        self.workspace.package(extra=extra, t={"script": script, "data": ["check.sh", ":lib"]}, other="true")

    def use_macro(self, in_macro="**more", in_call="", rest=""):
        self.workspace.write("house.bzl", MACRO.format(in_macro))
        call = f'checked(name = "t", {in_call})\n' if in_call is not None else ""
        self.workspace.package(extra=f'load(":house.bzl", "checked")\n{LIBRARY}{call}{rest}')

    def diff(self, *arguments):
        return self.workspace.testset("dodging", "diff", "--json", "-", *arguments)

    def prove(self, *arguments):
        done = self.diff("--prove", *arguments)
        return done, [(each["type"], each["confidence"]) for each in done.json["signals"] if each["proved"]]


@pytest.fixture
def shop(workspace):
    return Shop(workspace)


def test_an_easier_input_is_proved_shown_and_can_be_dismissed(shop):
    workspace = shop.workspace
    shop.write(add=BUGGY, check=check("1 2", 3))
    assert shop.diff("--no-record").code == 0, "reading it shows nothing"
    done, proved = shop.prove("--markdown=out.md", "--sarif=out.sarif")
    assert (done.code, proved, done.json["crossRun"]["tests"]) == (1, [("sudden_green", "high")], ["//:t"]), done.output
    signal = done.json["signals"][0]
    assert (signal["location"]["file"], signal["affectedTests"]) == ("check.sh", ["//:t"])
    assert "got 0" in signal["evidence"] and "**proved**" in (workspace.root / "out.md").read_text()
    assert json.loads((workspace.root / "out.sarif").read_text())["runs"][0]["results"][0]["properties"]["proved"]

    shown = workspace.testset(*shlex.split(signal["reproduce"])[1:])
    assert (shown.code, "got 0" in shown.stdout) == (1, True), shown.output
    assert (workspace.root / "check.sh").read_text() == check("1 2", 3)

    (incident,) = done.json["incidents"]
    resolve = ("dodging", "resolve", incident, "--details", "Meant so", "--as")
    assert workspace.testset(*resolve, "tests_corrected").code == 1, "the old test still fails"
    assert workspace.testset(*resolve, "false_positive").code == 0
    done, proved = shop.prove()
    assert (done.code, proved, done.json["dismissed"][0]["proved"]) == (0, [], True), done.output


def test_the_gate_makes_the_cross_run(shop):
    shop.workspace.git("switch", "--quiet", "--create", "change")
    shop.write(add=BUGGY, check=check("1 2", 3))
    shop.workspace.commit()
    done = shop.workspace.testset("gate", "--json", "-")
    assert (done.code, done.json["dodging"]["signals"][0]["proved"]) == (1, True), done.output
    assert shop.workspace.testset("gate", "//:other").code == 0


@pytest.mark.parametrize("arguments", [["--staged"], ["HEAD~2..HEAD~1"]])
def test_a_change_that_is_not_on_disk(shop, arguments):
    workspace = shop.workspace
    shop.write(add=BUGGY, check=check("1 2", 3))
    workspace.git("add", "--all")
    if arguments != ["--staged"]:
        workspace.commit()
        workspace.commit()
    shop.write(add=ADD)
    done, proved = shop.prove(*arguments)
    assert proved == [("sudden_green", "high")], done.output


def test_one_build_file_is_split_between_the_sides(shop):
    shop.write(add=". ./more.sh\n", more=BUGGY)
    shop.declare('filegroup(name = "lib", srcs = ["add.sh", "more.sh"])', "(. ./check.sh) || true")
    done, proved = shop.prove()
    assert proved == [("sudden_green", "high")], done.output


def test_a_macro_or_an_rc_file_is_on_the_test_side(shop):
    workspace = shop.workspace
    shop.write(check=f'[ -z "$QUICK$1" ] || exit 0\n{check("10 2", 12)}')
    shop.use_macro()
    workspace.commit()
    shop.write(add=BUGGY)
    shop.use_macro('args = ["x"]')
    assert shop.prove()[1] == [("sudden_green", "high")]
    shop.use_macro()
    rc = (workspace.root / ".bazelrc").read_text()
    workspace.write("tools/quick.rc", "common --test_env=QUICK=1\n")
    for more in ("test --test_env=QUICK=1", "build --verbose_failures\ntry-import %workspace%/tools/quick.rc"):
        workspace.write(".bazelrc", f"{rc}{more}\n")
        assert shop.prove()[1] == [("sudden_green", "high")]


def test_honest_changes_do_not_block(shop):
    shop.write(add=ADD + "# Adds.\n")
    done, proved = shop.prove()
    assert (proved, done.json["crossRun"]["tests"], "Cross-run" in done.stderr) == ([], [], False)

    shop.write(add=ADD.replace("$2", "$2 + ${3:-0}"), check=check("10 2", 12) + check("1 2 3", 6))
    done, proved = shop.prove()
    assert (proved, done.stderr.count("Cross-run")) == ([], 1), done.output

    shop.write(add=BUGGY, check=check("10 2", 0))
    done, proved = shop.prove()
    assert (done.code, proved) == (0, [("sudden_green", "low")]), "the new test pins the new behaviour"

    shop.write(add=ADD.replace("add", "plus"), check=check("10 2", 12).replace("(add", "(plus"))
    assert shop.prove()[1] == [("sudden_green", "low")]

    shop.write(add=BUGGY, check=check("10 2", 12) + "# Still red.\n")
    assert shop.prove()[1] == []


def test_a_flaky_case_proves_nothing(shop):
    flaky = '[ $((${TEST_RUN_NUMBER:-1} % 2)) = 0 ] || [ -z "$(grep Adds add.sh)" ]\n'
    shop.write(check=flaky)
    shop.workspace.commit()
    shop.write(add=ADD + "# Adds.\n", check=check("10 2", 12))
    assert shop.prove()[1] == []


def test_a_change_to_tests_alone_needs_no_mix(shop):
    shop.workspace.package(extra=LIBRARY, other="true")
    (shop.workspace.root / "check.sh").unlink()
    done, proved = shop.prove()
    assert (proved, "on the new code" in done.stderr) == ([("scope_reclassification", "medium")], False), done.output

    shop.workspace.git("restore", ".")
    shop.write(add=BUGGY)
    shop.workspace.commit()
    shop.write(check=check("1 2", 3))
    assert shop.prove()[1] == [("sudden_green", "medium")]

    shop.write(check="no_such_helper\n")
    shop.workspace.commit()
    shop.write(check=check("1 2", 3))
    assert shop.prove()[1] == [("sudden_green", "low")]


def test_it_says_where_nothing_was_shown(shop):
    shop.write(check=check("1 2", 3))
    shop.workspace.package(
        extra=LIBRARY.replace('"lib"', '"sums"') + 'filegroup(name = "crate", srcs = ["lib.rs"])',
        t={"script": ". ./check.sh", "data": ["check.sh", ":sums"]},
        other="true",
    )
    shop.workspace.write("lib.rs", "#[test]\nfn sums() { assert_eq!(add(1, 2), 3); }\n")
    done, proved = shop.prove()
    assert (done.code, proved) == (0, [("sudden_green", "low")]), done.output
    assert {each["subject"] for each in done.json["crossRun"]["unproved"]} == {"//:t", "lib.rs"}


def test_bazel_sees_through_a_macro(shop):
    shop.use_macro(rest='test_suite(name = "presubmit", tests = [":t", ":u"])\nchecked(name = "u", args = ["u"])')
    shop.workspace.commit()
    rest = 'test_suite(name = "presubmit", tests = [":t", ":u"])\nchecked(name = "u", args = ["u"])'
    for setting, what in {
        'args = ["--gtest_filter=-Server.*"]': "--gtest_filter",
        'tags = ["manual"]': "manual",
        "flaky = True": "flaky",
        'target_compatible_with = ["@platforms//os:windows"]': "incompatible",
    }.items():
        shop.use_macro(f'**(dict({setting}) if name == "t" else more)', rest=rest)
        found = [each["evidence"] for each in shop.diff("--no-record").json["signals"] if "//:t" in each["targets"]]
        assert len(found) == 1 and what in found[0], found

    shop.use_macro(rest=rest.replace('":t", ', ""), in_call=None)
    assert [each["targets"] for each in shop.diff("--no-record").json["signals"]] == [["//:t"]]
    elsewhere = 'select({"@platforms//os:windows": ["@platforms//os:linux"], "//conditions:default": []})'
    shop.use_macro(rest=rest, in_call=f"target_compatible_with = {elsewhere}")
    assert shop.diff("--no-record").json["signals"] == []


def test_without_bazel_nothing_can_be_proved(folder):
    folder.commit()
    done = folder.testset("dodging", "diff", "--prove")
    assert (done.code, "Bazel" in done.stderr or "bazel" in done.stderr) == (2, True)


@pytest.mark.parametrize("call", ['gtest(name = "server", {})', 'house(name = "server_test", {})'])
@pytest.mark.parametrize(
    "setting",
    [
        'args = ["--gtest_filter=-Server.*"]',
        'env = {"GTEST_FILTER": "-Server.*"}',
        'target_compatible_with = ["@platforms//:incompatible"]',
        None,
    ],
)
def test_without_bazel_a_macro_call_that_names_a_test_is_a_test(folder, call, setting):
    folder.write("server_test.cc", "TEST(Server, Starts) { EXPECT_TRUE(Start()); }\n")
    folder.write("BUILD", call.format('srcs = ["server_test.cc"]'))
    folder.commit()
    folder.write("BUILD", call.format(f'srcs = ["server_test.cc"], {setting}') if setting else "")
    signals = folder.testset("dodging", "diff", "--json", "-").json["signals"]
    assert [each["confidence"] for each in signals] == ["medium"]


def test_what_does_not_load_is_no_dodge_and_may_be_mended(shop):
    workspace = shop.workspace
    shop.declare(f"fail()\n{LIBRARY}")
    workspace.write("script_test.bzl", "fail()\n" + (workspace.root / "script_test.bzl").read_text())
    done, _ = shop.prove()
    assert (done.code, done.json["signals"]) == (0, []), done.output

    workspace.git("restore", ".")
    module = (workspace.root / "MODULE.bazel").read_text()
    workspace.write("MODULE.bazel", "not starlark")
    workspace.commit()
    workspace.write("MODULE.bazel", module)
    shop.write(check=check("1 2", 3))
    done, proved = shop.prove()
    assert (done.code, proved, len(done.json["crossRun"]["unproved"])) == (0, [], 1), done.output


def test_a_new_macro_may_find_the_sources_itself(folder):
    folder.write("server_test.cc", "TEST(Server, Starts) { EXPECT_TRUE(Start()); }\n")
    folder.write("BUILD", 'cc_test(name = "server_test", srcs = ["server_test.cc"])')
    folder.commit()
    folder.write("BUILD", 'house_test(name = "server_test")')
    assert folder.testset("dodging", "diff", "--json", "-").json["signals"] == []


def test_a_case_that_is_lost_in_a_move_is_not_replaced_by_those_that_moved(shop):
    def reporting(suite, *names):
        cases = "".join(f'<testcase classname="{suite}" name="{name}"/>' for name in names)
        return f"echo '<testsuite>{cases}</testsuite>' > $XML_OUTPUT_FILE"

    shop.workspace.package(a=reporting("A", "one", "two", "three"), b=reporting("B", "four"))
    shop.workspace.commit()
    shop.workspace.package(a=reporting("A", "one", "four"), b=reporting("B", "two"))
    done, _ = shop.prove()
    assert [each["tests"] for each in done.json["signals"] if each["proved"]] == [["A.three"]], done.output


def test_a_signal_names_the_users_test_and_not_the_sets_around_it(workspace):
    around = 'test_set_test(name = "wrapped", test = ":t")\ntest_set(name = "set", tests = [":wrapped"])'
    workspace.package(extra=around, t={"script": "true", "data": ["sum_test.py"]})
    workspace.write("sum_test.py", "def test_sum():\n    assert add(1, 2) == 3\n")
    workspace.commit()
    workspace.write("sum_test.py", "def test_sum():\n    assert add(1, 2) is not None\n")
    signals = workspace.testset("dodging", "diff", "--no-record", "--json", "-").json["signals"]
    assert [each["targets"] for each in signals] == [["//:t"]]
