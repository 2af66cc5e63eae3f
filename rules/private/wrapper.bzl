"""`test_set_test`: facts about a test."""

load(":members.bzl", "FactsInfo", "check_members", "declare", "labels_of", "member_aspect")

_FACTS_SUFFIX = ".facts"
_DECLARATION_SUFFIX = ".declaration"

def _facts_impl(ctx):
    check_members("test", [ctx.attr.test], "give the set its own `assertion` and `requirement_id`")

    # `//...` analyses this target, and analysing a set installs the orchestrator's packages.
    check_members("depends_on", ctx.attr.depends_on, "name its tests, or its `.suite`")
    if str(ctx.attr.test.label) in labels_of(ctx.attr.depends_on):
        fail("%s cannot depend on itself" % ctx.attr.test.label, attr = "depends_on")
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, "#!/bin/sh\n", is_executable = True)
    return [DefaultInfo(executable = script), FactsInfo(declarations = declare(
        "wrapper",
        str(ctx.label).removesuffix(_DECLARATION_SUFFIX),
        [ctx.attr.test] + ctx.attr.depends_on,
        tests = labels_of([ctx.attr.test]),
        depends_on = labels_of(ctx.attr.depends_on),
        assertion = ctx.attr.assertion,
        requirement_id = ctx.attr.requirement_id,
        disabled = ctx.attr.disabled,
    ))]

# The orchestrator finds this rule by its name, with `bazel query`. It tests nothing, but must be a test rule:
# Bazel 7 gives any other rule's dependencies a second configuration, in which a cc_test's actions conflict with its own.
orchestrated_facts_test = rule(
    implementation = _facts_impl,
    attrs = {
        "assertion": attr.string(),
        "depends_on": attr.label_list(allow_files = True, aspects = [member_aspect]),
        "disabled": attr.string(),
        "requirement_id": attr.string(),
        "test": attr.label(allow_files = True, aspects = [member_aspect], mandatory = True),
    },
    test = True,
)

def test_set_test(name, test, depends_on = [], assertion = "", requirement_id = "", disabled = "", **kwargs):
    """Wraps a test, to give it dependencies, an assertion or a requirement, or to disable it.

    A wrapper is not a second test. `bazel test :NAME` runs the wrapped test under its own label, and
    `bazel test //...` runs it only once.

    Args:
      name: The wrapper's name.
      test: The test target.
      depends_on: Wrappers, tests or suites to run first. If one of them blocks, this test is not run.
      assertion: What the test shows, as a sentence.
      requirement_id: The ID of the requirement that the test checks.
      disabled: A reason for `testset` to skip the test. If it is empty, the test runs.
      **kwargs: Common attributes, such as `visibility` and `tags`.
    """
    facts = {
        "assertion": assertion,
        "depends_on": depends_on,
        "disabled": disabled,
        "requirement_id": requirement_id,
        "test": test,
    }
    tags = list(kwargs.pop("tags", None) or [])
    orchestrated_facts_test(name = name + _DECLARATION_SUFFIX, tags = depset(tags + ["manual"]).to_list(), **(facts | kwargs))

    # Through an alias, `//...` checks the facts and runs nothing. The hash lets a selection see that they changed.
    native.alias(
        name = name + _FACTS_SUFFIX,
        actual = name + _DECLARATION_SUFFIX,
        tags = tags + ["facts_%d" % hash(repr(facts))],
        testonly = True,
        visibility = kwargs.get("visibility"),
    )

    # A suite, because that is the only thing besides a test that a set's own suite can hold.
    native.test_suite(
        name = name,
        tests = [test],
        aspect_hints = [name + _DECLARATION_SUFFIX],
        # A suite keeps only the tests that have its tags, and none has this one.
        tags = ["manual"] + (["disabled_by_test_set_test"] if disabled else []),
        visibility = kwargs.get("visibility"),
    )
