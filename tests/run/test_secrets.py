"""What a failing test prints of its environment is masked wherever we copy it."""

import base64
import gzip
import re
from pathlib import Path

import pytest

from orchestrator.model import secrets

LEAKY_RULE = """
def _impl(ctx):
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.symlink(output = script, target_file = ctx.file.src, is_executable = True)
    return [DefaultInfo(executable = script), RunEnvironmentInfo(inherited_environment = ["UPSTREAM"])]

leaky_test = rule(_impl, attrs = {"src": attr.label(allow_single_file = True)}, test = True)
"""
PRINTS = '#!/bin/sh\necho "error: $LITERAL, $PASSED and $UPSTREAM are refused on stage $STAGE of $PATH"\n'
WRITES_XML = """cat > $XML_OUTPUT_FILE <<END
<testsuite><testcase name="login[$LITERAL]"><failure>$UPSTREAM $PASSED</failure></testcase></testsuite>
END
"""
VARIABLES = {"PASSED": "open sesame, said he", "UPSTREAM": "db://ci:tr0ub4dor@db/main"}
FLAGS = ["--test_env=LITERAL=a1b2c3d4e5f6g7h8i9", "--test_env=PASSED", "--test_env=STAGE=two"]
TELLTALES = ("a1b2c3d4", "sesame", "tr0ub4dor")


@pytest.fixture(autouse=True)
def _forget_what_was_learned(monkeypatch):
    monkeypatch.setattr(secrets, "_spellings", dict(secrets._spellings))
    yield
    secrets._pattern.cache_clear()


def unpacked(path):
    text = path.read_text(errors="replace")
    packed = re.findall(r"H4sI[\w+/]+=*", text)
    return text + "".join(gzip.decompress(base64.b64decode(each)).decode() for each in packed)


def test_no_report_baseline_history_or_kept_log_holds_a_secret(workspace):
    workspace.write("leaky.bzl", LEAKY_RULE)
    workspace.write("log.sh", f"{PRINTS}exit 1\n").chmod(0o755)
    workspace.write("xml.sh", f"{PRINTS}{WRITES_XML}exit 1\n").chmod(0o755)
    rules = "".join(f'leaky_test(name = "{name}_test", src = "{name}.sh")\n' for name in ("log", "xml"))
    workspace.write("BUILD.bazel", f'load(":leaky.bzl", "leaky_test")\n{rules}')
    workspace.write(".bazelrc", (workspace.root / ".bazelrc").read_text() + f"test {' '.join(FLAGS)}\n")
    out, stream = workspace.outside / "out", workspace.outside / "bep.bin"

    def reports(name):
        return [
            word for kind in ("json", "junit", "markdown", "html") for word in (f"--{kind}", out / f"{name}.{kind}")
        ]

    said = [workspace.testset("run", *reports("run"), **VARIABLES)]
    said.append(workspace.testset("baseline", **VARIABLES))
    workspace.call(workspace.environment["BAZEL"], "test", "//:all", f"--build_event_binary_file={stream}", **VARIABLES)
    # Only the stream knows the values now.
    said.append(workspace.testset("ingest", stream, *reports("ingest"), BAZEL="absent"))
    said.append(workspace.testset("check", "--from", stream, "--json", out / "check.json", BAZEL="absent"))
    assert [done.code for done in said] == [1, 0, 1, 0]
    assert re.search(r"error: \*\*\*, \*\*\* and \*\*\* are refused on stage two of \S*/bin", said[0].output)

    kept = Path(workspace.environment["XDG_CACHE_HOME"], "rules_test_set/logs")
    assert list(kept.rglob("*log_test.log"))
    files = [
        *out.iterdir(),
        *kept.rglob("*.log"),
        *workspace.root.rglob("baseline-*.json"),
        workspace.root / ".tests/status",
    ]
    assert {"baseline-tests.json", "status"} <= {path.name for path in files}
    texts = {path.name: unpacked(path) for path in files} | {"terminal": "".join(done.output for done in said)}
    assert [name for name, text in texts.items() if any(word in text for word in TELLTALES)] == []


@pytest.mark.parametrize(
    ("name", "value", "printed"),
    [
        ("DB_PASSWORD", "hunter", "hunter"),
        ("ANYTHING", 'qu"ote<d> value', 'qu\\"ote<d> value'),
        ("ANYTHING", 'qu"ote<d> value', "qu%22ote%3Cd%3E%20value"),
        ("SIGNER", "-----BEGIN-----\nMIIEvQIBADANBg\n-----END-----", "MIIEvQIBADANBg"),
        ("BASE64", "/k9Zq+3LmQ7wXy2", "/k9Zq+3LmQ7wXy2"),
        ("MIRROR_PATH", "https://ci:s3cr3tw0rd@mirror/x", "s3cr3tw0rd"),
    ],
)
def test_a_secret_is_masked_in_the_forms_that_programs_print(name, value, printed):
    secrets.learn({name: value})
    assert secrets.masked(f"got {printed}!") == "got ***!"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TOOLS", "/usr/bin:/opt/x"),
        ("RETRIES", "3"),
        ("SUITE", "integration"),
        ("TARGET", "//a/b:c_test"),
        ("CI_COMMIT_BRANCH", "fix/the-cart"),
    ],
)
def test_an_ordinary_value_stays(name, value):
    secrets.learn({name: value})
    assert secrets.masked(value) == value


def test_the_name_of_a_case_does_not_depend_on_a_value_that_is_only_in_doubt():
    secrets.learn({"MODULE_UNDER_TEST": "basket_checks", "DB_PASSWORD": "password"})
    assert secrets.masked_name("basket_checks.test_password") == "basket_checks.test_password"
