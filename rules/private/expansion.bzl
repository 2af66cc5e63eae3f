"""Expands a test's `args` as Bazel does. Bazel shows an aspect only what the BUILD file says."""

load(":program.bzl", "runfiles_path")

_LOCATION_ATTRIBUTES = ["srcs", "deps", "data", "tools"]

# In `args`, a location is a path from the test's working folder.
_PATH_FUNCTIONS = {
    "execpath": "execpath",
    "location": "rootpath",
    "rlocationpath": "rlocationpath",
    "rootpath": "rootpath",
}

def _targets_in(ctx, attribute):
    value = getattr(ctx.rule.attr, attribute, None)
    return [target for target in value if type(target) == "Target"] if type(value) == "list" else []

def _path_of(ctx, function, file):
    if function == "rlocationpath":
        return runfiles_path(ctx, file)
    return file.path if function == "execpath" else file.short_path

def _expand_location(ctx, function, label):
    targets = {str(target): target for name in _LOCATION_ATTRIBUTES for target in _targets_in(ctx, name)}.values()
    singular = _PATH_FUNCTIONS[function.removesuffix("s")]

    # A program with several files stands for its executable in `args`, which `expand_location` does not always know.
    paths = ctx.tokenize(ctx.expand_location("$(execpaths %s)" % label, targets))
    named = sorted([path.removeprefix("./") for path in paths])
    for target in targets:
        info = target[DefaultInfo]
        program = info.files_to_run.executable if info.files_to_run else None
        if program and len(named) > 1 and named == sorted([file.path for file in info.files.to_list()]):
            return _path_of(ctx, singular, program)
    return ctx.expand_location("$(%ss %s)" % (singular, label), targets)

def _expand_between_escapes(ctx, text, variables):
    pieces = text.split("$(")
    expanded = [pieces[0]]
    for piece in pieces[1:]:
        expression, _, rest = piece.partition(")")
        function, _, label = expression.partition(" ")
        if label and function.removesuffix("s") in _PATH_FUNCTIONS:
            expanded.append(_expand_location(ctx, function, label.strip()).replace("$", "$$") + rest)
        else:
            expanded.append("$(" + piece)
    return ctx.expand_make_variables("args", "".join(expanded), variables)

def expand(ctx, text):
    """Fills in locations and Make variables.

    Args:
      ctx: The context of an aspect on the test.
      text: A value from one of the test's attributes.

    Returns:
      The expanded text.
    """
    variables = {}
    for toolchain in _targets_in(ctx, "toolchains"):
        if platform_common.TemplateVariableInfo in toolchain:
            variables.update(toolchain[platform_common.TemplateVariableInfo].variables)
    return "$".join([_expand_between_escapes(ctx, piece, variables) for piece in text.split("$$")])
