"""`--html` on the commands that run tests, with real Bazel, in a real browser."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.html.pages import assert_agrees_with_itself, panel_of, texts

pytestmark = pytest.mark.slow

LOGGED = "Error: <b id=marked>no database</b></script>"
DECLARATIONS = """
test_set_test(name = "db_wrapped", test = "db", assertion = "Rows are <i>saved</i>", requirement_id = "DB-1")
test_set_test(name = "api_wrapped", test = "api", depends_on = ["db_wrapped"], requirement_id = "API-1")
test_set_test(name = "good_wrapped", test = "good", requirement_id = "OK-1")
test_set_test(name = "other_wrapped", test = "other", requirement_id = "OTHER-1")
test_set(name = "storage", tests = ["db_wrapped", "db_too"], assertion = "Nothing is lost")
test_set(name = "server", tests = ["api_wrapped", "good_wrapped"], subsets = ["storage"])
"""


def incident(name, days_ago, status):
    signal = {
        "type": "empty_test",
        "confidence": "high",
        "location": {"file": "db_test.py", "line": 3},
        "evidence": "test_save has <no> checks",
        "recommendation": "Restore them.",
        "cause": "placeholder",
        "tests": ["test_save"],
        "fingerprint": name,
    }
    opened = (datetime.now(UTC) - timedelta(days=days_ago)).isoformat()
    return {"id": name, "status": status, "severity": "high", "opened": opened, "signals": [signal]}


def test_a_red_run_says_why_and_what_follows_from_it(workspace, visit):
    failing = f"echo '{LOGGED}'; exit 1"
    workspace.package("", DECLARATIONS, db=failing, db_too=failing, api="true", good="true", other="true")
    workspace.set_states(dict.fromkeys(["//:db", "//:api", "//:good", "//:other"], "stable"))
    for name, days_ago, status in (("INC-1", 40, "resolved"), ("INC-2", 2, "open"), ("INC-3", 1, "fixing")):
        workspace.write(f".tests/incidents/{name}.json", incident(name, days_ago, status))
    workspace.bazel("test", "//:good", "--build_event_json_file=events.json")
    ingested = workspace.testset("ingest", "events.json", "--no-record", "--html", "-")
    assert "<title>Pass" in ingested.stdout
    page = visit(workspace.write("out/ingest.html", ingested.stdout))
    assert_agrees_with_itself(page, ingested.code, [])
    assert "This command made 1 run that the history does not hold" in panel_of(page, "//:good")

    finished = workspace.testset("run", "//:server", "--html", "out/report.html")
    assert finished.code == 1, finished.output
    page = visit(workspace.root / "out/report.html", bypass_csp=True)
    assert "Blocked by 2 tests" in page.inner_text(".verdict")
    failures, dependent, dodging = page.locator("#attention > li").all()
    assert "2 tests, one signature" in failures.inner_text()
    assert LOGGED in failures.locator(".log").inner_text()
    assert "testset run //:db --effort converge" in failures.inner_text()
    assert "//:api" in dependent.inner_text()
    assert "2 dodging incidents" in dodging.inner_text()
    assert "1 test answered with no fresh run" in page.inner_text("#savings")

    rows = [row.split()[:3:2] for row in page.locator("#requirements tbody tr").all_inner_texts()]
    assert rows == [["DB-1", "fails"], ["API-1", "unproven"], ["OTHER-1", "unproven"], ["OK-1", "holds"]]
    storage = page.locator("#sets details details")
    assert "Nothing is lost" in storage.locator("summary").inner_text()
    assert "Rows are <i>saved</i>" in storage.locator("li").first.inner_text()
    assert "Rising: 2 opened in the last 4 weeks, against 1" in page.inner_text("#incidents")
    assert "test_save has <no> checks" in page.inner_text("#incidents")

    nodes = page.locator("#dependencies .node")
    assert nodes.locator("title").all_text_contents() == ["//:db: failed", "//:api: dependencies failed"]
    nodes.first.click()
    expect(page.locator("dialog .log")).to_contain_text(LOGGED)
    assert page.locator("#marked").count() == 0
    assert_agrees_with_itself(page, finished.code, ["//:db", "//:db_too"])

    page.set_viewport_size({"width": 320, "height": 640})
    assert len(texts(page, "nav a")) == 7
    for link in page.locator("nav a").all():
        expect(link).to_be_in_viewport(ratio=1)
    page.click("nav >> text=Requirements")
    bar = page.locator(".bar").bounding_box()
    assert page.locator("#requirements h2").bounding_box()["y"] >= bar["y"] + bar["height"]


def test_the_runs_saved_by_selection_and_by_a_burn_in_are_counted(workspace, visit):
    workspace.write("a/input.txt", "")
    workspace.package("a", flaky={"script": '[ "${TEST_RUN_NUMBER:-1}" = 1 ]', "data": ["input.txt"]})
    workspace.package("b", one="true", two="true")
    workspace.set_states({"//a:flaky": "burning_in"})
    workspace.commit()
    change = ("--regression", "--changed-files", "a/input.txt", "--state", "all")
    finished = workspace.run(*change, "--effort", "converge", "--html", "report.html")
    test = finished.json["tests"]["//a:flaky"]
    assert test["state"] == "flaky"

    page = visit(workspace.root / "report.html", "#test=//a:flaky")
    assert page.locator("#savings b").all_text_contents() == [str(93 - test["runs"]), "0", "2"]
    expect(page.locator("dialog")).to_contain_text("was burning in before this command")
    expect(page.locator("dialog")).to_contain_text("The SPRT found it flaky after")


def test_check_shows_what_changed_against_the_baseline(folder, visit):
    failure = '<failure message="expected &lt;b&gt;"/>'
    for name, cases in {
        "before.xml": {"breaks": "", "mends": failure, "goes": "", "stays": ""},
        "after.xml": {"breaks": failure, "mends": "", "stays": ""},
    }.items():
        body = "".join(f'<testcase name="{case}">{inside}</testcase>' for case, inside in cases.items())
        folder.write(name, f"<testsuite>{body}</testsuite>")
    assert folder.testset("baseline", "--from", "before.xml").code == 0
    assert folder.testset("check", "--from", "after.xml", "--html", "report.html").code == 1

    page = visit(folder.root / "report.html")
    assert "1 regression against the baseline" in page.inner_text(".verdict")
    assert "expected <b>" in page.inner_text("#attention")
    assert page.locator("#baseline summary").all_text_contents() == ["Regressions 1", "Missing 1", "Fixed 1"]
    assert page.locator("#baseline li code").all_text_contents() == ["breaks", "goes", "mends"]

    assert folder.testset("check", "--from", "after.xml", "--accept", "--html", "report.html").code == 0
    page.reload()
    assert texts(page, ".meaning, .let-through") == [
        "Nothing blocks.",
        "Let through: 1 failure accepted as the baseline.",
    ]
    assert "As asked" in page.inner_text("main") and "no baseline" not in page.inner_text("main")

    added = (
        (folder.root / "after.xml").read_text().replace("</testsuite>", f'<testcase name="born">{failure}</testcase>')
    )
    finished = folder.testset(
        "check", "--from", folder.write("added.xml", f"{added}</testsuite>"), "--html=report.html"
    )
    page.reload()
    assert "NO REGRESSION, BUT 1 NEW TEST FAILS" in finished.stdout
    assert texts(page, "h1, .meaning") == ["? No regression", "But 1 new test fails. That does not block."]


def test_the_gates_page_opens_with_whose_fault_it_is(workspace, visit):
    workspace.package(old="echo 'error: old'; false", new="true")
    workspace.write("CODEOWNERS", "* @acme/all\n")
    workspace.commit()
    workspace.package(old="echo 'error: old'; false", new="echo 'error: new'; false")
    assert workspace.testset("gate", "--record", "--html", "report.html").code == 1
    text = visit(workspace.root / "report.html", java_script_enabled=False).inner_text("main")
    marks = ("Caused by this change", "//:new", "0 of 5 at the base", "Already broken", "//:old", "No verdict")
    places = [text.index(mark) for mark in marks]
    assert places == sorted(places) and "@acme/all" in text, text
    assert_agrees_with_itself(visit(workspace.root / "report.html"), 1, ["//:new"])
