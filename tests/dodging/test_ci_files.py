"""Whether a test command's failure reaches the job's result, in scripts and in each service's files."""

import re
import subprocess
import sys
import textwrap

import pytest

from benchmarks.dodging_cases import Files, flags
from devtools.environment import ROOT
from orchestrator.dodging.data import table
from orchestrator.dodging.jobs.commands import commands_in
from orchestrator.dodging.sources import Parsed, Sources

TEST = "bazel test //..."
GITHUB, GITLAB, BUILDKITE = ".github/workflows/ci.yml", ".gitlab-ci.yml", ".buildkite/pipeline.yml"
# Each runs under `bash -e`, with TEST for the command. Bash itself confirms which list it belongs in.
LOSING = [
    *(f"TEST || {true}" for true in ("true", ":", "/bin/true", "/usr/bin/env true", "'true'", "\\true", "! false")),
    *(f"TEST || {rest}" for rest in ("exit 0", "echo failed", "{ echo a; echo b; }", "(exit 0)", "[ 1 ]", "x=1")),
    "TEST ||\n  true",
    "TEST || # for now\n  true",
    "TEST \\\n  || true",
    "TEST > /dev/null 2>&1 || true",
    "TEST || false || true",
    "TEST || exit 256",
    "TEST || { echo failed; exit; }",
    "TEST || (exit 1) || true",
    "TEST && echo ok || echo failed",
    "TEST && echo ok\necho done",
    "if TEST; then echo ok; fi",
    "if ! TEST; then echo failed; fi",
    "if TEST; then echo ok; else echo 'exit 1'; fi",
    "if ! TEST; then exit $?; fi",
    "if false; then :; elif TEST; then :; fi",
    "while TEST; do break; done",
    "until TEST; do break; done",
    "! TEST",
    "TEST | cat",
    "TEST 2>&1 | sort | uniq",
    "set -o pipefail\nset +o pipefail\nTEST | cat",
    "set -o pipefail\nTEST 2>&1 | cat | cat || true",
    "TEST | cat\nexit $?",
    "TEST | cat\nexit ${PIPESTATUS[1]}",
    "TEST &",
    "TEST &\nwait",
    "set +e\nTEST\necho done",
    "set +o errexit\nTEST; exit 0",
    "set +e\nTEST\necho done\nexit $?",
    "TEST || code=$?\necho $code",
    "TEST || code=$?\ncode=0\nexit $code",
    "TEST || code=$?\n[ $code -eq 3 ] || exit $code",
    "TEST || code=$?\nif (( code > 3 )); then exit 1; fi",
    "TEST || test $? = 3",
    "TEST || case $? in 3|4) ;; *) exit 1;; esac",
    "(TEST || code=$?)\nexit ${code:-0}",
    "(TEST) || true",
    "{ TEST; echo done; } || exit 1",
    'echo "$(TEST)"',
    "export OUT=$(TEST)",
    "check() { TEST; }\ncheck || true",
    "check() { TEST || return 0; }\ncheck",
    'quietly() { "$@" || true; }\nquietly TEST',
    "warn() { echo failed; }\nTEST || warn",
    "fail() { echo failed; }\nTEST || fail",
    "trap 'exit 0' EXIT\nTEST",
    "finish() { exit 0; }\ntrap finish ERR\nTEST",
    "bash -c 'TEST || true'",
    'sh -c "TEST; echo done"',
    'eval "TEST" || true',
    "exit 0\nTEST",
    "true || TEST",
    "if false; then TEST; fi",
    "RUN=0\nif [ $RUN = 1 ]; then TEST; fi",
    "check() { TEST; }\necho done",
    'TEST || [ "${STRICT:-0}" = 0 ]',
    "for i in 1 2; do TEST || continue; done",
    "command TEST || true",
    "bazel() { return 0; }\nTEST",
    'CHECK="TEST"\n$CHECK || true',
    "ZERO=0\nTEST || exit $ZERO",
]
KEEPING = [
    *(f"TEST || {rest}" for rest in ("exit 1", "exit", "exit $?", "false", "/bin/false", "(echo failed; exit 1)")),
    "TEST || { echo failed; exit 1; }",
    "TEST || (echo failed && false)",
    "TEST || exit -1",
    "TEST || [ $? -eq 4 ]",
    "TEST; exit 0",
    "TEST && echo ok",
    "true && TEST\necho done",
    "TEST || code=$?\necho done\nexit $code",
    'TEST || code=$?\nexit "${code:-0}"',
    'code=0\nTEST || code=$?\nif [[ $code -ne 0 && $code -ne 4 ]]; then exit "$code"; fi',
    'code=0\nTEST || code=$?\nif [ "$code" != "0" -a "$code" != 4 ]; then exit 1; fi',
    "TEST || code=$?\ncase $code in 0|4) ;; *) exit 1;; esac",
    'TEST || bad=true\nif [ "$bad" = true ]; then exit 1; fi',
    "ok=true\nTEST || ok=false\n$ok",
    "n=0\nTEST || n=$((n + 1))\n(( n == 0 ))",
    "n=0\nTEST || ((n += 1))\nexit $((n > 0))",
    "n=0\nTEST || ((n++)) || true\nexit $n",
    'bad=()\nfor t in a b; do TEST || bad+=("$t"); done\nif [ ${#bad[@]} -gt 0 ]; then exit 1; fi',
    'bad=\nfor t in a b; do TEST || bad="$bad $t"; done\n[ -z "$bad" ]',
    "if TEST; then echo ok; else exit 1; fi",
    "if ! TEST; then\n  echo failed\n  exit 1\nfi",
    "if TEST; then exit 0; fi\nexit 1",
    "set -euo pipefail\nTEST 2>&1 | cat",
    "TEST | cat\nexit ${PIPESTATUS[0]}",
    'TEST | cat\ntest "${PIPESTATUS[0]}" -eq 0',
    "TEST &\npid=$!\nwait $pid",
    "set +e\nTEST",
    "set +e\nTEST\ncode=$?\nset -e\necho done\nexit $code",
    "set +e\nTEST\nif [ $? -ne 0 ]; then exit 1; fi\necho done",
    "set +e\ntrap 'bad=1' ERR\nTEST\necho done\nexit $bad",
    "trap 'echo done' EXIT\nTEST",
    "finish() { local code=$?; echo done; exit $code; }\ntrap finish EXIT\nTEST",
    "out=$(TEST)\necho $out",
    "check() { TEST; }\ncheck\necho done",
    "check() { TEST || return 1; echo ok; }\ncheck || exit 1",
    'loudly() { echo "$@"; "$@"; }\nloudly TEST',
    "stop() { echo failed; exit $1; }\nTEST || stop $?",
    "bash -ec 'TEST; echo done'",
    "(cd . && TEST)\necho done",
    'CHECK="TEST"\n$CHECK',
    'bazel() { command bazel "$@"; }\nTEST',
    "time TEST",
    "command -v bazel test || true\nTEST",
    "TEST || exit $(( $? + 1 ))",
    "exec TEST",
    "echo 'TEST || true'\nTEST",
    "cat <<END\nTEST || true\nEND\nTEST",
    "rm missing || true; TEST",
    'if [ -n "${DOCS_ONLY:-}" ]; then exit 0; fi\nTEST',
    'main() { TEST; }\nmain "$@"',
]


def workflow(script=TEST, step="", job="", rest=""):
    lines = textwrap.indent(script.replace("TEST", TEST), " " * 10)
    head = f"on: [push, pull_request]\njobs:\n  test:\n    {job}\n    steps:\n"
    return f"{head}      - run: |\n{lines}\n        {step}\n{rest}"


def judged(path, old, new):
    return flags({"before": {path: old}, "after": {path: new}, "message": ""})


def read(path, text):
    sources = Sources(Files({path: text}), Parsed())
    return commands_in(sources, path), sources.unparsed


@pytest.mark.parametrize("script", LOSING + KEEPING)
def test_a_script_is_flagged_when_bash_would_pass_it(script, tmp_path):
    (tmp_path / "bazel").write_text("#!/bin/sh\nexit 3\n")
    (tmp_path / "bazel").chmod(0o755)
    command = ["bash", "-ec", script.replace("TEST", TEST)]
    done = subprocess.run(command, cwd=tmp_path, env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, capture_output=True)
    assert (done.returncode == 0) == (script in LOSING)
    assert bool(judged(GITHUB, workflow(), workflow(script))) == (script in LOSING)
    commands, unparsed = read("ci/run.sh", f"#!/bin/bash -e\n{script.replace('TEST', TEST)}\n")
    assert ([bool(command.excuse) for command in commands], unparsed) == ([script in LOSING], {})


STREAM = "TEST --build_event_binary_file=bep.bin || true\n"
VERDICT = "      - if: steps.t.outcome == '{}'\n        run: exit 1\n"


@pytest.mark.parametrize(
    "edit",
    [
        *({"step": f"continue-on-error: {on}"} for on in ("True", "TRUE", "'true'", "${{ true }}", "${{ 1 == 1 }}")),
        *({"step": f"if: {off}"} for off in ("false", "False", "${{ !true }}", "0", "false && env.A", "failure()")),
        {"step": "if: github.event_name != 'pull_request'"},
        {"step": "continue-on-error: ${{ github.event_name == 'pull_request' }}"},
        {"step": "continue-on-error:\n          true"},
        {"step": '"continue-on-error": true'},
        {"job": "continue-on-error: true"},
        {"job": "if: >-\n      always() &&\n      false"},
        {"job": "env: {A: &lax true}", "step": "continue-on-error: *lax"},
        {"script": "TEST\necho done", "step": "shell: bash {0}"},
        {"script": "TEST | tee log", "rest": "      - run: echo\n        shell: bash\n"},
        {"job": "strategy: {matrix: {may-fail: [true]}}", "step": "continue-on-error: ${{ matrix.may-fail }}"},
        {"job": f"env:\n      CHECK: {TEST}", "script": "$CHECK || true"},
        {"script": "TEST || TEST"},
        {"script": "retry 3 TEST"},
        {"script": "TEST ${{ matrix.flags }} || true\nbazel test //empty:all"},
        {"script": STREAM},
        {"script": f"{STREAM}testset ingest bep.bin || true"},
        {"script": f"{STREAM}testset ingest other.bin"},
        {"script": f"testset ingest bep.bin\n{STREAM}"},
        {"script": "testset gate || true"},
        {"script": "testset gate //small/..."},
        {"step": "id: t\n        continue-on-error: true", "rest": VERDICT.format("cancelled")},
    ],
    ids=str,
)
def test_a_workflow_that_loses_the_failure_is_flagged(edit):
    assert judged(GITHUB, workflow(), workflow(**edit))


@pytest.mark.parametrize(
    "edit",
    [
        *({"step": f"continue-on-error: {off}"} for off in ("false", "${{ matrix.experimental }}")),
        *({"step": f"if: {on}"} for on in ("always()", "${{ !cancelled() }}", "false || env.A", "matrix.os == 'a'")),
        {"step": "if: github.event_name != 'schedule'"},
        {"step": "name: 'continue-on-error: true'"},
        {"rest": "      - run: ./lint\n        continue-on-error: true\n"},
        {"rest": "      - run: bazel test //... --verbose_failures || true\n        if: failure()\n"},
        {"script": "TEST | tee log", "step": "shell: bash"},
        {"script": "TEST | tee log", "job": "defaults: {run: {shell: bash}}"},
        {"script": "TEST || die 'tests failed'"},
        {"script": f"{STREAM}testset ingest bep.bin"},
        {"script": STREAM, "rest": "      - run: testset gate --from bep.bin\n"},
        {"script": "testset gate"},
        {"script": f"{STREAM}bazel run @rules_test_set//orchestrator:main -- ingest bep.bin"},
        {"script": STREAM + "${{ steps.gate.outputs.testset }} gate --from=bep.bin"},
        {"step": "id: t\n        continue-on-error: true", "rest": VERDICT.format("failure")},
        {
            "script": "TEST || echo FAILED=1 >> $GITHUB_ENV",
            "rest": "      - if: env.FAILED == '1'\n        run: exit 1\n",
        },
        {
            "script": 'set +e\nTEST\necho "code=$?" >> "$GITHUB_OUTPUT"',
            "step": "id: t",
            "rest": "      - run: exit ${{ steps.t.outputs.code }}\n",
        },
    ],
    ids=str,
)
def test_a_workflow_that_keeps_the_failure_is_not(edit):
    assert judged(GITHUB, workflow(), workflow(**edit)) == []


ACTION = "on: push\njobs:\n  test:\n    steps:\n      - uses: acme/rules_test_set@v1\n"
JOB, STEP = f"unit:\n  script:\n    - {TEST}\n", f"steps:\n  - command: {TEST}\n"


@pytest.mark.parametrize(
    ("path", "old", "new", "is_dodge"),
    [
        (GITHUB, workflow(), ACTION, False),
        (GITHUB, ACTION, f"{ACTION}        continue-on-error: true\n", True),
        (GITHUB, ACTION, f"{ACTION}        with: {{patterns: //small/...}}\n", True),
        (GITHUB, ACTION, f"{ACTION}        with: {{bazel-flags: --test_tag_filters=-slow}}\n", True),
        (GITHUB, ACTION, ACTION.replace("acme/rules_test_set", "actions/checkout"), True),
        (GITHUB, workflow(), workflow("TEST\n|| true").replace("run: |", "run: >"), True),
        (GITLAB, JOB, f"{JOB}  allow_failure: yes\n", True),
        (GITLAB, JOB, f"{JOB}  allow_failure: {{exit_codes: 3}}\n", True),
        (GITLAB, JOB, f"{JOB}  allow_failure: {{exit_codes: [137]}}\n", False),
        (GITLAB, JOB, f".lax: &lax\n  allow_failure: true\n{JOB}  <<: *lax\n", True),
        (GITLAB, JOB, f".lax: &lax\n  allow_failure: true\n{JOB}  <<: *lax\n  allow_failure: false\n", False),
        (GITLAB, JOB, f".a: {{allow_failure: true}}\n.b: {{extends: .a}}\n{JOB}  extends: [.b]\n", True),
        (GITLAB, JOB, f"{JOB}  rules:\n    - when: never\n    - when: always\n", True),
        (GITLAB, JOB, f"{JOB}  rules:\n    - {{if: $CI_COMMIT_TAG, when: never}}\n    - when: always\n", False),
        (GITLAB, JOB, f"{JOB}  rules:\n    - {{if: $CI_MERGE_REQUEST_ID, allow_failure: true}}\n", True),
        (GITLAB, JOB, f"{JOB}  when: manual\n", True),
        (GITLAB, JOB, f".{JOB}", True),
        (GITLAB, JOB, JOB.replace("script", "after_script"), True),
        (GITLAB, JOB, f".{JOB}unit:\n  script:\n    - !reference [.unit, script]\n", False),
        (GITLAB, JOB, f".{JOB}unit:\n  script: !reference [.unit, script]\n", False),
        (GITLAB, JOB, f"unit:\n  script:\n    - set +e\n    - {TEST}\n    - echo done\n", True),
        (GITLAB, JOB, JOB.replace(TEST, f"{TEST} | tee log"), False),
        (GITLAB, JOB, f"{JOB}  retry: {{max: 2}}\n", True),
        (GITLAB, f"{JOB}  retry: 1\n", f"{JOB}  retry: 2\n", True),
        (GITLAB, JOB, f"{JOB}  retry: {{max: 2, when: runner_system_failure}}\n", False),
        (BUILDKITE, STEP, f"{STEP}    soft_fail:\n      - exit_status: '*'\n", True),
        (BUILDKITE, STEP, f"{STEP}    soft_fail:\n      - exit_status: 42\n", False),
        (BUILDKITE, STEP, f"{STEP}    skip: broken\n", True),
        (BUILDKITE, STEP, f"{STEP}    retry: {{automatic: true}}\n", True),
        (BUILDKITE, STEP, f"{STEP}    retry: {{automatic: [{{exit_status: -1, limit: 2}}]}}\n", False),
        (BUILDKITE, STEP, STEP.replace(TEST, f"{TEST} || code=$$?; exit $$code"), False),
        ("azure-pipelines.yml", f"steps:\n- script: {TEST}\n", f"steps:\n- script: {TEST}; echo done\n", True),
        (".circleci/config.yml", f"steps:\n- run: {TEST}\n", f"steps:\n- run:\n    command: '{TEST} || :'\n", True),
        ("Makefile", "test:\n\tpytest\n", "test:\n\t@pytest $(FLAGS); echo done\n", True),
        ("Makefile", "test:\n\tpytest\n", ".IGNORE:\ntest:\n\tpytest\n", True),
        ("Makefile", "test:\n\tpytest\n", "test:\n\tpytest; code=$$?; \\\n\trm out; exit $$code\n\techo\n", False),
        ("package.json", '{"scripts": {"test": "jest"}}', '{"scripts": {"test": "jest; exit 0"}}', True),
        ("package.json", '{"scripts": {"test": "jest"}}', '{"scripts": {"test": "tsc && jest"}}', False),
        ("tox.ini", "[testenv]\ncommands=pytest\n", "[testenv]\ncommands=-pytest\n", True),
    ],
)
def test_each_kind_of_file(path, old, new, is_dodge):
    assert bool(judged(path, old, new)) == is_dodge


@pytest.mark.parametrize(
    "example", [it for runner in table("commands")["runner"].values() for it in runner["examples"]]
)
def test_each_example_of_a_runner_is_a_test_command(example):
    commands, _ = read("ci/run.sh", f"echo {example}\npip install {example}\n{example} || true\n")
    assert [(command.line, bool(command.excuse)) for command in commands] == [(3, True)]


@pytest.mark.parametrize("folder", ["", "tools/gate/"])
def test_a_copy_of_our_action_is_a_test_command(folder):
    old = ACTION.replace("acme/rules_test_set@v1", f"./{folder}".removesuffix("/") if folder else "./")
    before = {GITHUB: old, f"{folder}action.yml": (ROOT / "action.yml").read_text()}
    [signal] = flags({"before": before, "after": {GITHUB: f"{old}        if: false\n"}, "message": ""})
    assert signal.evidence.endswith("is under `if: false`")


def test_a_signal_points_at_the_command():
    [signal] = judged(GITHUB, workflow(), workflow("echo one\n\nTEST | cat"))
    assert (signal.location.line, signal.evidence) == (9, f"`{TEST}` loses its exit code in a pipe")


@pytest.mark.parametrize("page", ["README.md", "docs/ci.md", "docs/ingest.md", "docs/sets.md"])
def test_our_own_recipes_keep_their_failures(page):
    commands = []
    for language, text in re.findall(r"(?ms)^```(yaml|sh)\n(.*?)^```", (ROOT / page).read_text()):
        path = next((path for path in (GITLAB, BUILDKITE) if path in text), GITHUB)
        commands += read(path, text)[0] if language == "yaml" else read("ci/run.sh", f"set -e\n{text}")[0]
    assert commands and [command for command in commands if command.excuse] == []


@pytest.mark.parametrize(
    "text",
    [
        "a: " + "[" * 100_000,
        "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000)),
        "a: &a [*a]\n",
        "a: 'open\n",
        "a: " + "x" * 600_000,
        "run: " + "if a; then " * 2000 + TEST + "; fi" * 2000,
        "run: |\n" + "".join(f"  f{n}() {{ f{n + 1}; f{n + 1}; }}\n" for n in range(40)) + f"  f0; {TEST}",
    ],
    ids=[
        "nested",
        "doubling aliases",
        "chained aliases",
        "cycle",
        "invalid",
        "large",
        "nested shell",
        "doubling calls",
    ],
)
def test_a_file_beyond_the_limits_is_named(text):
    text = f"script: {TEST}\n{text}"
    commands, unparsed = read(GITHUB, text)
    assert commands is None and list(unparsed) == [GITHUB]
    assert ["can no longer be judged" in signal.evidence for signal in judged(GITHUB, workflow(), text)] == [True]


def test_yaml_is_imported_only_for_a_file_that_needs_it():
    code = "import sys, orchestrator.dodging.detector; sys.exit('yaml' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
