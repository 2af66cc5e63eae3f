import re
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from orchestrator.model.records import Run, State, TestRecord
from orchestrator.model.results import Failure
from orchestrator.model.settings import Settings
from orchestrator.model.verdicts import Judgement, Result, TestVerdict, Verdict
from orchestrator.report import junit_view, markdown_view
from orchestrator.report.model import Report
from tests.ingest.streams import ingest, stream

COMMAND = re.compile(r"\x1b|^\s*::|##(vso|teamcity)?\[", re.MULTILINE)
PIECES = ["`", "```", "\n", "\r", "<img src=x>", "</details>", "[a](b)", "@all", "::error::", "##[error]", "\x1b[2J"]
hostile = st.lists(st.sampled_from([*PIECES, "\0", "]]>", "a", " ", "www.a.io", "http://a.io", "*"])).map("".join)


def verdict(result, text="why", blocking=None, signature="s"):
    blocking = result in (Result.FAILED, Result.BUILD_FAILED) if blocking is None else blocking
    runs, failure = [Run(False, None), Run(False, None)], Failure(signature, text, (text,), text)
    return TestVerdict(result, blocking, text, TestRecord(), State.STABLE, runs, failure=failure)


class Section:
    key = "extra"

    def __init__(self, *lines):
        self.as_lines = lambda: lines


def test_reports_of_a_real_command(folder):
    log = folder.write("logs/test.log", "::error::no database\x1b[2J\n")
    xml = folder.write("logs/test.xml", '<testsuite><testcase name="login"><error>no db</error></testcase></testsuite>')
    tests = {"//a:one": "FFF", "//a:two": "F", "//a:flake": "FFP", "//a:ok": "P", "//a:lost": "-"}
    events = stream(tests, logs={"//a:one": [log, xml], "//a:two": [log, xml]})
    done = ingest(folder, events, "--junit", "j.xml", "--markdown", "m.md")
    root, markdown = ElementTree.parse(folder.root / "j.xml").getroot(), (folder.root / "m.md").read_text()
    assert {case.get("name"): [child.tag for child in case] for case in root.iter("testcase")} == {
        "//a:one": ["failure", "rerunFailure", "rerunFailure", "system-out"],
        "//a:two": ["failure", "system-out"],
        "//a:flake": ["flakyFailure", "flakyFailure"],
        "login": ["failure"],
        "//a:ok": [],
        "//a:lost": ["error"],
    }
    assert [root.get(total) for total in ("tests", "failures", "errors")] == ["7", "4", "1"]
    (group,) = done.json["failure_groups"]
    assert (group["tests"], group["failing_cases"]) == (["//a:one", "//a:two"], ["login"])
    for text in markdown, done.stderr:
        assert "2 tests failed alike" in text and "login" in text and text.count("no database") == 1
        assert not COMMAND.search(text)


@given(
    st.lists(st.sampled_from([*map(verdict, Result), verdict(Result.FLAKE, blocking=True)]), max_size=3),
    st.sampled_from([{}, {"build_errors": ["b"]}, {"blockers": ["b"]}, {"inconclusive": ["t"]}, {"interrupted": True}]),
)
def test_junit_is_green_exactly_when_the_verdict_is(verdicts, problems):
    judgement = Judgement({f"//a:t{index}": test for index, test in enumerate(verdicts)}, **problems)
    root = ElementTree.fromstring(junit_view.render(Report(judgement, Settings())))
    red = len(root.findall(".//failure")) + len(root.findall(".//error"))
    assert red == int(root.get("failures")) + int(root.get("errors"))
    assert (red == 0) == (judgement.verdict is Verdict.PASS)


@given(hostile)
def test_users_text_stays_text(text):
    judgement = Judgement({f"//a:{text}": verdict(Result.FAILED, text)}, [text], [text], [text], [text])
    report = Report(judgement, Settings(), variant=text, commit=text, sections=[Section(text)])
    xml, markdown = junit_view.render(report).decode(), markdown_view.render(report).decode()
    assert ElementTree.fromstring(xml).get("tests") == "4"
    assert not COMMAND.search(xml) and not COMMAND.search(markdown)
    for block in MarkdownIt().parse(markdown):
        if block.type == "html_block":
            assert block.content in ("<details><summary>Output</summary>\n", "</details>\n")
        for piece in block.children or ():
            assert piece.type in ("text", "code_inline", "strong_open", "strong_close")
            assert piece.type != "text" or not re.search(r"@|www\.|http:|img", piece.content)


def test_markdown_of_a_huge_report_fits_a_comment_and_keeps_every_part():
    text = "é`" * 3000
    tests = {f"//a:t{n}": verdict(Result.FAILED, text, signature=str(n)) for n in range(300)}
    judgement = Judgement(tests, [text] * 50, notes=[text] * 50)
    markdown = markdown_view.render(Report(judgement, Settings(), sections=[Section("the section", text)]))
    assert len(markdown) < 65_536
    for part in (b"300 failed", b"//a:t0", b"more failures did not fit", b"the section", b"**Note:**"):
        assert part in markdown
