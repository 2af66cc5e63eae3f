import pytest

from orchestrator.model.settings import Hypotheses
from orchestrator.system.config import load_settings


def runs_needed(folder):
    folder.set_states({"//:t": "burning_in"})
    return folder.testset("burn-in", "--json", "-").json["tests"]["//:t"]["runs_needed"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_config_is_read_as_people_save_it(folder, encoding):
    folder.write(".test_set_config", '{\r\n  "min_reliability": 0.9\r\n}\r\n'.encode(encoding))
    assert runs_needed(folder) == 5


def test_explicit_hypotheses_override_the_derived_ones(folder):
    path = folder.write(
        ".test_set_config", {"min_reliability": 0.5, "p1": 0.6, "alpha": 0.01, "stall_timeout": "1h30m"}
    )
    settings = load_settings(path, pytest.fail)
    assert (settings.hypotheses, settings.stall_timeout) == (Hypotheses(0.75, 0.6, 0.01, 0.02), 5400)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('{"max_reruns": "many"}', "max_reruns"),
        ('{"max_reruns": true}', "max_reruns"),
        ('{"max_reruns": -1}', "max_reruns"),
        ('{"min_reliability": 99}', "min_reliability"),
        ('{"min_reliability": NaN}', "min_reliability"),
        ('{"min_reliability": 0.5}', "min_reliability"),
        ('{"statistical_significance": 0.5}', "statistical_significance"),
        ('{"p0": 0.9}', "p0"),
        ('{"status_file": ""}', "status_file"),
        ('{"status_file": "a\\u0000b"}', "status_file"),
        ('{"stall_timeout": "soon"}', "stall_timeout"),
        ('{"verification": {"enabled": "yes"}}', "verification.enabled"),
        ('{"max_reruns": 1, "max_reruns": 2}', "max_reruns"),
        ('{\n  "max_reruns": 1,\n}', "line "),
        ("[]", "JSON object"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_config_names_the_file_and_the_key(folder, text, named):
    folder.write(".test_set_config", text)
    finished = folder.testset("burn-in")
    assert finished.code == 2
    assert ".test_set_config" in finished.stderr and named in finished.stderr


def test_an_unknown_key_warns_with_the_nearest_one(folder):
    folder.write(".test_set_config", {"max_rerun": 3, "verification": {"enable": True}})
    finished = folder.testset("burn-in")
    assert finished.code == 0
    assert "Did you mean max_reruns?" in finished.stderr and "Did you mean verification.enabled?" in finished.stderr


def test_config_paths_start_at_the_workspace_and_flag_paths_where_the_user_stands(folder):
    folder.write(".test_set_config", {"status_file": "ci/history.json"})
    folder.write("ci/history.json", {"tests": {"@@//:t": {"state": "flaky", "history": []}}})
    folder.write("deep/file", "")
    assert folder.testset("deflake", "t", "--json", "out.json", cwd="deep").code == 0
    assert "burning_in" in (folder.root / "deep/out.json").read_text()
    assert "burning_in" in (folder.root / "ci/history.json").read_text()


def test_a_missing_bazel_is_named(folder):
    finished = folder.testset("run")
    assert finished.code == 2 and "no-bazel-here" in finished.stderr


def test_whole_numbers_may_have_a_point(folder):
    values = {"max_reruns": 5.0, "inconclusive_exit_codes": [75.0], "verification": {"flaky_test_retries": 2.0}}
    settings = load_settings(folder.write(".test_set_config", values), pytest.fail)
    assert (settings.max_reruns, settings.inconclusive_exit_codes) == (5, (75,))
    assert settings.verification.flaky_test_retries == 2


def test_an_empty_config_is_pointed_out(folder):
    folder.write(".test_set_config", "")
    assert "is empty" in folder.testset("burn-in").stderr
