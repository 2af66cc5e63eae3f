"""How one target hands files to another. Each function takes a label, and gives one with the same text."""

from collections.abc import Callable

from devtools.differential.draft import INCOMPATIBLE, RULES_FILE, Code, Draft, Rule
from devtools.differential.edits import append, set_mode, substitute


def _wrong(draft: Draft) -> str:
    return draft.add("text", draft.name("spare"), says="wrong", tags=["manual"]).label


def _breakable(draft: Draft, rule: Rule) -> str:
    draft.offer("dependency", f"{rule.label} is deleted", rule.removed())
    draft.offer("dependency", f"{rule.label} is private", rule.changed(visibility=["//visibility:private"]))
    draft.offer("dependency", f"{rule.label} is testonly", rule.changed(testonly=True))
    draft.offer("dependency", f"{rule.label} is deprecated", rule.changed(deprecation="ERROR: no such target"))
    incompatible = rule.changed(target_compatible_with=[INCOMPATIBLE])
    draft.offer("dependency", f"{rule.label} is incompatible", incompatible)
    return rule.label


def _filegroup(draft: Draft, label: str) -> str:
    rule = draft.part("filegroup", srcs=[label])
    draft.offer("dependency", f"{rule.label} depends on itself", rule.changed(srcs=[label, rule.label]))
    return _breakable(draft, rule)


def _alias(draft: Draft, label: str) -> str:
    rule = draft.part("alias", actual=label)
    draft.offer("alias", f"{rule.label} leads to a wrong target", rule.changed(actual=_wrong(draft)))
    return _breakable(draft, rule)


def _library(draft: Draft, label: str) -> str:
    draft.offer("rule", "a library's action fails", substitute(RULES_FILE, 'forbidden = "garbled"', 'forbidden = "."'))
    return _breakable(draft, draft.part("library", srcs=[label]))


def _genrule(draft: Draft, label: str) -> str:
    out = f"{draft.name('out')}.txt"
    rule = draft.part("genrule", srcs=[_plainly_named(draft, label)], outs=[out], cmd="cat $(SRCS) > '$@'")
    draft.offer("genrule", "its command fails", rule.changed(cmd="exit 1"))
    draft.offer("genrule", "its command writes a wrong file", rule.changed(cmd="echo wrong > '$@'"))
    return f"//{rule.package}:{out}"


def _plainly_named(draft: Draft, label: str) -> str:
    """A genrule's command would split a path at its spaces."""
    return draft.add("library", draft.name("plain"), "settings", srcs=[label], tags=["manual"]).label


def _tool_input(draft: Draft, label: str) -> str:
    package, name = draft.package(), f"{draft.name('copy')}.sh"
    tool = draft.file(package, name, '#!/bin/sh\nout=$1; shift; cat "$@" > "$out"\n')
    draft.steps.append(set_mode(f"{package}/{name}", 0o755))
    return _breakable(draft, draft.part("generated", tool=tool, srcs=[label]))


def _transition(draft: Draft, label: str) -> str:
    """Only the transition takes the branch that leads to the label."""
    if draft.is_first("transition"):
        draft.add("setting", "side", "settings", build_setting_default="near")
        for side in ("far", "dark"):
            draft.add("config_setting", side, "settings", flag_values={":side": side})
    branches = {"//settings:far": [label], "//settings:dark": [_wrong(draft)], "//conditions:default": []}
    rule = draft.part("turned", side="far", srcs=[draft.part("filegroup", srcs=Code(f"select({branches})")).label])
    draft.offer("transition", "its attribute takes a wrong branch", rule.changed(side="dark"))
    draft.offer("transition", "its code takes a wrong branch", substitute(RULES_FILE, "attributes.side", '"dark"'))
    return rule.label


def _select(draft: Draft, label: str) -> str:
    condition = draft.add("config_setting", draft.name("when"), "settings", define_values={"never": "on"})
    other = draft.add("text", draft.name("other"), says="wrong", tags=["manual"])
    branches = {condition.label: [other.label], "//conditions:default": [label]}
    holds = condition.changed(define_values={}, values={"stamp": "0"})
    draft.offer("select", "the condition of a wrong branch holds", holds)
    draft.offer("select", "a branch that is not taken loses its target", other.removed())
    return draft.part("filegroup", srcs=Code(f"select({branches})")).label


def _label_flag(draft: Draft, label: str) -> str:
    rule = draft.add("label_flag", draft.name("choice"), "settings", build_setting_default=label, tags=["manual"])
    wrong = _wrong(draft)
    draft.offer("label flag", "its default is wrong", rule.changed(build_setting_default=wrong))
    draft.offer("label flag", ".bazelrc sets it", append(".bazelrc", f"build '--{rule.label}={wrong}'"))
    return rule.label


def _toolchain(draft: Draft, label: str) -> str:
    if not draft.is_first("toolchain"):
        return _library(draft, label)
    kind = draft.add("toolchain_type", "kit", "settings")
    draft.begin_package("kits")
    kit, spare = draft.part("kit", srcs=[label]), draft.part("kit", srcs=[_wrong(draft)])
    rule = draft.add("toolchain", "usual", "kits", toolchain=kit.label, toolchain_type=kind.label)
    if draft.chance(0.5):
        draft.flag("--extra_toolchains=//kits:all")
    else:
        draft.steps.append(append("MODULE.bazel", 'register_toolchains("//kits:all")'))
    rivals = [Rule("toolchain", "kits", name, {**rule.attributes, "toolchain": spare.label}) for name in ("a", "z")]
    draft.offer("toolchain", "it is a wrong one", rule.changed(toolchain=spare.label))
    draft.offer("toolchain", "wrong ones are added", *(rival.added() for rival in rivals))
    draft.offer("toolchain", "it is deleted", rule.removed())
    return draft.part("from_kit").label


ROUTES: tuple[Callable[[Draft, str], str], ...] = (
    _filegroup,
    _alias,
    _library,
    _library,
    _genrule,
    _tool_input,
    _transition,
    _select,
    _label_flag,
    _toolchain,
)
