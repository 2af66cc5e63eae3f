"""What makes a set or a gate a test and a program: its launcher, and the runfiles that the local runner reads."""

load(":flags.bzl", "FLAG_ATTRIBUTES", "flag_values", "variables_of")
load(":program.bzl", "ProgramInfo", "write_launcher")
load(":runnable.bzl", "stored_path")

# Under `bazel run`, the orchestrator must find the user's Bazel, and call it as the user would.
_USER_VARIABLES = ["HOME", "PATH", "TZ"]
_VARIANT_VARIABLE = "TESTSET_VARIANT"

# The values that flags give variables may be secrets, so they stay out of the manifest, which is a file.
_FIXED_VARIABLES = "TESTSET_FIXED_VARIABLES"

LAUNCH_ATTRIBUTES = FLAG_ATTRIBUTES | {
    "_command_id": attr.label(allow_single_file = True, default = "@test_set_workspace//:command_id"),
    "_command_id_if_dated": attr.label(default = "@test_set_workspace//:command_id_if_dated"),
    "_config": attr.label(allow_single_file = True, default = "@test_set_workspace//:config"),
    "_database": attr.label(allow_single_file = True, default = "@test_set_workspace//:database"),
    "_program": attr.label(default = "//orchestrator:main"),
    "_status": attr.label(allow_single_file = True, default = "@test_set_workspace//:status"),
}

def with_launch_defaults(attributes):
    """The common attributes of a set or gate. It is `manual`, and has time for all its members' runs."""
    tags = depset((attributes.get("tags") or []) + ["manual"]).to_list()
    return {"timeout": "eternal"} | attributes | {"tags": tags} | flag_values()

def _write_manifest(ctx, set_label, test_set, inherited):
    fixed, passed_on = variables_of(ctx)
    unsharded = {"shard_count": 0} if ctx.attr.is_sharding_disabled else {}
    manifest = ctx.actions.declare_file(ctx.label.name + ".manifest.json")
    ctx.actions.write(manifest, json.encode(struct(
        schema = 1,
        label = str(set_label),
        workspace = ctx.workspace_name,
        path = fixed.get("PATH"),
        passed_on = passed_on,
        env_inherit = inherited,
        timeouts = ctx.attr.timeout_flag,
        members = [json.decode(test) | unsharded for test in test_set.runnable.tests.to_list()],
        declarations = [json.decode(declaration) for declaration in test_set.declarations.to_list()],
    )))
    return manifest

def _is_below_any(folder, links):
    parts = folder.split("/")
    return any(["/".join(parts[:depth + 1]) in links for depth in range(len(parts))])

def _member_links(files):
    """Where each file is kept. One in a source folder that is itself linked is there already."""
    links = {stored_path(file): file for file in files}
    folders = {path.rpartition("/")[0]: None for path in links}
    covered = {folder: None for folder in folders if _is_below_any(folder, links)}
    return {path: file for path, file in links.items() if path.rpartition("/")[0] not in covered}

def launch_providers(ctx, set_label, test_set, flags = [], run_command = "run", run_flags = []):
    """The providers of a target that runs a set.

    Args:
      ctx: The context of a test rule that has `LAUNCH_ATTRIBUTES`.
      set_label: The set's label.
      test_set: Its `TestSetInfo`.
      flags: For `testset run`, under `bazel test`. The user's own come later, and so outrank them.
      run_command: The command of `testset` that `bazel run` starts.
      run_flags: Its flags.

    Returns:
      A list of providers.
    """
    if ctx.attr.shard_count > 1:
        fail("a set runs its members in parallel by itself; shard the members instead", attr = "shard_count")
    program, runnable = ctx.attr._program[ProgramInfo], test_set.runnable
    inherited = depset(_USER_VARIABLES + [_VARIANT_VARIABLE], transitive = [runnable.inherited]).to_list()
    files = runnable.files.to_list()
    links = _member_links(files)
    links["_test_set/manifest.json"] = _write_manifest(ctx, set_label, test_set, inherited)
    links["_test_set/workspace/.test_set_config"] = ctx.file._config
    links["_test_set/workspace/status"] = ctx.file._status
    links["_test_set/workspace/database"] = ctx.file._database
    requirements = runnable.requirements.to_list() + (["no-remote-exec"] if program.needs_host else [])

    # A rule cannot tag itself `external`. An input that no two commands share has the same effect.
    if "external" in requirements or ctx.files._command_id_if_dated:
        links["_test_set/command_id"] = ctx.file._command_id

    # Bazel 9 crashes on a declared symlink that is among the root symlinks but not the files.
    symlinks = [file for file in files if getattr(file, "is_symlink", False)]
    return [
        DefaultInfo(
            executable = write_launcher(ctx, program, ["run", str(set_label)] + flags, [run_command, str(set_label)] + run_flags),
            runfiles = ctx.runfiles(symlinks, root_symlinks = links).merge(program.runfiles),
        ),
        RunEnvironmentInfo({_FIXED_VARIABLES: json.encode(variables_of(ctx)[0])}, inherited),
        testing.ExecutionInfo({requirement: "" for requirement in requirements if requirement != "external"}),
    ]
