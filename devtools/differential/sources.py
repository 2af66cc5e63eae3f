"""Where a strand's text comes from. Each function gives the label of files that say "right".

A test fails on a file that says "wrong", and a library does not build from one that says "garbled".
"""

from collections.abc import Callable

from devtools.differential.draft import RULES_FILE, Code, Draft
from devtools.differential.edits import append, link, remove, rename, set_mode, substitute, write


def _offer_contents(draft: Draft, topic: str, path: str) -> None:
    for word in ("wrong", "wrong", "garbled", "fine"):
        draft.offer(topic, f"{path} says {word}", write(path, f"{word}\n"))
    draft.offer(topic, f"{path} is deleted", remove(path))


def _file(draft: Draft) -> str:
    package, name = draft.package(), f"{draft.odd_name('data', 0.3)}.txt"
    _offer_contents(draft, "data file", f"{package}/{name}")
    draft.offer("data file", "it is renamed", rename(f"{package}/{name}", f"{package}/renamed.txt"))
    return draft.file(package, name, "right\n")


def _glob(draft: Draft) -> str:
    package, name = draft.package(), draft.name("folder")
    folder = f"{package}/{name}"
    draft.steps += [write(f"{folder}/deep/one.txt", "right\n"), write(f"{folder}/spare.off", "wrong\n")]
    draft.offer("glob", "a wrong file is added", write(f"{folder}/new/two.txt", "wrong\n"))
    draft.offer("glob", "a right file is added", write(f"{folder}/two.txt", "right\n"))
    draft.offer("glob", "a wrong file is renamed into it", rename(f"{folder}/spare.off", f"{folder}/spare.txt"))
    draft.offer("glob", "its only file is deleted", remove(f"{folder}/deep"))
    draft.offer("glob", "a new package takes its only file", write(f"{folder}/deep/BUILD.bazel", ""))
    return draft.part("filegroup", package, srcs=Code(f'glob(["{name}/**/*.txt"], allow_empty = False)')).label


def _symbolic_link(draft: Draft) -> str:
    package, name = draft.package(), f"{draft.name('link')}.txt"
    store = "../" * len(package.split("/")) + "store"
    label = draft.file(package, name, "")
    draft.steps += [write(f"store/{name}", "right\n"), write("store/spare.txt", "wrong\n")]
    draft.steps.append(link(f"{package}/{name}", f"{store}/{name}"))
    _offer_contents(draft, "symbolic link", f"store/{name}")
    draft.offer("symbolic link", "it leads to a wrong file", link(f"{package}/{name}", f"{store}/spare.txt"))
    return label


def _attribute(draft: Draft) -> str:
    rule = draft.part("text", says="right")
    for word in ("wrong", "garbled", "fine"):
        draft.offer("attribute", f"{rule.label} says {word}", rule.changed(says=word))
    return rule.label


def _constant(draft: Draft) -> str:
    package, name = draft.package(), draft.name("WORD")
    inner, outer = f"defs/{name}_inner.bzl", f"defs/{name}.bzl"
    draft.steps += [
        write(inner, 'INNER = "right"\n'),
        write(outer, f'load(":{name}_inner.bzl", "INNER")\n{name} = INNER\n'),
        substitute(f"{package}/BUILD.bazel", "package(", f'load("//defs:{name}.bzl", "{name}")\npackage('),
    ]
    for word in ("wrong", "garbled"):
        draft.offer("constant", f"{inner} says {word}", substitute(inner, "right", word))
    draft.offer("constant", f"{inner} does not parse", append(inner, "def ("))
    draft.offer("constant", f"{inner} is deleted", remove(inner))
    return draft.part("text", package, says=Code(name)).label


def _genquery(draft: Draft) -> str:
    package = draft.name("scope")
    draft.begin_package(package)
    spare = draft.add("filegroup", "wrong", package, tags=["manual"])
    leaf = draft.add("filegroup", "leaf", package, tags=["manual"])
    top = draft.part("filegroup", srcs=[leaf.label])
    draft.offer("genquery", "its scope gains a wrong target", leaf.changed(srcs=[spare.label]))
    draft.offer("genquery", "its scope gains a missing target", leaf.changed(srcs=["//nowhere:at_all"]))
    draft.offer("genquery", "its scope loses a target", leaf.removed())
    query = {"expression": f'deps("{top.label}")', "scope": [top.label], "tags": ["manual"]}
    return draft.add("genquery", f"{draft.name('query')}.txt", None, **query).label


def _module(draft: Draft) -> str:
    name = draft.name("module")
    folder = f"modules/{name}"
    draft.steps += [
        write(f"{folder}/MODULE.bazel", f'module(name = "{name}")\n'),
        write(f"{folder}/BUILD", 'filegroup(name = "files", srcs = ["a.txt"], visibility = ["//visibility:public"])\n'),
        write(f"{folder}/a.txt", "right\n"),
        write(f"{folder}/b.txt", "wrong\n"),
        append(".bazelignore", folder),
        append("MODULE.bazel", f'bazel_dep(name = "{name}")'),
        append("MODULE.bazel", f'local_path_override(module_name = "{name}", path = "{folder}")'),
    ]
    _offer_contents(draft, "other module", f"{folder}/a.txt")
    draft.offer("other module", "its BUILD file takes a wrong file", substitute(f"{folder}/BUILD", "a.txt", "b.txt"))
    draft.offer("other module", "its BUILD file does not parse", append(f"{folder}/BUILD", "("))
    draft.offer("other module", "its MODULE.bazel does not parse", append(f"{folder}/MODULE.bazel", "("))
    return f"@{name}//:files"


def _repository_rule(draft: Draft) -> str:
    package, name = draft.package(), draft.name("copy")
    label = draft.file(package, f"{name}.in", "right\n")
    if draft.is_first("repository rule"):
        draft.steps.append(append("MODULE.bazel", 'copied = use_repo_rule("//defs:rules.bzl", "copied")'))
    draft.steps.append(append("MODULE.bazel", f'copied(name = "{name}", src = "{label}")'))
    _offer_contents(draft, "repository rule", f"{package}/{name}.in")
    draft.offer(
        "repository rule", "it writes a wrong file", substitute(RULES_FILE, "ctx.read(ctx.attr.src)", '"wrong"')
    )
    return f"@{name}//:copy.txt"


def _tool(draft: Draft) -> str:
    package, name = draft.package(), f"{draft.name('tool')}.sh"
    path = f"{package}/{name}"
    tool = draft.file(package, name, '#!/bin/sh\necho right > "$1"\n')
    draft.steps.append(set_mode(path, 0o755))
    draft.offer("tool", "it writes a wrong file", substitute(path, "right", "wrong"))
    draft.offer("tool", "it fails", append(path, "exit 1"))
    draft.offer("tool", "it writes nothing", write(path, "#!/bin/sh\n"))
    return draft.part("generated", tool=tool).label


def _says_wrong_if(draft: Draft, condition: str) -> str:
    return draft.part("text", says=Code(f'select({{"{condition}": "wrong", "//conditions:default": "right"}})')).label


def _flag(draft: Draft) -> str:
    name = draft.name("flag")
    if draft.chance(0.5):
        setting = draft.add("setting", name, "settings", build_setting_default="off")
        condition = draft.add("config_setting", f"{name}_on", "settings", flag_values={setting.label: "on"})
        flag = f"--{setting.label}=on"
        draft.offer("flag", "its default changes", setting.changed(build_setting_default="on"))
    else:
        condition = draft.add("config_setting", f"{name}_on", "settings", define_values={name: "on"})
        flag = f"--define={name}=on"
    for rc, command in ((".bazelrc", "build"), (".bazelrc", "test"), (draft.imported_rc(), "common")):
        draft.offer("flag", f"{rc} gains {command} {flag}", append(rc, f"{command} {flag}"))
    draft.offer("flag", "a config that is not used gains it", append(".bazelrc", f"build:unused {flag}"))
    return _says_wrong_if(draft, condition.label)


def _platform(draft: Draft) -> str:
    if not draft.is_first("platform"):
        return _flag(draft)
    platform = draft.add("platform", "box", "settings", parents=["@bazel_tools//tools:host_platform"])
    condition = draft.add("config_setting", "mapped", "settings", define_values={"mapped": "on"})
    draft.flag(f"--platforms={platform.label}")
    path = draft.random.choice(["platform_mappings", "settings/mappings"])
    if path != "platform_mappings":
        draft.flag(f"--platform_mappings={path}")
    mapping = f"platforms:\n  {platform.label}\n    --define=mapped=off\n"
    draft.steps.append(write(path, mapping))
    draft.offer("platform", f"{path} sets a flag", write(path, mapping.replace("=off", "=on")))
    draft.offer("platform", f"{path} does not parse", write(path, "nonsense\n"))
    draft.offer("platform", "it gains a missing constraint", platform.changed(constraint_values=["//settings:none"]))
    return _says_wrong_if(draft, condition.label)


SOURCES: tuple[Callable[[Draft], str], ...] = (
    *[_file] * 4,
    _glob,
    _symbolic_link,
    _attribute,
    _constant,
    _genquery,
    _module,
    _repository_rule,
    _tool,
    _flag,
    _platform,
)
