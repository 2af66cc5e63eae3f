import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.local.exported_runs import (
    EXPORTED_RUNS_NAME,
    SIZE_LIMIT,
    ExportedRuns,
    read_exported_runs,
    write_exported_runs,
)
from orchestrator.model.errors import InfrastructureError
from orchestrator.model.results import Execution, Failure, Outcome, RoundResult

numbers = st.none() | st.integers(0, 1 << 40)
failures = st.builds(Failure, st.none() | st.text(), st.text(), st.lists(st.text()).map(tuple), st.text())
executions = st.one_of(
    st.builds(Execution, st.just(Outcome.PASSED), started=numbers, duration_ms=numbers),
    st.builds(Execution, st.just(Outcome.FAILED), timed_out=st.booleans(), exit_code=numbers, failure=failures),
    st.builds(Execution, st.just(Outcome.LOST), cause=st.text()),
)


def zipped(folder, name, content):
    with zipfile.ZipFile(folder / "outputs.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return folder / "outputs.zip"


@given(st.lists(st.dictionaries(st.text(), st.lists(executions, max_size=3), max_size=3), max_size=3))
def test_runs_survive_loose_in_a_folder_or_zipped(tmp_path_factory, rounds):
    folder = tmp_path_factory.mktemp("outputs")
    written = ExportedRuns("one", [RoundResult(f"one/{number}", runs) for number, runs in enumerate(rounds)])
    write_exported_runs(written, folder)
    loose = folder / EXPORTED_RUNS_NAME

    for path in (loose, folder, zipped(folder, EXPORTED_RUNS_NAME, loose.read_bytes())):
        assert read_exported_runs([folder / "screenshot.png", path]) == written


def test_the_outputs_of_other_tests_hold_none(tmp_path):
    assert read_exported_runs([zipped(tmp_path, "screenshot.png", b""), tmp_path, tmp_path / "gone"]) is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b'{"schema": 1, "ident', "truncated"), (b'{"schema": 2}', "newer"), (b'{"schema": 1}', "identity")],
)
def test_an_unreadable_one_is_named(tmp_path, content, cause):
    with pytest.raises(InfrastructureError, match=f"outputs.zip.*{cause}"):
        read_exported_runs([zipped(tmp_path, EXPORTED_RUNS_NAME, content)])


def test_one_past_the_limit_is_refused(tmp_path):
    with (tmp_path / EXPORTED_RUNS_NAME).open("wb") as file:
        file.truncate(SIZE_LIMIT + 1)
    with pytest.raises(InfrastructureError, match="limit of 128 MiB"):
        read_exported_runs([tmp_path])
