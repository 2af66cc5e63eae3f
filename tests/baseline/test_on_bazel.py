"""`baseline`, `check` and a verified `run` on real Bazel."""

import json

# A test framework in a few lines: `case_ NAME CONDITION`, then `finish`.
FRAMEWORK = """
case_() {
  [ -z "$TESTBRIDGE_TEST_ONLY" ] || [ "$TESTBRIDGE_TEST_ONLY" = "$PREFIX$1" ] || return 0
  if eval "$2"; then result=; else result='<failure message="broke"/>'; status=1; fi
  xml="$xml<testcase name='$1'>$result</testcase>"
}
finish() { echo "<testsuite>$xml</testsuite>" > "$XML_OUTPUT_FILE"; exit ${status:-0}; }
"""


def suite(before="", after="finish", **conditions):
    return "\n".join([FRAMEWORK, before, *(f"case_ {name} '{test}'" for name, test in conditions.items()), after])


def found(done, key):
    return sorted((item["file"].partition(":")[2], item["name"]) for item in done.json[key])


def check(workspace, *arguments):
    return workspace.testset("check", "--json", "-", *arguments)


def test_regressions_flakes_and_crashes(workspace):
    names = ["broken", "flaky", "deaf", "crash", "leak", "retried"]
    tap = "echo 1..2; echo ok 1 - a; echo {} 2 - b; exit {}"
    known = suite(a="true", old="false")
    workspace.package(
        "p", **dict.fromkeys(names, suite(a="true", b="true")), known=known, plain="true", tap=tap.format("ok", 0)
    )
    assert workspace.testset("baseline").code == 0
    workspace.package(
        "p",
        broken=workspace.counting("broken", suite(a="true", b="false")),
        flaky=workspace.counting("flaky", suite(a="true", b="[ $n -gt 1 ]")),
        deaf=suite("PREFIX=Suite.", a="true", b="false"),  # with our filter it runs nothing, and passes
        crash="kill -SEGV $$",
        leak=suite(after="status=23; finish", a="true", b="true"),
        retried={**workspace.counting("retried", suite(a="true", b="[ $n -gt 1 ]")), "flaky": True},
        known=suite(a="true", old="false", added="false"),
        plain=suite(a="false"),
        tap=tap.format("not ok", 1),
    )
    done = check(workspace)
    assert done.code == 1, done.output
    assert found(done, "regressions") == [
        *(
            ("broken", "b"),
            ("crash", "a"),
            ("crash", "b"),
            ("deaf", "b"),
            ("leak", "//p:leak"),
            ("plain", "a"),
            ("tap", "b"),
        )
    ]
    assert all(item["confirmed"] for item in done.json["regressions"])
    assert found(done, "flaky") == [("flaky", "b"), ("retried", "b")]
    assert (found(done, "new_failures"), found(done, "still_failing")) == ([("known", "added")], [("known", "old")])
    # A narrowed failure confirms, and a narrowed pass calls for a whole run. Only whole runs enter the history.
    assert [workspace.executions(name) for name in ("broken", "flaky", "retried")] == [2, 3, 2]
    history = {name: [run["passed"] for run in workspace.stored(f"//p:{name}")["history"]] for name in names}
    assert (history["broken"], history["flaky"]) == ([True, False], [True, False, True])
    assert history["deaf"] == [True, False, False]


def test_a_retry_does_not_excuse_what_fails_in_every_whole_run(live):
    workspace = live.folder
    quiet = "printf '{}\\nRan {} tests in 0.1s\\n\\n{}\\n'; exit {}"  # unittest without -v names no passing case
    workspace.package("p", ordered=suite(a="true", b="true"), quiet=quiet.format("", 3, "OK", 0))
    assert workspace.testset("baseline").code == 0
    workspace.package(
        "p",
        ordered=suite(a="litter=1", b='[ -z "$litter" ]'),
        quiet=quiet.format("ERROR: setUpClass (shop.CartTest)", 2, "FAILED (errors=1)", 1),
    )
    done = check(workspace)
    assert (done.code, found(done, "flaky")) == (1, [])
    assert set(found(done, "regressions")) == {("ordered", "b"), ("quiet", "(unnamed case)")}
    assert all(item["confirmed"] for item in done.json["regressions"])
    assert "passes when run alone" in done.stderr
    assert live.stored("current-tests")["b"] == "failed"


def test_build_regressions_even_where_the_build_was_already_broken(workspace):
    failing = 'genrule(name = "gen", outs = ["out"], cmd = "exit 1")'
    for package in ("", "a", "b", "d/e"):
        workspace.package(package, t="true")
    workspace.package("c", t="true", deleted="true")
    assert workspace.testset("baseline").code == 0
    workspace.package("c", failing, t="true", deleted="true")
    done = check(workspace)
    assert (done.code, done.json["flags"], done.json["regressions"]) == (1, ["build_regression"], [])
    assert check(workspace, "--accept").code == 0
    workspace.package("a", failing, t={"script": "true", "data": [":gen"]})
    workspace.write("b/BUILD.bazel", 'load(":absent.bzl", "rule")\n')
    workspace.write("d/e/BUILD.bazel", "not Starlark (")
    workspace.write("BUILD.bazel", "undefined()")
    workspace.package("c", failing, t="true")
    done = check(workspace)
    assert (done.code, done.json["flags"]) == (1, ["build_regression"])
    assert sorted(item["name"] for item in done.json["regressions"]) == ["//:t", "//a:t", "//b:t", "//d/e:t"], (
        done.stderr
    )
    assert found(done, "missing") == [("deleted", "//c:deleted")]


def test_lost_results_patterns_and_converge(live):
    workspace = live.folder
    workspace.write(".test_set_config", {"inconclusive_exit_codes": [75]})
    workspace.package("p", late="true", lost="true")
    workspace.testset("baseline")
    workspace.package("p", late=workspace.counting("late", "[ $n = 4 ]"), lost="exit 75")
    done = check(workspace, "//p:late", "--effort", "converge", "--accept")
    assert (done.code, live.lists(done), done.json["flaky"][0]["file"]) == (0, {"flaky": ["//p:late"]}, "//p:late")
    assert live.stored() == {"//p:late": "passed", "//p:lost": "passed"}
    done = check(workspace, "//p:lost")
    assert (done.code, live.lists(done)) == (3, {})


def test_retries_stop_and_excuse_nothing_once_the_code_has_changed(workspace):
    notes = workspace.write("notes.txt", "")
    workspace.package("p", t=workspace.counting("t", f'[ $n != 1 ]; echo edited >> "{notes}"'))
    workspace.write(".tests/baseline-tests.json", {"test_results": [{"name": "//p:t", "status": "passed"}]})
    workspace.commit()
    done = check(workspace, "--effort", "converge")
    assert (done.code, found(done, "regressions"), workspace.executions("t")) == (1, [("t", "//p:t")], 2)
    assert "The code changed during the check" in done.stderr


def test_a_saved_stream_is_read_with_its_own_xml_only(live):
    workspace = live.folder
    workspace.package("p", t=suite(a="true", old="false"))
    workspace.bazel("test", "//p:t", "--build_event_binary_file=first")
    assert workspace.testset("baseline", "--from", "first").code == 0
    assert json.loads(live.text(".tests/baseline-build.json"))["status"] == "success"
    workspace.package("p", t=suite("sleep 0.5", a="false", old="false"))
    workspace.bazel("test", "//p:t", "--build_event_json_file=second")
    assert live.lists(live.check_files("second")) == {"regressions": ["a"], "still_failing": ["old"]}
    assert live.check_files("first").code == 3


def test_a_verified_run_never_unblocks_a_failure(live):
    workspace = live.folder
    live.configure(enabled=True)
    workspace.package("p", known="false", t=suite(a="true"))
    workspace.testset("baseline")
    done = workspace.run()
    assert (done.code, done.json["baseline"]["verdict"]) == (1, "pass")
    workspace.package("p", known="false", t=suite(a="false"))
    assert workspace.run("//p:t").json["baseline"]["regressions"][0]["name"] == "a"
    assert "## Regressions (1)" in live.text(".tests/HEALTH_STATUS.md")


def test_a_run_of_some_tests_does_not_become_the_baseline_of_all(live):
    workspace, stored = live.folder, live.folder.root / ".tests/baseline-tests.json"
    live.configure(enabled=True)
    workspace.package("p", t="true", other={"script": "true", "tags": ["slow"]})
    for words in (["//p:t"], ["--", "--test_tag_filters=-slow"]):
        assert (workspace.run(*words).code, stored.exists()) == (0, False)
    damaged = workspace.write(".tests/baseline-tests.json", "<<<<<<< HEAD")
    assert (check(workspace, "--require-baseline", "--", "-//p:other").code, damaged.read_text()) == (3, "<<<<<<< HEAD")
    assert (workspace.run().code, live.stored()) == (0, {"//p:t": "passed", "//p:other": "passed"})
