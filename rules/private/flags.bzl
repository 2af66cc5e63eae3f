"""Finds out those of Bazel's test flags that a set must apply to its members, and that Bazel does not tell a rule."""

_VARIABLES = "//rules/private:variable_flags"
_DEFAULT_TIMEOUTS = "60,300,900,3600"

# A rule cannot read --test_timeout, only ask whether it has a given value. These are round numbers, and what
# `bazel coverage` sets.
_KNOWN_TIMEOUTS = [_DEFAULT_TIMEOUTS, "300,600,1200,3600"] + [
    str(seconds)
    for start, end, step in [(1, 10, 1), (10, 60, 5), (60, 600, 30), (600, 7201, 300)]
    for seconds in range(start, end, step)
]

_BareNamesInfo = provider(doc = "The variables that flags pass on by name alone.", fields = ["names"])

def _bare_names(words):
    """The last word about a variable holds. `=NAME` takes one back."""
    last = {word.lstrip("=").partition("=")[0]: word for word in words}
    return [word for word in last.values() if "=" not in word]

def _read_variable_flags_impl(settings, _attributes):
    return {_VARIABLES: _bare_names(settings["//command_line_option:action_env"] + settings["//command_line_option:test_env"])}

_read_variable_flags = transition(
    implementation = _read_variable_flags_impl,
    inputs = ["//command_line_option:action_env", "//command_line_option:test_env"],
    outputs = [_VARIABLES],
)

_bare_names_setting = rule(
    implementation = lambda ctx: [_BareNamesInfo(names = ctx.build_setting_value)],
    build_setting = config.string_list(),
)

FLAG_ATTRIBUTES = {
    "is_sharding_disabled": attr.bool(),
    "timeout_flag": attr.string(),
    "_variable_flags": attr.label(cfg = _read_variable_flags, default = _VARIABLES),
}

def flag_settings(name):
    """Declares what `FLAG_ATTRIBUTES` and `flag_values` refer to.

    Args:
      name: The setting that takes the names of variables.
    """
    public = ["//visibility:public"]
    _bare_names_setting(name = name, build_setting_default = [], visibility = public)
    native.config_setting(name = "no_sharding", values = {"test_sharding_strategy": "disabled"}, visibility = public)
    for timeouts in _KNOWN_TIMEOUTS:
        native.config_setting(name = "timeout_" + timeouts, values = {"test_timeout": timeouts}, visibility = public)

def flag_values():
    """The values that a macro gives `FLAG_ATTRIBUTES`. An empty `timeout_flag` is one that is not known."""
    return {
        "is_sharding_disabled": select({Label(":no_sharding"): True, "//conditions:default": False}),
        "timeout_flag": select({Label(":timeout_" + text): text for text in _KNOWN_TIMEOUTS} | {"//conditions:default": ""}),
    }

def variables_of(ctx):
    """What the flags give every test: the variables with a fixed value, and the names of those from the user."""
    passed_on = ctx.attr._variable_flags[0][_BareNamesInfo].names
    fixed = ctx.configuration.default_shell_env | ctx.configuration.test_env
    return {name: value for name, value in fixed.items() if name not in passed_on}, passed_on
