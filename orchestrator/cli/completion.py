"""`testset completion`."""

import click
from click.shell_completion import BashComplete, CompletionItem, add_completion_class, get_completion_class

from orchestrator.app.completion import test_names
from orchestrator.model.errors import ExitCode

VARIABLE = "_TESTSET_COMPLETE"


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
        return list(map(CompletionItem, test_names(incomplete, ctx.meta.get("variant") or "", self._may_be_bare)))
