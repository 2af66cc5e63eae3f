"""Installs the orchestrator's pinned packages for the host's Python."""

_CANDIDATES = ["python3", "python3.15", "python3.14", "python3.13", "python3.12", "python3.11"]

# `python3` may be a version manager's shim, so the interpreter is asked where it really is.
_FIND_SELF = "import sys; assert sys.version_info >= (3, 11); print(sys.executable)"
_FIND_PACKAGES = "import sysconfig; print(sysconfig.get_path('purelib'))"
_HINT = "Set TESTSET_PYTHON to a Python that has pip, or supply your own with --@rules_test_set//rules:python=LABEL."

def _run(ctx, *command):
    result = ctx.execute(command, timeout = 1800)
    if result.return_code:
        fail("rules_test_set could not install its Python packages:\n%s\n%s" % (result.stderr, _HINT))
    return result.stdout.strip()

def _find_python(ctx):
    chosen = ctx.getenv("TESTSET_PYTHON")
    for name in [chosen] if chosen else _CANDIDATES:
        path = name if "/" in name else ctx.which(name)
        result = ctx.execute([path, "-c", _FIND_SELF]) if path else None
        if result and result.return_code == 0:
            return result.stdout.strip()
    fail("rules_test_set needs Python 3.11 or later, and found none. " + _HINT)

def _host_python_impl(ctx):
    python = _find_python(ctx)
    _run(ctx, python, "-m", "venv", "--without-pip", "venv")
    interpreter = str(ctx.path("venv/bin/python"))
    ctx.file("requirements.txt", ctx.read(ctx.attr.requirements), executable = False)
    packages = _run(ctx, interpreter, "-c", _FIND_PACKAGES)
    _run(ctx, python, "-m", "pip", "install", "--no-deps", "--require-hashes", "--target", packages, "-r", "requirements.txt")

    # The packages stay here: as runfiles, their thousands of files would be linked anew for every set.
    ctx.file("python", "#!/bin/sh\n# packages: %d\nexec '%s' -I ${PYTHONDONTWRITEBYTECODE:+-B} \"$@\"\n" % (
        hash(ctx.read("requirements.txt")),
        interpreter.replace("'", "'\\''"),
    ))
    ctx.file("BUILD.bazel", 'exports_files(["python"])\n', executable = False)

host_python = repository_rule(
    implementation = _host_python_impl,
    attrs = {"requirements": attr.label(doc = "A requirements file with hashes.", mandatory = True)},
    configure = True,
)
