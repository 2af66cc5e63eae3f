"""Writes the rule reference from the rules' own doc strings. Their Starlark parses as Python."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

import click

from devtools.environment import ROOT

_HEAD = """\
<!-- Generated from the doc strings in rules/ by ./dev generate. -->

# Rule reference

```starlark
load("@rules_test_set//rules:defs.bzl", {names})
```

[Sets, gates and matrices](sets.md) shows them in use.
"""
_ARGUMENT = re.compile(r"^  (\S+): (.*(?:\n    .*)*)", re.MULTILINE)


def generated_files() -> dict[Path, str]:
    return {ROOT / "docs/rules.md": render(ROOT)}


def render(root: Path) -> str:
    macros = list(_public_macros(root))
    names = ", ".join(f'"{name}"' for name in sorted(macro.name for macro in macros))
    return "\n".join([_HEAD.format(names=names), *map(_section, macros)])


def _public_macros(root: Path) -> Iterator[ast.FunctionDef]:
    """In the order in which defs.bzl exports them."""
    loaded: dict[str | None, ast.FunctionDef] = {}
    for statement in ast.parse((root / "rules/defs.bzl").read_text()).body:
        match statement:
            case ast.Expr(ast.Call(ast.Name("load"), [ast.Constant(str(label))], aliases)):
                source = ast.parse((root / label.removeprefix("//").replace(":", "/")).read_text())
                macros = {node.name: node for node in source.body if isinstance(node, ast.FunctionDef)}
                loaded |= {alias.arg: macros[ast.literal_eval(alias.value)] for alias in aliases}
            case ast.Assign(value=ast.Name(alias)):
                yield loaded[alias]


def _section(macro: ast.FunctionDef) -> str:
    description, _, arguments = (ast.get_docstring(macro) or "").partition("\n\nArgs:\n")
    meanings = {name: " ".join(text.split()) for name, text in _ARGUMENT.findall(arguments)}
    defaults = _defaults(macro.args)
    if list(meanings) != list(defaults):
        raise click.ClickException(f"{macro.name} takes {list(defaults)}, but its doc string has {list(meanings)}")
    rows = [f"| `{name}` | {defaults[name]} | {meaning} |" for name, meaning in meanings.items()]
    return "\n".join(
        [f"## {macro.name}\n\n{description}\n\n| Attribute | Default | Meaning |\n|---|---|---|", *rows, ""]
    )


def _defaults(arguments: ast.arguments) -> dict[str, str]:
    values = ["`{}`".format(ast.unparse(value).replace("'", '"')) for value in arguments.defaults]
    required = ["required"] * (len(arguments.args) - len(values))
    named = {argument.arg: value for argument, value in zip(arguments.args, required + values, strict=True)}
    return named | ({f"**{arguments.kwarg.arg}": ""} if arguments.kwarg else {})
