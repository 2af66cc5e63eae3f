"""`test_set`: a named group of tests that the orchestrator runs."""

load(":members.bzl", "TestSetInfo", "check_members", "member_aspect")
load(":program.bzl", "ProgramInfo", "write_launcher")

def _set_impl(ctx):
    check_members("tests", ctx.attr.tests)
    for subset in ctx.attr.subsets:
        if TestSetInfo not in subset:
            fail("%s is not a test_set; put tests in `tests`" % subset.label, attr = "subsets")
    program = ctx.attr._program[ProgramInfo]
    return [
        TestSetInfo(),
        DefaultInfo(executable = write_launcher(ctx, program, ["run", str(ctx.label)]), runfiles = program.runfiles),
        # Under `bazel run`, the orchestrator must find the user's Bazel, and call it as the user would.
        RunEnvironmentInfo(inherited_environment = ["HOME", "PATH", "TZ"]),
    ]

# The orchestrator finds this rule by its name, with `bazel query`.
orchestrated_set_test = rule(
    implementation = _set_impl,
    attrs = {
        "assertion": attr.string(),
        "requirement_id": attr.string(),
        "subsets": attr.label_list(allow_files = True),
        "tests": attr.label_list(allow_files = True, aspects = [member_aspect]),
        "_program": attr.label(default = "//orchestrator:main"),
    },
    test = True,
)

def test_set(name, tests = [], subsets = [], assertion = "", requirement_id = "", **kwargs):
    """Groups tests. `bazel run :NAME -- FLAGS` is `testset run :NAME FLAGS`.

    `:NAME.suite` is a plain `test_suite` of the members. Both targets are tagged `manual`,
    so `bazel test //...` runs nothing twice.

    Args:
      name: The set's name.
      tests: Wrappers, plain tests and test suites.
      subsets: Other sets.
      assertion: What the set shows, as a sentence.
      requirement_id: The requirement that it is evidence for.
      **kwargs: Common attributes of tests, such as `visibility`, `tags` and `timeout`.
    """
    orchestrated_set_test(
        name = name,
        tests = tests,
        subsets = subsets,
        assertion = assertion,
        requirement_id = requirement_id,
        tags = depset(kwargs.pop("tags", []) + ["manual"]).to_list(),
        **kwargs
    )
    subset_labels = [native.package_relative_label(subset) for subset in subsets]
    members = tests + [label.same_package_label(label.name + ".suite") for label in subset_labels]
    native.test_suite(
        name = name + ".suite",
        tests = members,
        # A suite with no members would mean every test in the package, unless it asks for a tag that none has.
        tags = ["manual"] + ([] if members else ["member_of_an_empty_test_set"]),
        visibility = kwargs.get("visibility"),
    )
