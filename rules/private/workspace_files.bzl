"""Makes the user's config and status file inputs of every set, with no BUILD edits and even where they are absent.

It is fetched anew by each Bazel command that needs a set, and so also knows what Bazel does not track.
"""

_CONFIG = ".test_set_config"
_DEFAULT_STATUS = ".tests/status"
_URL_VARIABLE = "TESTSET_HISTORY_URL"
_BUILD = """\
exports_files(["command_id", "config", "database", "status"])

filegroup(name = "command_id_if_dated", srcs = %r, visibility = ["//visibility:public"])
"""

def _settings(config):
    """A config that is not valid gives the defaults here; the orchestrator says what is wrong with it."""

    # This drops a byte-order mark, and the zero bytes of UTF-16.
    text = config[max(config.find("{"), 0):].replace("\0", "")
    settings = json.decode(text, default = None)
    return settings if type(settings) == "dict" else {}

def _mirror(ctx, path, name):
    source = ctx.path(path) if path.startswith("/") else ctx.workspace_root.get_child(path)
    ctx.watch(source)
    if source.exists and not source.is_dir:
        ctx.symlink(source, name)
    else:
        ctx.file(name, "{}\n", executable = False)

def _shell(ctx, script, path):
    return ctx.execute(["/bin/sh", "-c", 'PATH="$PATH:/usr/bin:/bin"; ' + script, path])

def _new_command_id(ctx):
    """A random text. It is written to a file that is already watched, so the next command finds that file changed."""
    cache = ctx.os.environ.get("XDG_CACHE_HOME") or ctx.os.environ.get("HOME", "") + "/.cache"

    # The output base comes second, because --noexperimental_check_output_files hides changes there.
    for folder in [cache + "/rules_test_set/commands", str(ctx.path(".").dirname.dirname)]:
        path = "%s/testset_%x" % (folder, abs(hash(str(ctx.path(".")))))
        if path.startswith("/") and _shell(ctx, 'mkdir -p "${0%/*}" && true >>"$0"', path).return_code == 0:
            ctx.watch(path)
            written = _shell(ctx, 'od -An -N16 -tx1 /dev/urandom >"$0" && cat "$0"', path)
            if written.return_code == 0:
                return written.stdout
    fail("rules_test_set cannot write to %s. Set XDG_CACHE_HOME to a folder that you can write to." % cache)

def _has_mute(ctx):
    # The file can be too large for Bazel's heap. grep exits with 1 only where it has read all and found nothing.
    return _shell(ctx, """export LC_ALL=C; tr -d '\\000' <"$0" | grep -Eq '"mute(d_cases)?"'""", "status").return_code != 1

def _workspace_files_impl(ctx):
    ctx.file("command_id", _new_command_id(ctx), executable = False)
    _mirror(ctx, _CONFIG, "config")
    settings = _settings(ctx.read("config"))

    # Not `getenv`, nor an inherited variable: Bazel would store the URL, and its password, on disk or in a cache.
    database = _URL_VARIABLE if ctx.os.environ.get(_URL_VARIABLE, "").strip() else ""
    ctx.file("database", database, executable = False)
    path = settings.get("status_file")
    if database or settings.get("history_url"):
        ctx.file("status", "{}\n", executable = False)
    else:
        _mirror(ctx, path if path and type(path) == "string" else _DEFAULT_STATUS, "status")

    # Mutes and quarantines end with the date, which is no input.
    is_dated = settings.get("quarantine_days") != None or _has_mute(ctx)
    ctx.file("BUILD.bazel", _BUILD % (["command_id"] if is_dated else []), executable = False)

workspace_files = repository_rule(implementation = _workspace_files_impl, local = True)
