"""`test_set`: a named group of tests that the orchestrator runs."""

load(":launch.bzl", "LAUNCH_ATTRIBUTES", "launch_providers", "with_launch_defaults")
load(":members.bzl", "TestSetInfo", "check_members", "declare", "labels_of")
load(":runnable.bzl", "RunnableInfo", "merge_runnable", "runnable_aspect")

def _set_impl(ctx):
    tests, subsets = ctx.attr.tests, ctx.attr.subsets
    check_members("tests", tests, "put it in `subsets`")
    for subset in subsets:
        if TestSetInfo not in subset:
            fail("%s is not a test_set; put tests in `tests`" % subset.label, attr = "subsets")
    info = TestSetInfo(
        declarations = declare(
            "set",
            str(ctx.label),
            tests + subsets,
            tests = labels_of(tests),
            subsets = labels_of(subsets),
            assertion = ctx.attr.assertion,
            requirement_id = ctx.attr.requirement_id,
        ),
        runnable = merge_runnable(
            [test[RunnableInfo] for test in tests] + [subset[TestSetInfo].runnable for subset in subsets],
        ),
    )
    return [info] + launch_providers(ctx, ctx.label, info)

# The orchestrator finds this rule by its name, with `bazel query`.
orchestrated_set_test = rule(
    implementation = _set_impl,
    attrs = {
        "assertion": attr.string(),
        "requirement_id": attr.string(),
        "subsets": attr.label_list(allow_files = True),
        "tests": attr.label_list(allow_files = True, aspects = [runnable_aspect]),
    } | LAUNCH_ATTRIBUTES,
    test = True,
)

def test_set(name, tests = [], subsets = [], assertion = "", requirement_id = "", **kwargs):
    """Groups tests under one name. `bazel run :NAME -- FLAGS` is the same as `testset run :NAME FLAGS`.

    `bazel test :NAME` runs the members inside one test, and `:NAME.suite` is a plain `test_suite`
    of them. Both targets are tagged `manual`, so `bazel test //...` runs nothing twice.

    Args:
      name: The set's name.
      tests: Wrappers, plain tests and test suites, or aliases of them.
      subsets: Other sets, or aliases of them.
      assertion: What the set shows, as a sentence.
      requirement_id: The ID of the requirement that the set checks.
      **kwargs: Common attributes of tests, such as `visibility`, `tags` and `timeout` (by default `eternal`).
    """
    orchestrated_set_test(
        name = name,
        tests = tests,
        subsets = subsets,
        assertion = assertion,
        requirement_id = requirement_id,
        **with_launch_defaults(kwargs)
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
