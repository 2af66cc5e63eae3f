"""`testset --help` is a newcomer's map of the commands."""

import importlib
import pkgutil
import re

import click

from orchestrator import cli


def commands_by_job(text):
    sections = re.findall(r"(?m)^(\S.*):\n((?:  .*\n)+)", text)
    return {job: [line.split()[0] for line in body.splitlines()] for job, body in sections if job != "Options"}


def defined_commands():
    """Those at the top level, found without the table that the help is made from."""
    names = (module.name for module in pkgutil.iter_modules(cli.__path__) if module.name != "main")
    modules = [importlib.import_module(f"{cli.__name__}.{name}") for name in names]
    found = {each for module in modules for each in vars(module).values() if isinstance(each, click.Command)}
    nested = {each for group in found if isinstance(group, click.Group) for each in group.commands.values()}
    return [command.name for command in found - nested]


def test_the_everyday_commands_come_first_and_each_job_has_a_few(folder):
    jobs = commands_by_job(folder.testset("--help").stdout)

    assert next(iter(jobs.items())) == ("Every day", ["gate", "run", "status"])
    assert {"mute", "explain", "deflake"} < set(jobs["Deal with flaky tests"])
    assert max(map(len, jobs.values())) <= 5


def test_every_command_has_one_line_in_a_window_of_80_columns(folder):
    jobs = commands_by_job(folder.testset("--help", COLUMNS="80").stdout)

    assert sorted(name for names in jobs.values() for name in names) == sorted(defined_commands())


def test_the_help_imports_no_command(folder):
    done = folder.testset("--help", PYTHONVERBOSE="1")

    assert set(re.findall(r"(?m)^import 'orchestrator\.((?:cli|app)\.\w+)'", done.stderr)) == {"cli.main"}
