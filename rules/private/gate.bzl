"""`ci_gate`: a set with a fixed policy."""

load(":launch.bzl", "LAUNCH_ATTRIBUTES", "launch_providers", "with_launch_defaults")
load(":members.bzl", "TestSetInfo")

_STATES = ["new", "burning_in", "stable", "flaky", "all"]
_LOWEST_COUNTS = {"max_failures": 1, "max_reruns": 0}

# An int attribute cannot be None. This is the lowest that it can be, so a mistaken -1 is still refused.
_UNSET = -2147483648

def _is_duration(text):
    for unit in ["ms", "s", "m", "h", "d", ".", " "]:
        text = text[:1] + text[1:].replace(unit, "")
    return text.isdigit()

def _check(attributes):
    if TestSetInfo not in attributes.test_set:
        fail("%s is not a test_set" % attributes.test_set.label, attr = "test_set")
    for name, lowest in _LOWEST_COUNTS.items():
        if getattr(attributes, name) != _UNSET and getattr(attributes, name) < lowest:
            fail("must be at least %d" % lowest, attr = name)
    for state in attributes.states:
        if state not in _STATES:
            fail("%r is not one of %s" % (state, ", ".join(_STATES)), attr = "states")
    if attributes.time_budget and not _is_duration(attributes.time_budget):
        fail("%r is not a duration such as 90s, 30m or 1h30m" % attributes.time_budget, attr = "time_budget")
    if attributes.base and not attributes.compare_with_base:
        fail("has no effect without compare_with_base = True", attr = "base")
    if attributes.dodging and attributes.compare_with_base:
        fail("compare_with_base looks for dodging itself; name the revision in `base`", attr = "dodging")

def _with_values(values):
    return ["%s=%s" % (flag, value) for flag, value in values.items() if value not in ("", _UNSET)]

def _flags(attributes):
    values = {
        "--effort": attributes.effort,
        "--max-failures": attributes.max_failures,
        "--max-reruns": attributes.max_reruns,
        "--mode": attributes.mode,
        "--state": ",".join(attributes.states),
        "--time-budget": attributes.time_budget,
        "--variant": attributes.variant,
    }
    switches = {
        "--no-burn-in": not attributes.burn_in,
        "--no-record": not attributes.record,
        "--quarantine": attributes.quarantine,
    }
    return _with_values(values) + [flag for flag, wanted in switches.items() if wanted]

def _gate_impl(ctx):
    _check(ctx.attr)
    test_set, flags = ctx.attr.test_set, _flags(ctx.attr)
    if ctx.attr.compare_with_base:
        values = {"--base": ctx.attr.base, "--time-budget": ctx.attr.time_budget, "--variant": ctx.attr.variant}
        command, run_flags = "gate", _with_values(values)
    else:
        command, run_flags = "run", flags + _with_values({"--dodging": ctx.attr.dodging})
    return launch_providers(ctx, test_set.label, test_set[TestSetInfo], flags, command, run_flags)

# The orchestrator leaves this rule out of its lists of tests, by the start of its name.
orchestrated_gate_test = rule(
    implementation = _gate_impl,
    attrs = {
        "base": attr.string(),
        "burn_in": attr.bool(),
        "compare_with_base": attr.bool(),
        "dodging": attr.string(),
        "effort": attr.string(values = ["", "converge", "max"]),
        "max_failures": attr.int(default = _UNSET),
        "max_reruns": attr.int(default = _UNSET),
        "mode": attr.string(default = "diagnostic", values = ["diagnostic", "detection"]),
        "quarantine": attr.bool(),
        "record": attr.bool(),
        "states": attr.string_list(),
        "test_set": attr.label(allow_files = True, mandatory = True),
        "time_budget": attr.string(),
        "variant": attr.string(),
    } | LAUNCH_ATTRIBUTES,
    test = True,
)

def ci_gate(
        name,
        test_set,
        mode = "diagnostic",
        effort = None,
        max_reruns = None,
        max_failures = None,
        states = [],
        time_budget = None,
        burn_in = True,
        quarantine = False,
        record = True,
        variant = None,
        dodging = None,
        compare_with_base = False,
        base = None,
        **kwargs):
    """Runs a set with fixed flags, under `bazel test :NAME` and `bazel run :NAME` alike.

    Flags override these attributes, which override `.test_set_config`. The target is tagged `manual`.

    Args:
      name: The target's name.
      test_set: The set to run.
      mode: `diagnostic` or `detection`, as `--mode`.
      effort: `converge` or `max`, as `--effort`. Without it, each test runs once.
      max_reruns: Rerun no test more often than this, as `--max-reruns`.
      max_failures: Stop after this many tests block, as `--max-failures`.
      states: Run only tests in these states, as `--state`.
      time_budget: Stop rerunning after this long, such as `30m`, as `--time-budget`.
      burn_in: `False` is `--no-burn-in`.
      quarantine: `True` is `--quarantine`.
      record: `False` is `--no-record`. `bazel test` never writes the history.
      variant: Use the states and history of this variant, as `--variant`.
      dodging: A git revision. `bazel run` first looks for tests weakened since then, as `--dodging`.
        `bazel test` cannot see git, so it ignores this.
      compare_with_base: `True` makes `bazel run` start `testset gate`, which blocks only on what the change did.
        It uses `base`, `time_budget` and `variant`; the other attributes then apply only to `bazel test`.
      base: With `compare_with_base`, the git revision to compare with, as `--base`.
      **kwargs: Common attributes of tests, such as `visibility`, `tags` and `timeout` (by default `eternal`).
    """
    orchestrated_gate_test(
        name = name,
        test_set = test_set,
        mode = mode,
        effort = effort,
        max_reruns = max_reruns,
        max_failures = max_failures,
        states = states,
        time_budget = time_budget,
        burn_in = burn_in,
        quarantine = quarantine,
        record = record,
        variant = variant,
        dodging = dodging,
        compare_with_base = compare_with_base,
        base = base,
        **with_launch_defaults(kwargs)
    )
