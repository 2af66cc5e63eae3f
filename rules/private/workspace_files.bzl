"""Makes the user's config and status file inputs of every set, with no BUILD edits and even where they are absent."""

_CONFIG = ".test_set_config"
_DEFAULT_STATUS = ".tests/status"

def _status_path(config):
    """A config that is not valid gives the default here; the orchestrator says what is wrong with it."""

    # This drops a byte-order mark, and the zero bytes of UTF-16.
    text = config[max(config.find("{"), 0):].replace("\0", "")
    settings = json.decode(text, default = None)
    path = settings.get("status_file") if type(settings) == "dict" else None
    return path if path and type(path) == "string" else _DEFAULT_STATUS

def _mirror(ctx, path, name):
    source = ctx.path(path) if path.startswith("/") else ctx.workspace_root.get_child(path)
    ctx.watch(source)
    if source.exists and not source.is_dir:
        ctx.symlink(source, name)
    else:
        ctx.file(name, "{}\n", executable = False)

def _workspace_files_impl(ctx):
    _mirror(ctx, _CONFIG, "config")
    _mirror(ctx, _status_path(ctx.read("config")), "status")
    ctx.file("BUILD.bazel", 'exports_files(["config", "status"])\n', executable = False)

workspace_files = repository_rule(implementation = _workspace_files_impl, local = True)
