"""Collects what the local runner needs in order to run a test as Bazel would."""

load(":expansion.bzl", "expand")
load(":members.bzl", "SUITE_ATTRIBUTES", "member_aspect", "suite_members")

RunnableInfo = provider(
    doc = "The tests that a target stands for. Each field is a depset.",
    fields = {
        "files": "Every file that they need, or that `bazel test` would build for them.",
        "inherited": "The variables that they take from the user's environment.",
        "requirements": "What they ask of the place where they run, such as `no-sandbox`.",
        "tests": "A JSON object for each.",
    },
)

# A set runs in one place, so it takes on whatever one of its members needs.
_SHARED_REQUIREMENTS = [
    "block-network",
    "external",
    "local",
    "no-cache",
    "no-remote",
    "no-remote-cache",
    "no-remote-exec",
    "no-sandbox",
    "requires-network",
]

def stored_path(file):
    """Where a set keeps a member's file. One runfiles path can mean different files to different members."""
    return "_test_set/files/" + ("external/" + file.path[len("../"):] if file.path.startswith("../") else file.path)

def merge_runnable(infos):
    return RunnableInfo(**{
        field: depset(transitive = [getattr(info, field) for info in infos])
        for field in ["files", "inherited", "requirements", "tests"]
    })

def _file_line(file):
    return json.encode([file.short_path, stored_path(file)])

def _symlink_line(entry):
    return json.encode([entry.path, stored_path(entry.target_file)])

def _root_symlink_line(entry):
    return json.encode(["../" + entry.path, stored_path(entry.target_file)])

def _empty_line(path):
    return json.encode([path, None])

def _write_layout(ctx, files, runfiles, repo_mapping):
    """Each line has a path from the test's working folder, and the stored file that belongs there."""
    lines = ctx.actions.args().set_param_file_format("multiline")
    lines.add_all(runfiles.empty_filenames, map_each = _empty_line)
    lines.add_all(runfiles.symlinks, map_each = _symlink_line)
    lines.add_all(files, map_each = _file_line, expand_directories = False)
    lines.add_all(runfiles.root_symlinks, map_each = _root_symlink_line)
    lines.add_all([json.encode(["../_repo_mapping", stored_path(file)]) for file in repo_mapping])
    layout = ctx.actions.declare_file(ctx.label.name + ".test_set_layout")
    ctx.actions.write(layout, lines)
    return layout

def _environment(target, ctx):
    if RunEnvironmentInfo in target:
        return target[RunEnvironmentInfo].environment, target[RunEnvironmentInfo].inherited_environment

    # Bazel 7's built-in rule has no provider for it.
    if ctx.rule.kind == "sh_test":
        return {name: expand(ctx, value) for name, value in ctx.rule.attr.env.items()}, ctx.rule.attr.env_inherit
    return {}, []

def _runnable_test(target, ctx):
    attributes = ctx.rule.attr
    program = target[DefaultInfo].files_to_run
    executable = program.executable
    runfiles = target[DefaultInfo].default_runfiles
    files = depset([executable], transitive = [runfiles.files])
    repo_mapping = [program.repo_mapping_manifest] if program.repo_mapping_manifest else []
    layout = _write_layout(ctx, files, runfiles, repo_mapping)
    linked = [entry.target_file for entry in runfiles.symlinks.to_list() + runfiles.root_symlinks.to_list()]
    environment, inherited = _environment(target, ctx)
    tags = attributes.tags + (["local"] if attributes.local else [])
    if testing.ExecutionInfo in target:
        tags += target[testing.ExecutionInfo].requirements.keys()
    test = struct(
        label = str(target.label),
        executable = executable.short_path,
        layout = stored_path(layout),
        args = [word for argument in attributes.args for word in ctx.tokenize(expand(ctx, argument))],
        env = environment,
        env_inherit = inherited,
        size = attributes.size,
        timeout = attributes.timeout,
        shard_count = attributes.shard_count,
        flaky = bool(attributes.flaky),
        tags = tags,
    )
    return RunnableInfo(
        files = depset([layout] + repo_mapping + linked, transitive = [files, target[DefaultInfo].files]),
        inherited = depset(inherited),
        requirements = depset([tag for tag in tags if tag in _SHARED_REQUIREMENTS]),
        tests = depset([json.encode(test)]),
    )

def _runnable_aspect_impl(target, ctx):
    if ctx.rule.kind == "test_suite":
        return [merge_runnable([member[RunnableInfo] for member in suite_members(ctx.rule.attr)])]
    return [_runnable_test(target, ctx)] if ctx.rule.kind.endswith("_test") else []

runnable_aspect = aspect(
    implementation = _runnable_aspect_impl,
    attr_aspects = SUITE_ATTRIBUTES,
    requires = [member_aspect],
)
