"""Runs the orchestrator's Python without rules_python."""

ProgramInfo = provider(
    doc = "What a launcher needs in order to start the orchestrator.",
    fields = {
        "main": "The script to run.",
        "python": "The interpreter.",
        "runfiles": "All that the two need.",
        "template": "The launcher's template.",
    },
)

def runfiles_path(ctx, file):
    """The path of a file from the root of the runfiles tree."""
    path = file.short_path
    return path[len("../"):] if path.startswith("../") else ctx.workspace_name + "/" + path

def _quote(word):
    return "'" + word.replace("'", "'\\''") + "'"

def write_launcher(ctx, program, arguments):
    """Declares a script that starts the orchestrator.

    Args:
      ctx: The rule's context.
      program: A `ProgramInfo`.
      arguments: Words to put before those that the script is given.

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
        } | {"%{arguments}": " ".join([_quote(word) for word in arguments])},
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
        python = python,
        runfiles = ctx.runfiles(ctx.files.srcs + files + [python]).merge(interpreter.default_runfiles),
        template = ctx.file._template,
    )
    return [program, DefaultInfo(executable = write_launcher(ctx, program, []), runfiles = program.runfiles)]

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
