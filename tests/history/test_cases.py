"""Cases and their mutes in every store, and on the way from one to another."""

import json

import pytest

WHY = ("--reason", "Slow clock", "--until", "9999-01-01")
MUTE = {"reason": "Slow clock", "until": "9999-01-01"}


def history_of(*failing):
    """As 0.1.0 stored it."""
    runs = [{"passed": not names, "commit": "abc", **({"cases": names} if names else {})} for names in failing]
    return {"tests": {"@@//pkg:t": {"state": "flaky", "history": runs}}}


def cases(site, test="//pkg:t"):
    found = site.folder.testset("status", "--json", "-", test).json["tests"][test]["cases"]
    return {name: (case["runs"], case["failures"], case["muted"]) for name, case in found.items()}


def failing_stream(site, name, *failing):
    xml = "".join(
        f'<testcase name="{case}"><failure message="actual: {len(name)} vs 0"/></testcase>' for case in failing
    )
    report = site.folder.write(f"{name}.xml", f'<testsuite>{xml}<testcase name="other"/></testsuite>')
    outputs = json.dumps([{"name": "test.xml", "uri": report.as_uri()}])
    stream = site.stream(name, t="FAILED")
    stream.write_text(
        stream.read_text().replace('{"status": "FAILED"}', f'{{"status": "FAILED", "testActionOutput": {outputs}}}')
    )
    return stream


def test_cases_and_mutes_outlast_export_import_and_rename(site):
    site.load(history_of([], ["A.x"], ["A.x", "A.y"], []))
    assert cases(site) == {"A.x": (4, 2, False), "A.y": (4, 1, False)}
    assert site.folder.testset("mute", "//pkg:t", "--case", "A.x", *WHY).code == 0
    for name in ("a", "bb"):
        assert site.folder.testset("ingest", failing_stream(site, name, "A.x")).code == 0
    assert site.folder.testset("ingest", failing_stream(site, "ccc", "A.x", "A.y")).code == 1
    site.load(site.exported())
    assert site.folder.testset("history", "rename", "//pkg:t", "//pkg:u").code == 0
    assert cases(site, "//pkg:u") == {"A.x": (7, 5, True), "A.y": (7, 2, False)}
    assert "actual: 3 vs 0 (3 times)" in site.folder.testset("status", "//pkg:u").stdout
    ranking = site.folder.testset("report", "--json", "-").json["flakiest_cases"]
    assert [(each["case"], each["muted"]) for each in ranking] == [("A.x", True), ("A.y", False)]
    assert site.folder.testset("unmute", "//pkg:u", "--case", "A.*").code == 0
    assert not any(muted for *_, muted in cases(site, "//pkg:u").values())


@pytest.mark.parametrize("site", ["status_file"], indirect=True)
class TestNames:
    @pytest.mark.parametrize(
        ("name", "covered"),
        [
            ("op[*]", ["op[*]"]),
            ("op[?]", ["op[*]", "op[+]"]),
            ("op*", ["op[*]", "op[+]", "op[ab]", "opa"]),
            ("op[ab]", ["op[ab]"]),
        ],
    )
    def test_a_name_is_a_glob_only_where_no_case_has_it(self, site, name, covered):
        site.load(history_of(["op[*]", "op[+]", "op[ab]", "opa"]))
        assert site.folder.testset("mute", "//pkg:t", "--case", name, *WHY).code == 0
        assert [case for case, (*_, muted) in cases(site).items() if muted] == covered

    @pytest.mark.parametrize("name", ["CartTest.test_totl", "test_total", "Cart*.total?"])
    def test_an_unknown_case_gets_the_near_matches(self, site, name):
        site.load(before := history_of(["CartTest.test_total", "Login.works"]))
        done = site.folder.testset("mute", "//pkg:t", "--case", "Login.works", "--case", name, *WHY)
        assert (done.code, "Did you mean CartTest.test_total?" in done.stderr) == (2, True)
        assert site.exported()["tests"] == before["tests"]

    def test_a_mute_of_the_whole_test_suggests_its_cases_and_unmute_ends_all(self, site):
        site.load(history_of(["A.x"]))
        assert (
            "--case NAME would mute just one. Those that have failed: A.x"
            in site.folder.testset("mute", "//pkg:t", *WHY).stdout
        )
        assert site.folder.testset("mute", "//pkg:t", "--case=A.x", *WHY).code == 0
        assert site.folder.testset("unmute", "//pkg:t", "--case=A.y").code == 2
        assert site.folder.testset("unmute", "//pkg:t").code == 0
        assert cases(site) == {"A.x": (1, 1, False)}

    def test_an_ended_mute_covers_nothing(self, site):
        (document := history_of([]))["tests"]["@@//pkg:t"]["muted_cases"] = {"A.x": MUTE | {"until": "2020-01-01"}}
        site.load(document)
        assert site.folder.testset("ingest", failing_stream(site, "a", "A.x")).code == 1

    def test_dodging_sees_a_new_mute_of_a_case(self, site):
        site.load(history_of(["A.x"]))
        base = site.folder.commit()
        site.folder.testset("mute", "//pkg:t", "--case=A.x", *WHY)
        assert "A.x of //pkg:t is muted" in site.folder.testset("dodging", "diff", base).output


def test_a_merge_keeps_each_sides_new_mutes_and_no_ended_one(folder):
    for name, muted in {"base": "ab", "ours": "bc", "theirs": "abd"}.items():
        record = {"state": "new", "history": [], "muted_cases": dict.fromkeys(muted, MUTE)}
        folder.write(name, {"tests": {"@@//pkg:t": record}})
    assert folder.testset("history", "merge", "base", "ours", "theirs").code == 0
    assert [*json.loads((folder.root / "ours").read_text())["tests"]["@@//pkg:t"]["muted_cases"]] == [*"bcd"]
