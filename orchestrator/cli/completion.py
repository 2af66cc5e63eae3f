"""`testset completion`, and the test names that it offers. Completing never starts Bazel."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import click
from click.shell_completion import BashComplete, CompletionItem, add_completion_class, get_completion_class

from orchestrator.history.stores import open_store
from orchestrator.model import labels
from orchestrator.model.errors import CommandError, ExitCode
from orchestrator.model.labels import Label
from orchestrator.system.config import load_settings
from orchestrator.system.files import read_utf8
from orchestrator.system.workspace import CONFIG_NAME, Workspace

VARIABLE = "_TESTSET_COMPLETE"
_BUILD_FILE_SIZE_LIMIT = 4 << 20
_DECLARED_TEST = re.compile(r"""^(\w+)\(\s*name\s*=\s*["']([^"'\n]+)["']\s*[,)]""", re.MULTILINE)


@add_completion_class
class _BashComplete(BashComplete):
    """Bash splits words at `:`, so click's own script would never get to see a whole label."""

    source_template = r"""
%(complete_func)s() {
    local line=${COMP_LINE:0:COMP_POINT} words kind value
    read -ra words <<< "$line"
    [[ $line == *[[:space:]] ]] && words+=("")
    local word=${words[${#words[@]}-1]}
    local kept=${word%%"$2"}
    COMPREPLY=()
    while IFS=, read -r kind value; do
        if [[ $kind == plain ]]; then
            value=${value#"$kept"}
            [[ $value == *[^[:alnum:]_./:@,+=-]* ]] && printf -v value %%q "$value"
            COMPREPLY+=("$value")
        elif [[ $kind ]]; then
            compopt -o default 2>/dev/null
        fi
    done < <(COMP_WORDS="${words[*]}" COMP_CWORD=$((${#words[@]} - 1)) %(complete_var)s=bash_complete "$1" 2>/dev/null)
}
complete -F %(complete_func)s %(prog_name)s
""".lstrip()


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> ExitCode:
    """Print the script with which a shell completes commands, flags and test names.

    \b
    Examples:
      eval "$(testset completion bash)"    # in ~/.bashrc
      eval "$(testset completion zsh)"     # in ~/.zshrc
      testset completion fish | source     # in config.fish
    """
    completer = get_completion_class(shell) or _BashComplete
    click.echo(completer(click.get_current_context().find_root().command, {}, "testset", VARIABLE).source())
    return ExitCode.OK


def offer_test_names(command: click.Command) -> None:
    """Have every TEST and PATTERN argument of the command, and of those under it, complete to tests."""
    for parameter in command.params:
        name = (parameter.metavar or parameter.name or "").upper()
        if isinstance(parameter, click.Argument) and ("TEST" in name or "PATTERN" in name):
            parameter.type = _TestName(may_be_bare="TEST" in name)
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            offer_test_names(subcommand)


class _TestName(click.ParamType):  # type: ignore[type-arg]  # generic only from click 8.4
    name = "test"

    def __init__(self, may_be_bare: bool) -> None:
        self._may_be_bare = may_be_bare

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        workspace = Workspace.find()
        package = incomplete[2:].partition(":")[0] if incomplete.startswith("//") else workspace.package
        known = _stored(workspace, ctx.meta.get("variant") or "") | _declared(workspace.bazel_root, package)
        if incomplete.startswith(":"):
            names = {f":{labels.name_of(label)}" for label in known if labels.package_of(label) == f"//{package}"}
        elif incomplete[:1] in ("", "/", "@"):
            names = known
        else:
            bare = Counter(map(labels.name_of, known))
            names = {name for name, count in bare.items() if count == 1 and self._may_be_bare}
        return [CompletionItem(name) for name in sorted(names) if name.startswith(incomplete) and name.isprintable()]


def _stored(workspace: Workspace, variant: str) -> set[Label]:
    with suppress(CommandError):  # the command itself will say what is wrong
        settings = load_settings(workspace.root / CONFIG_NAME, lambda warning: None)
        return set(open_store(settings, workspace.root, variant, lambda warning: None).labels())
    return set()


def _declared(root: Path, package: str) -> set[Label]:
    """The tests and sets that a package's BUILD file plainly names, which may never have run."""
    for file in ("BUILD.bazel", "BUILD"):
        with suppress(CommandError):
            text = read_utf8(root / package.strip("/") / file, _BUILD_FILE_SIZE_LIMIT).decode(errors="replace")
            return {f"//{package.strip('/')}:{name}" for rule, name in _DECLARED_TEST.findall(text) if "test" in rule}
    return set()
