"""`test_set_test`: facts about a test."""

load(":members.bzl", "FactsInfo", "check_members", "declare", "labels_of", "member_aspect")

_FACTS_SUFFIX = ".facts"

def _facts_impl(ctx):
    check_members("test", [ctx.attr.test], "give the set its own `assertion` and `requirement_id`")

    # `//...` analyses this target, and analysing a set installs the orchestrator's packages.
    check_members("depends_on", ctx.attr.depends_on, "name its tests, or its `.suite`")
    if str(ctx.attr.test.label) in labels_of(ctx.attr.depends_on):
        fail("%s cannot depend on itself" % ctx.attr.test.label, attr = "depends_on")
    return [FactsInfo(declarations = declare(
        "wrapper",
        str(ctx.label).removesuffix(_FACTS_SUFFIX),
        [ctx.attr.test] + ctx.attr.depends_on,
        tests = labels_of([ctx.attr.test]),
        depends_on = labels_of(ctx.attr.depends_on),
        assertion = ctx.attr.assertion,
        requirement_id = ctx.attr.requirement_id,
        disabled = ctx.attr.disabled,
    ))]

# The orchestrator finds this rule by its name, with `bazel query`.
test_set_facts = rule(
    implementation = _facts_impl,
    attrs = {
        "assertion": attr.string(),
        "depends_on": attr.label_list(allow_files = True, aspects = [member_aspect]),
        "disabled": attr.string(),
        "requirement_id": attr.string(),
        "test": attr.label(allow_files = True, aspects = [member_aspect], mandatory = True),
    },
)

def test_set_test(name, test, depends_on = [], assertion = "", requirement_id = "", disabled = "", **kwargs):
    """Adds facts about a test. It is not a second test: Bazel runs `test` under its own label.

    `bazel test :NAME` runs the wrapped test, and `bazel test //...` runs it only once.

    Args:
      name: The wrapper's name.
      test: The test target.
      depends_on: Wrappers, tests or suites that go first. Where one of them blocks, this test is not run.
      assertion: What the test shows, as a sentence.
      requirement_id: The requirement that it is evidence for.
      disabled: Why the orchestrator should skip the test. Empty means that it runs.
      **kwargs: Common attributes, such as `visibility` and `tags`.
    """
    kwargs.setdefault("testonly", True)
    test_set_facts(
        name = name + _FACTS_SUFFIX,
        test = test,
        depends_on = depends_on,
        assertion = assertion,
        requirement_id = requirement_id,
        disabled = disabled,
        **kwargs
    )

    # A suite, because that is the only thing besides a test that a set's own suite can hold.
    native.test_suite(
        name = name,
        tests = [test],
        aspect_hints = [name + _FACTS_SUFFIX],
        # A suite keeps only the tests that have its tags, and none has this one.
        tags = ["manual"] + (["disabled_by_test_set_test"] if disabled else []),
        visibility = kwargs.get("visibility"),
    )
