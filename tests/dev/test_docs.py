"""The manual's links lead somewhere, and the commands that it shows exist."""

import re
import shlex
from collections import Counter
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import click
import pytest
from markdown_it import MarkdownIt

from devtools.environment import ROOT
from orchestrator.cli import main

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

# A call runs to the end of its line, or to the shell's next operator or comment. Bazel can start the program too.
CALL = re.compile(r"""(?:(?<![\w/.-])testset|//orchestrator:main --) +((?:"[^"\n]*"|'[^'\n]*'|[^\n"'|;&<>#)])+)""")


def parsed(text):
    return MarkdownIt("commonmark").enable("table").parse(text)


def anchors(text):
    """As GitHub makes them from the headings."""
    seen = Counter()
    for opening, heading in pairwise(parsed(text)):
        if opening.type == "heading_open":
            words = "".join(child.content for child in heading.children)
            slug = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def broken_links(page):
    def resolves(link):
        target = page.parent / unquote(link.path) if link.path else page
        return target.exists() and (not link.fragment or link.fragment in anchors(target.read_text()))

    spans = (child for token in parsed(page.read_text()) for child in token.children or ())
    links = (urlsplit(span.attrs.get("href") or span.attrs.get("src") or "") for span in spans)
    return [link.geturl() for link in links if link.geturl() and not link.scheme and not resolves(link)]


def calls(text):
    """The arguments of each call of testset, in code blocks and in code spans."""
    tokens = parsed(text)
    code = [token.content.replace("\\\n", " ") for token in tokens if token.type == "fence"]
    code += [child.content for token in tokens for child in token.children or () if child.type == "code_inline"]
    return [shlex.split(call) for each in code for call in CALL.findall(each)]


def unknown_words(arguments):
    """The command or the flags that testset does not have. A placeholder such as COMMAND ends the search."""
    command, words = main.testset, arguments[: arguments.index("--")] if "--" in arguments else arguments
    context = click.Context(command)
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        name, *words = words
        if name.isupper() or name == "...":
            return []
        if name not in command.list_commands(context):
            return [name]
        command = command.get_command(context, name)
    known = {"--help", *(flag for each in command.params for flag in (*each.opts, *each.secondary_opts))}
    # A flag may stand inside a synopsis or a shell's expansion: [--record], ${RECORD:+--record}.
    flags = (found[1] for word in words if (found := re.match(r"(?:\[|\$\{\w+:\+)?(--[\w-]+)", word)))
    return [flag for flag in flags if flag not in known]


@each_page
def test_every_relative_link_and_anchor_resolves(page):
    assert broken_links(page) == []


@each_page
def test_every_command_and_flag_that_is_shown_exists(page):
    assert {shlex.join(call): wrong for call in calls(page.read_text()) if (wrong := unknown_words(call))} == {}


def test_the_page_on_choosing_names_every_command():
    named = set(re.findall(r"`([a-z-]+)`", (ROOT / "docs/choosing.md").read_text()))
    assert set(main.testset.list_commands(click.Context(main.testset))) <= named


def test_a_broken_link_is_found(tmp_path):
    (tmp_path / "b.md").write_text("# The `--from` flag\n\n## Same\n\n## Same\n\n```sh\n# comment\n```\n")
    good = ["b.md", "b.md#the---from-flag", "b.md#same-1", "#top", "https://example.com/c.md"]
    bad = ["c.md", "b.md#same-2", "b.md#comment", "#same"]
    (page := tmp_path / "a.md").write_text(
        "# Top\n\n" + " ".join(f"[x]({link})" for link in good + bad) + " ![x](c.png)"
    )
    assert broken_links(page) == [*bad, "c.png"]


@pytest.mark.parametrize(
    ("code", "wrong"),
    [
        ("$ testset run //... --effort=converge -- --config=ci  # --comment", []),
        ("testset mute t --reason 'a | b --c' --until 14d | tee --append", []),
        ("testset COMMAND --help", []),
        ("testset rnu //...", ["rnu"]),
        ("testset history exprot", ["exprot"]),
        ("testset dodging scan --prove", ["--prove"]),
        ("CI=true testset gate ${A:+--no-record} \\\n  [--effort E]", ["--no-record", "--effort"]),
        ("bazel run @rules_test_set//orchestrator:main -- status --record", ["--record"]),
    ],
)
def test_a_wrong_command_or_flag_is_found(code, wrong):
    assert [unknown_words(call) for call in calls(f"```sh\n{code}\n```\n")] == [wrong]
