"""The tests of examples/shop are real: each passes, and names the case that a bug in its library breaks."""

import shutil

from devtools.environment import ROOT
from tests.languages.sample import column

BUGS = {
    "checkout/split.cc": ("shares.front()", "shares.back()"),
    "pricing/discount.py": (">= BULK", "> BULK"),
    "shipping/Postage.java": ("grams + 999", "grams"),
}
BROKEN_CASES = {
    "//checkout:split_test": ["SplitTest.FirstPaysTheOddCent"],
    "//pricing:discount_test": ["__main__.DiscountTest.test_ten_get_the_discount"],
    "//shipping:postage_test": ["shipping.PostageTest.roundsUp"],
}


def test_each_test_of_the_example_catches_a_bug(language_workspace):
    workspace, example = language_workspace, ROOT / "examples/shop"
    shared_server = (workspace.root / ".bazelrc").read_text()
    shutil.copytree(example, workspace.root, ignore=shutil.ignore_patterns("bazel-*", ".*"), dirs_exist_ok=True)
    workspace.write(".bazelrc", shared_server + (example / ".bazelrc").read_text())

    assert column(workspace.run(), "result") == dict.fromkeys(BROKEN_CASES, "passed")

    for name, (right, wrong) in BUGS.items():
        workspace.write(name, (example / name).read_text().replace(right, wrong))
    finished = workspace.run()
    assert finished.code == 1
    assert {label: list(cases) for label, cases in column(finished, "cases").items()} == BROKEN_CASES
