"""A shell test that needs no language rules. Any other test rule works the same way."""

def _script_test_impl(ctx):
    script = ctx.actions.declare_file(ctx.label.name + ".test.sh")
    ctx.actions.write(script, "#!/bin/sh\nset -e\n" + ctx.attr.script + "\n", is_executable = True)
    runfiles = ctx.runfiles(ctx.files.data).merge_all([data[DefaultInfo].default_runfiles for data in ctx.attr.data])
    env = {name: ctx.expand_location(value, ctx.attr.data) for name, value in ctx.attr.env.items()}
    return [DefaultInfo(executable = script, runfiles = runfiles), RunEnvironmentInfo(environment = env)]

script_test = rule(
    implementation = _script_test_impl,
    attrs = {
        "data": attr.label_list(allow_files = True),
        "env": attr.string_dict(),
        "script": attr.string(doc = "Shell commands. The test passes if they all succeed.", mandatory = True),
    },
    test = True,
)
