import json

import pytest


class Bench:
    """Runs `baseline` and `check` on results in our own format."""

    def __init__(self, folder):
        self.folder = folder

    def results(self, file, cases):
        """Each case is a name and a status, and may go on with an error."""
        listed = [
            {"name": name, "file": "a_test.py", "status": status, "error": rest[0] if rest else None}
            for name, status, *rest in (case.split(maxsplit=2) for case in cases)
        ]
        return self.folder.write(file, {"test_results": listed})

    def known(self, *cases):
        return self.results(".tests/baseline-tests.json", cases)

    def check(self, *cases, flags=(), retry=()):
        retry_flags = ["--retry-from", self.results("retry.json", retry)] if retry else []
        return self.check_files(self.results("now.json", cases), *retry_flags, *flags)

    def check_files(self, *arguments):
        return self.folder.testset("check", "--json", "-", "--from", *arguments)

    def configure(self, **verification):
        self.folder.write(".test_set_config", {"verification": verification})

    def text(self, name):
        return (self.folder.root / name).read_text()

    def stored(self, name="baseline-tests"):
        return {case["name"]: case["status"] for case in json.loads(self.text(f".tests/{name}.json"))["test_results"]}

    @staticmethod
    def lists(finished):
        keys = ["regressions", "flaky", "new", "new_failures", "still_failing", "fixed", "missing"]
        return {key: sorted(item["name"] for item in finished.json[key]) for key in keys if finished.json[key]}


@pytest.fixture
def bench(folder):
    return Bench(folder)


@pytest.fixture
def live(workspace):
    return Bench(workspace)
