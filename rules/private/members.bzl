"""Tells tests, wrappers and sets apart."""

TestSetInfo = provider(doc = "Marks a `test_set`.", fields = {})

_MemberInfo = provider(doc = "Marks a test or a suite of tests. A wrapper is a suite.", fields = {})

def _member_aspect_impl(_target, ctx):
    kind = ctx.rule.kind
    return [_MemberInfo()] if kind == "test_suite" or kind.endswith("_test") else []

member_aspect = aspect(implementation = _member_aspect_impl)

def check_members(attribute, targets, allow_sets = False):
    """Fails, naming the attribute, unless every target is a test, a suite or a wrapper.

    Args:
      attribute: The attribute's name.
      targets: Its value, with `member_aspect` applied.
      allow_sets: Whether a `test_set` will do as well.
    """
    for target in targets:
        if TestSetInfo in target and not allow_sets:
            fail("%s is a test_set; put it in the `subsets` of another set" % target.label, attr = attribute)
        if _MemberInfo not in target:
            fail("%s is not a test, a test_suite or a test_set_test" % target.label, attr = attribute)
