"""Tells tests, wrappers and sets apart, and collects what they declare."""

TestSetInfo = provider(
    doc = "Marks a `test_set`.",
    fields = {
        "declarations": "A depset of JSON objects: the set, and every set, suite and wrapper that it leads to.",
        "runnable": "A `RunnableInfo` for all the tests under it.",
    },
)

FactsInfo = provider(
    doc = "Marks the facts of a wrapper, which its suite holds in `aspect_hints`.",
    fields = {"declarations": "A depset of JSON objects: the wrapper, and what it leads to."},
)

_MemberInfo = provider(
    doc = "Marks a test or a suite of tests. A wrapper is a suite.",
    fields = {"declarations": "A depset of JSON objects: the suites and wrappers that it is or leads to."},
)

_TagsInfo = provider(doc = "What a suite filters a test by.", fields = {"tags": "Its tags, and its size."})

SUITE_ATTRIBUTES = ["tests", "_implicit_tests"]

def suite_members(suite):
    """The targets that a `test_suite` keeps. Its tags filter its tests, but not the suites that it holds.

    Args:
      suite: The suite's attributes, as an aspect sees them.

    Returns:
      A list of targets.
    """
    excluded = [tag[1:] for tag in suite.tags if tag.startswith("-")]
    required = [tag.removeprefix("+") for tag in suite.tags if not tag.startswith("-") and tag != "manual"]
    kept = []
    for target in suite.tests or getattr(suite, "_implicit_tests", []):
        tags = target[_TagsInfo].tags if _TagsInfo in target else None
        if tags == None or (all([tag in tags for tag in required]) and not any([tag in tags for tag in excluded])):
            kept.append(target)
    return kept

def labels_of(targets):
    return [str(target.label) for target in targets]

def declare(kind, label, named, **facts):
    """A declaration for the set's manifest, with those of all that it leads to.

    Args:
      kind: "wrapper", "set" or "suite".
      label: Its label, as a string.
      named: The targets that it names: sets, or others with `member_aspect` applied.
      **facts: The rest of its JSON object.

    Returns:
      A depset of JSON objects.
    """
    return depset(
        [json.encode(dict(facts, kind = kind, label = label))],
        transitive = [target[_MemberInfo if _MemberInfo in target else TestSetInfo].declarations for target in named],
    )

def _member_aspect_impl(target, ctx):
    kind, attributes = ctx.rule.kind, ctx.rule.attr
    if kind.endswith("_test"):
        return [_MemberInfo(declarations = depset()), _TagsInfo(tags = attributes.tags + [attributes.size])]
    if kind != "test_suite":
        return []
    for hint in attributes.aspect_hints:
        if FactsInfo in hint:
            return [_MemberInfo(declarations = hint[FactsInfo].declarations)]
    members = suite_members(attributes)
    return [_MemberInfo(declarations = declare("suite", str(target.label), members, tests = labels_of(members)))]

member_aspect = aspect(implementation = _member_aspect_impl, attr_aspects = SUITE_ATTRIBUTES)

def check_members(attribute, targets, instead_of_set):
    """Fails, naming the attribute, unless every target is a test, a suite or a wrapper.

    Args:
      attribute: The attribute's name.
      targets: Its value, with `member_aspect` applied.
      instead_of_set: What to advise where one of them is a set.
    """
    for target in targets:
        if TestSetInfo in target:
            fail("%s is a test_set; %s" % (target.label, instead_of_set), attr = attribute)
        if _MemberInfo not in target:
            fail("%s is not a test, a test_suite or a test_set_test" % target.label, attr = attribute)
