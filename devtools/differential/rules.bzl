"""The rules of a generated workspace. They hand text files on, and some fail on what the files say."""

def _joined(ctx, files, suffix, forbidden = "wrong|garbled"):
    out = ctx.actions.declare_file(ctx.label.name + suffix)
    ctx.actions.run_shell(
        inputs = files,
        outputs = [out],
        arguments = [out.path, forbidden] + [file.path for file in files],
        command = 'out=$1 forbidden=$2; shift 2; cat /dev/null "$@" > "$out" && ! grep -E "$forbidden" "$out"',
    )
    return depset([out])

def _script(ctx, text):
    script = ctx.actions.declare_file(ctx.label.name.replace(" ", "_") + ".sh")
    ctx.actions.write(script, "#!/bin/sh\nset -e\n" + text + "\n", is_executable = True)
    return DefaultInfo(executable = script, runfiles = ctx.runfiles(ctx.files.data))

_FILES = attr.label_list(allow_files = True)

def _text_impl(ctx):
    out = ctx.actions.declare_file(ctx.label.name + ".txt")
    ctx.actions.write(out, ctx.attr.says + "\n")
    return [DefaultInfo(files = depset([out]))]

text = rule(_text_impl, attrs = {"says": attr.string()})

def _library_impl(ctx):
    return [DefaultInfo(files = _joined(ctx, ctx.files.srcs, ".txt", forbidden = "garbled"))]

library = rule(_library_impl, attrs = {"srcs": _FILES})

def _check_impl(ctx):
    checked = _joined(ctx, ctx.files.srcs, ".checked")
    return [OutputGroupInfo(**{ctx.attr.group: checked}) if ctx.attr.group else DefaultInfo(files = checked)]

check = rule(_check_impl, attrs = {"group": attr.string(), "srcs": _FILES})

def _generated_impl(ctx):
    out = ctx.actions.declare_file(ctx.label.name + ".txt")
    arguments = [out.path] + [file.path for file in ctx.files.srcs]
    ctx.actions.run(executable = ctx.file.tool, inputs = ctx.files.srcs, outputs = [out], arguments = arguments)
    return [DefaultInfo(files = depset([out]))]

generated = rule(
    _generated_impl,
    attrs = {"srcs": attr.label_list(allow_files = True, cfg = "exec"), "tool": attr.label(allow_single_file = True)},
)

def _nothing(_ctx):
    return []

setting = rule(_nothing, build_setting = config.string(flag = True))

def _turn_impl(_settings, attributes):
    return {"//settings:side": attributes.side}

_turn = transition(implementation = _turn_impl, inputs = [], outputs = ["//settings:side"])

def _forward(ctx):
    return [DefaultInfo(files = depset(ctx.files.srcs))]

turned = rule(_forward, attrs = {"side": attr.string(), "srcs": attr.label_list(allow_files = True, cfg = _turn)})

def _kit_impl(ctx):
    return [platform_common.ToolchainInfo(files = depset(ctx.files.srcs))]

kit = rule(_kit_impl, attrs = {"srcs": _FILES})

def _from_kit_impl(ctx):
    return [DefaultInfo(files = ctx.toolchains["//settings:kit"].files)]

from_kit = rule(_from_kit_impl, toolchains = ["//settings:kit"])

def _lint_impl(_target, ctx):
    return [OutputGroupInfo(lint = _joined(ctx, ctx.files._rules, ".lint"))]

lint = aspect(_lint_impl, attrs = {"_rules": attr.label(default = "//settings:lint_rules")})

def _wrapper_impl(ctx):
    return [_script(ctx, 'exec "$@"')]

wrapper = rule(_wrapper_impl, attrs = {"data": _FILES}, executable = True)

def _other_test_impl(ctx):
    return [_script(ctx, ctx.attr.script), RunEnvironmentInfo(inherited_environment = ctx.attr.env_inherit)]

other_test = rule(
    _other_test_impl,
    attrs = {"data": _FILES, "env_inherit": attr.string_list(), "script": attr.string()},
    test = True,
)

def _copied_impl(ctx):
    ctx.file("copy.txt", ctx.read(ctx.attr.src))
    ctx.file("BUILD.bazel", 'exports_files(["copy.txt"])')

copied = repository_rule(_copied_impl, attrs = {"src": attr.label()})
