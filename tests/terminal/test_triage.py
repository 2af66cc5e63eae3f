from datetime import UTC, datetime, timedelta

import pytest

from orchestrator.system.codeowners import CodeOwners


def runs(pattern, inputs="fp:old"):
    return [{"passed": mark == ".", "commit": "abc123", "inputs": inputs} for mark in pattern]


def flaky(days, history=()):
    since = {"time": (datetime.now(UTC) - timedelta(days=days, hours=1)).isoformat(), "run": min(len(history), 4)}
    return {"state": "flaky", "since": since, "history": list(history)}


def store(folder, **tests):
    folder.write(".tests/status", {"tests": {f"@@//app:{name}": test for name, test in tests.items()}})


def test_a_test_is_overdue_after_14_days_and_its_owner_is_named(folder):
    stable = {**flaky(99), "state": "stable"}
    plain = {"state": "flaky", "last_updated": "2020-02-10T12:00:00+00:00", "history": []}
    store(folder, young=flaky(13), old=flaky(14), stable=stable, plain=plain)
    folder.write(".github/CODEOWNERS", "* @everyone\n/app/ @org/app-team\n")
    before = (folder.root / ".tests/status").read_bytes()

    shown = folder.testset("status", "--json", "-")

    assert {label for label, test in shown.json["tests"].items() if test["overdue"]} == {"//app:old", "//app:plain"}
    assert shown.json["tests"]["//app:old"]["owners"] == ["@org/app-team"]
    (line,) = (line for line in shown.stderr.splitlines() if line.startswith("//app:old"))
    assert "overdue: flaky for 14 days" in line and "@org/app-team" in line
    assert (folder.root / ".tests/status").read_bytes() == before


def test_deflake_is_suggested_for_new_inputs_and_for_clean_runs(folder):
    store(
        folder,
        changed=flaky(1, runs(".x.x") + runs(".", "fp:new")),
        clean=flaky(1, runs(".x.x" + "." * 20)),
        rare_and_clean=flaky(1, runs(("." * 49 + "x") * 2 + "." * 63)),
        rare=flaky(1, runs(("." * 49 + "x") * 2 + "." * 30)),
        changed_and_flaky=flaky(1, runs(".x.x") + runs("x.", "fp:new")),
        only_another_commit=flaky(1, runs(".x.x", "checkout1") + runs(".", "checkout2")),
        unchanged=flaky(1, runs(".x.x...")),
    )
    shown = folder.testset("status", "--json", "-")
    advised = {label for label, test in shown.json["tests"].items() if test["deflake_reason"]}
    assert advised == {"//app:changed", "//app:clean", "//app:rare_and_clean"}
    assert "its last 20 runs passed; if it is fixed: testset deflake //app:clean" in shown.stderr


def test_quarantine_stops_covering_a_test_after_quarantine_days(workspace):
    workspace.package("app", young="false", old="false")
    workspace.write(".test_set_config", {"quarantine_days": 7})
    store(workspace, young=flaky(6), old=flaky(7))

    ran = workspace.run("//app/...", "--quarantine")

    results = {label: (test["result"], test["state"]) for label, test in ran.json["tests"].items()}
    assert (ran.code, results) == (1, {"//app:young": ("quarantined", "flaky"), "//app:old": ("failed", "flaky")})
    shown = workspace.testset("status", "--json", "-").json["tests"]
    assert [label for label, test in shown.items() if test["quarantine_ended"]] == ["//app:old"]


@pytest.mark.parametrize(
    ("rules", "label", "owners"),
    [
        ("* @all\n/a/ @x y@example.com # not @z", "//a/b:t", ("@x", "y@example.com")),
        ("/a/ @x\n* @all", "//a:t", ("@all",)),
        ("* @all\n/a/* @x", "//a:t", ("@x",)),
        ("* @all\n/a/* @x", "//a/b:t", ("@all",)),
        ("/a/** @x", "//a/b/c:t", ("@x",)),
        ("b/ @x", "//a/b:t", ("@x",)),
        ("/b/ @x", "//a/b:t", ()),
        ("* @all\n/a", "//a:t", ()),
        ("/a/ @x\n*.py @python", "//a:login_test", ("@python",)),
        ("/a/ @x\n*.bazel @build", "//a:t", ("@x",)),
        ("/a/BUILD.bazel @x", "//a:t", ("@x",)),
        ("/a\\ b/ @x", "//a b:t", ("@x",)),
        ("[One] @default\n/a/\n^[Two][2]\n/a/ @x", "//a:t", ("@default", "@x")),
        ("!/a/\n* @all", "//a:t", ()),
        ("* @all\n[z-a]x @x\n\\", "//a:t", ("@all",)),
        ("* @all", "@@other+//a:t", ()),
    ],
)
def test_owners_follow_the_rules_of_github_and_gitlab(folder, rules, label, owners):
    folder.write("CODEOWNERS", rules)
    folder.write("a/login_test.py", "")
    assert CodeOwners.find(folder.root, pytest.fail).of_test(label) == owners


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_owners_are_found_above_the_workspace_however_the_file_was_saved(folder, encoding):
    folder.commit()
    folder.write("docs/CODEOWNERS", "/below/a/\t@x\r\n/a/ @y\r\n".encode(encoding))
    assert CodeOwners.find(folder.root / "below", pytest.fail).of_test("//a:t") == ("@x",)


@pytest.mark.parametrize("rules", ["*a" * 30 + "b @x", "* @x\n" * (1 << 20)], ids=["wildcards", "size"])
def test_a_file_past_the_limits_warns_and_gives_no_owner(folder, rules):
    folder.write("CODEOWNERS", rules)
    warnings = []
    assert CodeOwners.find(folder.root, warnings.append).of_test(f"//{'a' * 60}:t") == ()
    assert "CODEOWNERS" in warnings[0]


def test_status_says_how_to_rename_a_test_whose_package_is_gone_and_starts_no_bazel(folder):
    renames = {
        "//app:here": None,
        "@@other+//far:away": None,
        "//app/bare:t": "//app/bare:all //NEW_PACKAGE:all",
        "//app/old/deep:t": "//app/old/... //NEW_FOLDER/...",
    }
    folder.write(".tests/status", {"tests": dict.fromkeys(renames, flaky(20))})
    assert "gone" not in folder.testset("status").stdout, "outside a workspace, nothing shows what is gone"
    for name in ("MODULE.bazel", "app/BUILD", "app/bare/data.txt"):
        folder.write(name, "")
    bazel = folder.write("bazel", f"#!/bin/sh\ntouch {folder.root}/started\n")
    bazel.chmod(0o755)

    shown = folder.testset("status", *renames, "--json", "-", cwd="app", BAZEL=str(bazel))

    lines = {line.split()[0]: line for line in shown.stderr.splitlines()}
    for label, rename in renames.items():
        assert shown.json["tests"][label]["gone"] is bool(rename)
        assert lines[label].endswith(f"history rename {rename}" if rename else f"explain {label}")
    assert not (folder.root / "started").exists()


def test_a_package_that_a_sparse_checkout_leaves_out_is_not_gone(folder):
    for name in ("MODULE.bazel", "app/BUILD"):
        folder.write(name, "")
    folder.commit()
    folder.git("sparse-checkout", "set", ".tests")
    folder.write(".tests/status", {"tests": dict.fromkeys(["//app:t", "//old:t"], flaky(1, runs("x")))})
    tests = folder.testset("report", "--json", "-").json["tests"]
    assert not (folder.root / "app").exists()
    assert [(test["gone"], test["result"]) for test in tests.values()] == [(False, "failed"), (True, "skipped")]


def test_status_with_only_negative_patterns_shows_the_other_tests(folder):
    store(folder, kept=flaky(1), dropped=flaky(1))
    folder.write("patterns.txt", "-//app:dropped\n")
    shown = folder.testset("status", "--target-pattern-file=patterns.txt", "--json=-")
    assert list(shown.json["tests"]) == ["//app:kept"]
