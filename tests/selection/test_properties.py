from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from orchestrator.bazel.graph import Graph, Node, PathEraser, Setup
from orchestrator.bazel.memo import Memo
from orchestrator.git import Repository
from orchestrator.selection.cochange import Companions, PastCommit, files_of_commits, recent_commits

graphs = st.lists(st.sets(st.integers(0, 11), max_size=3), min_size=1, max_size=12).map(
    lambda edges: Graph(
        [Node(f"//:{n}", bytes([n]), sorted(dep for dep in deps if dep < n)) for n, deps in enumerate(edges)], Setup()
    )
)
histories = st.lists(st.frozensets(st.sampled_from("abcde"), min_size=1).map(lambda files: PastCommit("", files)))


@given(graphs, st.integers(0, 11), st.sampled_from([b"edited", None]))
def test_a_digest_changes_exactly_for_what_depends_on_a_node(graph, place, own):
    edited = graph.nodes[place % len(graph.nodes)]
    users = set()
    for index, node in enumerate(graph.nodes):
        if node is edited or users.intersection(node.deps):
            users.add(index)
    before = graph.digests(node.definition for node in graph.nodes)
    after = graph.digests(own if node is edited else node.definition for node in graph.nodes)
    assert {index for index, digest in enumerate(after) if digest != before[index]} == users
    assert {index for index, digest in enumerate(after) if digest is None} == (set() if own else users)


@given(histories)
def test_only_files_that_changed_together_are_companions(commits):
    strength = Companions(commits, ["a", "b"]).strength(["e"])
    assert 0 <= strength < 1
    assert (strength > 0) == any("e" in commit.files and commit.files & {"a", "b"} for commit in commits)


def test_recent_commits_count_more_and_sweeping_ones_less():
    def commit(*files):
        return PastCommit("", frozenset(["source", *files]))

    history = [commit("swept", *"abcdefgh"), commit("recent"), *[PastCommit("", frozenset())] * 100, commit("old")]
    companions = Companions(history, ["source"])
    assert companions.strength(["recent"]) > companions.strength(["old"]) > companions.strength(["swept"]) > 0


def test_history_is_read_with_odd_names_and_merges(folder):
    folder.write("first", "")
    folder.commit()
    folder.git("switch", "--quiet", "--create", "topic")
    names = {"line\nbreak", "é x"}
    for name in names:
        folder.write(name, "")
    folder.commit()
    folder.git("switch", "--quiet", "main")
    folder.git("merge", "--quiet", "--no-ff", "--message=Merge", "topic")
    merge, repository = folder.git("rev-parse", "--short", "HEAD"), Repository(folder.root)
    assert {commit.files for commit in recent_commits(repository)} == {frozenset(names), frozenset()}
    assert files_of_commits(repository, [merge, "0" * 40, "--all"])[merge] == names


def test_a_damaged_memo_is_no_answer(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    memo = Memo("kind", "question", list[str])
    memo.write(["answer"])
    assert memo.read() == ["answer"]
    [file] = tmp_path.glob("*/kind/*")
    file.write_bytes(file.read_bytes().replace(b"answer", b"answeR"))
    assert memo.read() is None


def test_a_folder_that_only_begins_like_the_checkout_is_no_part_of_it():
    erased = PathEraser(Path("/x/ws"), "/x/out").erase(b"/x/ws/a:/x/ws-outside:/x/out")
    assert erased == b"%checkout%/a:/x/ws-outside:%checkout%"
