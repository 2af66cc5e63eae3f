import ast
from collections import defaultdict

from devtools.environment import ROOT


def test_no_class_name_has_two_meanings():
    places = defaultdict(list)
    for path in (ROOT / "orchestrator").rglob("*.py"):
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef):
                places[node.name.lstrip("_")].append(str(path.relative_to(ROOT)))
    assert len(places) > 100
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
