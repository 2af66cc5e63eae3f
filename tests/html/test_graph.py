from hypothesis import given
from hypothesis import strategies as st

from orchestrator.model.catalog import Catalog, TestSet, Wrapper
from orchestrator.model.records import State, TestRecord
from orchestrator.model.settings import Settings
from orchestrator.model.verdicts import Judgement, Result, TestVerdict
from orchestrator.report.html.graph import graph_of
from orchestrator.report.model import Report


def graph(edges, results=None, sets=None):
    """Each edge is a test and what it depends on."""
    wrappers = {f"w{index}": Wrapper(f"w{index}", test, (needed,)) for index, (test, needed) in enumerate(edges)}
    tests = {test: TestVerdict(result, False, "", TestRecord(), State.NEW) for test, result in (results or {}).items()}
    return graph_of(Report(Judgement(tests), Settings(), Catalog(wrappers, sets or {})))


@given(st.sets(st.tuples(st.sampled_from("abcdef"), st.sampled_from("abcdef")).filter(lambda edge: len({*edge}) == 2)))
def test_every_edge_is_drawn_and_no_nodes_overlap_even_in_a_cycle(edges):
    clusters = graph(edges).clusters
    assert {(target.label, source.label) for cluster in clusters for source, target in cluster.edges} == edges
    for cluster in clusters:
        assert len({(node.column, node.row) for node in cluster.nodes}) == len(cluster.nodes)
        if all(test > needed for test, needed in edges):
            assert all(source.column < target.column for source, target in cluster.edges)


def test_a_set_that_is_depended_on_shows_the_worst_of_its_tests():
    results = {"a": Result.PASSED, "b": Result.FAILED}
    (cluster,) = graph([("late", "set")], results, {"set": TestSet("set", ("a", "b"))}).clusters
    assert {node.label: node.result for node in cluster.nodes} == {**results, "set": "failed", "late": "not_run"}


def test_a_huge_graph_is_drawn_around_its_infra_error():
    drawn = graph([(f"t{n + 1}", f"t{n}") for n in range(2000)], {"t1500": Result.FAILED})
    assert (drawn.drawn, drawn.total) == (300, 2001)
    assert {"t1400", "t1500", "t1600"} <= {node.label for node in drawn.clusters[0].nodes}
