"""Runs the orchestrator's Python without rules_python."""

ProgramInfo = provider(
    doc = "What a launcher needs in order to start the orchestrator.",
    fields = {
        "main": "The script to run.",
        "needs_host": "Whether the interpreter works only on the machine that Bazel runs on.",
        "python": "The interpreter.",
        "runfiles": "All that the two need.",
        "template": "The launcher's template.",
    },
)

def runfiles_path(ctx, file):
    """The path of a file from the root of the runfiles tree."""
    path = file.short_path
    return path[len("../"):] if path.startswith("../") else ctx.workspace_name + "/" + path

def _quote(*words):
    return " ".join(["'" + word.replace("'", "'\\''") + "'" for word in words])

def write_launcher(ctx, program, test_arguments = [], run_arguments = []):
    """Declares a script that starts the orchestrator.

    Args:
      ctx: The rule's context.
      program: A `ProgramInfo`.
      test_arguments: Words to put before those that the script is given, under `bazel test`.
      run_arguments: The same under `bazel run`, where there is a workspace.

    Returns:
      The script.
    """
    launcher = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.expand_template(
        template = program.template,
        output = launcher,
        substitutions = {
            "%{main}": _quote(runfiles_path(ctx, program.main)),
            "%{python}": _quote(runfiles_path(ctx, program.python)),
            "%{run_arguments}": _quote(*run_arguments),
            "%{runs_a_set}": "true" if test_arguments else "false",
            "%{test_arguments}": _quote(*test_arguments),
        },
        is_executable = True,
    )
    return launcher

def _python_program_impl(ctx):
    interpreter = ctx.attr._python[DefaultInfo]
    files = interpreter.files.to_list()
    python = interpreter.files_to_run.executable or (files[0] if len(files) == 1 else None)
    if not python:
        fail("--@rules_test_set//rules:python must name an executable or one file, not %s" % ctx.attr._python.label)
    program = ProgramInfo(
        main = ctx.file.main,
        needs_host = python.owner == Label("@test_set_python//:python"),
        python = python,
        runfiles = ctx.runfiles(ctx.files.srcs + files + [python]).merge(interpreter.default_runfiles),
        template = ctx.file._template,
    )
    return [program, DefaultInfo(executable = write_launcher(ctx, program), runfiles = program.runfiles)]

python_program = rule(
    implementation = _python_program_impl,
    attrs = {
        "main": attr.label(allow_single_file = True, mandatory = True),
        "srcs": attr.label_list(allow_files = True),
        "_python": attr.label(allow_files = True, default = "//rules:python"),
        "_template": attr.label(allow_single_file = True, default = ":launcher.sh.tpl"),
    },
    executable = True,
)
