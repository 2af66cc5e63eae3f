"""`test_set_test`: facts about a test."""

load(":members.bzl", "check_members", "member_aspect")

def _facts_impl(ctx):
    check_members("test", [ctx.attr.test])
    check_members("depends_on", ctx.attr.depends_on, allow_sets = True)
    if ctx.attr.test in ctx.attr.depends_on:
        fail("%s cannot depend on itself" % ctx.attr.test.label, attr = "depends_on")
    return []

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
      depends_on: Wrappers or tests that go first. Where one of them blocks, this test is not run.
      assertion: What the test shows, as a sentence.
      requirement_id: The requirement that it is evidence for.
      disabled: Why the orchestrator should skip the test. Empty means that it runs.
      **kwargs: Common attributes, such as `visibility` and `tags`.
    """
    kwargs.setdefault("testonly", True)
    test_set_facts(
        name = name + ".facts",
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
        aspect_hints = [name + ".facts"],
        # A suite keeps only the tests that have its tags, and none has this one.
        tags = ["manual"] + (["disabled_by_test_set_test"] if disabled else []),
        visibility = kwargs.get("visibility"),
    )
