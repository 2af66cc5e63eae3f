"""`matrix_test_set` and `parameterized_test_set`: many tests from one description."""

load(":test_set.bzl", "test_set")
load(":wrapper.bzl", "test_set_test")

_FILLED_ATTRIBUTES = ["args", "data", "env"]
_WRAPPER_ATTRIBUTES = ["assertion", "depends_on", "disabled", "requirement_id"]
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+-"

# Past this a slip is likelier than a wish, and loading the package would take minutes.
_COMBINATIONS_LIMIT = 10000

def _slug(value):
    words = "".join([letter if letter in _NAME_CHARACTERS else " " for letter in str(value).elems()]).split(" ")
    return "_".join([word for word in words if word])

def _fill_text(text, parameters, strict_attribute = None):
    """Replaces each `{parameter}`. Other braces stay, as those of `${variable}` and of JSON must."""
    pieces = text.split("{")
    filled = pieces[0]
    for before, piece in zip(pieces, pieces[1:]):
        key, closed, rest = piece.partition("}")
        is_placeholder = closed and key and _slug(key) == key and not before.endswith("$")
        if is_placeholder and key in parameters:
            filled += str(parameters[key]) + rest
        elif is_placeholder and strict_attribute:
            fail("{%s} is not one of the parameters: %s" % (key, ", ".join(parameters)), attr = strict_attribute)
        else:
            filled += "{" + piece
    return filled

def _fill(value, parameters):
    if type(value) in ("list", "tuple"):
        return [_fill_text(item, parameters) if type(item) == "string" else item for item in value]
    if type(value) == "dict":
        return {key: _fill_text(item, parameters) if type(item) == "string" else item for key, item in value.items()}
    return value

def _filled(attributes, parameters):
    return attributes | {key: _fill(attributes[key], parameters) for key in _FILLED_ATTRIBUTES if key in attributes}

def _declare_set(name, test_rule, cases, cases_attribute, assertion, requirement_id, visibility):
    """Each case has a `suffix`, `parameters`, and the `attributes` of its test and wrapper together."""
    if type(test_rule) not in ("rule", "function", "builtin_function_or_method", "macro"):
        fail("must be a rule or macro such as py_test, not %r" % (test_rule,), attr = "test_rule")
    if not cases:
        fail("leaves no test to make", attr = cases_attribute)
    stems = {}
    for case in cases:
        stem = "%s_%s" % (name, case.suffix)
        if stem in stems:
            problem = "%r and %r would both make %s_test; give them different names"
            fail(problem % (stems[stem], case.parameters, stem), attr = cases_attribute)
        stems[stem] = case.parameters
        attributes = _filled(case.attributes, case.parameters)
        facts = {key: attributes.pop(key) for key in _WRAPPER_ATTRIBUTES if key in attributes}
        facts["assertion"] = _fill_text(facts["assertion"], case.parameters, "assertion")
        test_rule(name = stem + "_test", **attributes)
        test_set_test(name = stem + "_wrapped", test = stem + "_test", visibility = visibility, **facts)

    # The user has no way to tag the set, and its tags should say that it is never cached.
    is_external = any(["external" in (case.attributes.get("tags") or []) for case in cases])
    test_set(
        name = name,
        tests = [stem + "_wrapped" for stem in stems],
        assertion = assertion,
        requirement_id = requirement_id,
        tags = ["external"] if is_external else [],
        visibility = visibility,
    )

def _named_values(key, values):
    if type(values) not in ("list", "tuple", "dict") or not values:
        fail("%r needs a list of values, or a dict from names to values" % key, attr = "parameters")
    pairs = values.items() if type(values) == "dict" else [(value, value) for value in values]
    return [("%s_%s" % (key, _slug(name) or "empty"), value) for name, value in pairs]

def _combinations(parameters):
    """Pairs of a name's parts and the values. Names go by the sorted keys, so that reordering renames nothing."""
    combinations = [([], {})]
    for key in sorted(parameters):
        values = _named_values(key, parameters[key])
        if len(combinations) * len(values) > _COMBINATIONS_LIMIT:
            fail("make more than %d combinations; split the matrix" % _COMBINATIONS_LIMIT, attr = "parameters")
        combinations = [
            (parts + [part], chosen | {key: value})
            for parts, chosen in combinations
            for part, value in values
        ]
    return combinations

def _covers(exclusion, chosen):
    return all([key in chosen and chosen[key] == value for key, value in exclusion.items()])

def matrix_test_set(
        name,
        test_rule,
        parameters,
        exclude = [],
        assertion = "",
        set_assertion = "",
        requirement_id = "",
        depends_on = [],
        **kwargs):
    """Makes a test and a wrapper for each combination of parameters, and the set `NAME` of them all.

    `{parameter}` is filled in within `args`, `env`, `data` and `assertion`. With `db` at `sqlite` and
    `size` at `10`, the targets are `NAME_db_sqlite_size_10_test` and `NAME_db_sqlite_size_10_wrapped`.

    Args:
      name: The set's name, and the prefix of the other targets' names.
      test_rule: Any test rule or macro, such as `py_test`.
      parameters: For each parameter, a list of its values, or a dict from short names to values.
        Each must be used in `args`, `env` or `data`.
      exclude: Combinations to leave out. `[{"db": "sqlite"}]` leaves out every one with that value.
      assertion: What each test shows, as a sentence.
      set_assertion: What the tests show together.
      requirement_id: The ID of the requirement that the set checks.
      depends_on: Wrappers, tests or suites to run before each test.
      **kwargs: The attributes of each test. `visibility` also applies to the wrappers and the set.
    """
    if type(parameters) != "dict" or not parameters:
        fail('must be a dict such as {"db": ["sqlite", "postgres"]}', attr = "parameters")
    for key in parameters:
        if _filled(kwargs, {key: ""}) == _filled(kwargs, {}):
            fail("{%s} is in none of args, env and data, so its tests would all be the same" % key, attr = "parameters")
    combinations = _combinations(parameters)
    for exclusion in exclude:
        if type(exclusion) != "dict" or not any([_covers(exclusion, chosen) for _, chosen in combinations]):
            fail("%r matches no combination of the parameters" % (exclusion,), attr = "exclude")
    attributes = kwargs | {"assertion": assertion, "depends_on": depends_on}
    cases = [
        struct(suffix = "_".join(parts), parameters = chosen, attributes = attributes)
        for parts, chosen in combinations
        if not any([_covers(exclusion, chosen) for exclusion in exclude])
    ]
    _declare_set(name, test_rule, cases, "parameters", set_assertion, requirement_id, kwargs.get("visibility"))

def _variant_case(variant, shared):
    if type(variant) != "dict" or not _slug(variant.get("name", "")):
        fail('%r must be a dict with a name, such as {"name": "fast", "args": ["--fast"]}' % (variant,), attr = "variants")
    attributes = dict(shared)
    for key, value in variant.items():
        if key == "env" and key in shared:
            attributes[key] = shared[key] | value
        elif key in ("args", "data", "depends_on", "tags") and key in shared:
            attributes[key] = shared[key] + value
        elif key not in ("name", "parameters"):
            attributes[key] = value
    parameters = {"name": variant["name"]} | variant.get("parameters", {})
    return struct(suffix = _slug(variant["name"]), parameters = parameters, attributes = attributes)

def parameterized_test_set(
        name,
        test_rule,
        variants,
        assertion = "",
        set_assertion = "",
        requirement_id = "",
        depends_on = [],
        **kwargs):
    """Makes a test and a wrapper for each of a list of variants, and the set `NAME` of them all.

    The variant `fast` makes `NAME_fast_test` and `NAME_fast_wrapped`. `{name}` and the variant's
    `parameters` are filled in within `args`, `env`, `data` and `assertion`.

    Args:
      name: The set's name, and the prefix of the other targets' names.
      test_rule: Any test rule or macro, such as `py_test`.
      variants: Dicts, each with a `name` and optional `parameters`. Its `args`, `env`, `data`, `tags` and
        `depends_on` add to the shared ones. Any other key sets that attribute of its test, or of its
        wrapper for `assertion`, `requirement_id` and `disabled`.
      assertion: What each test shows, as a sentence.
      set_assertion: What the tests show together.
      requirement_id: The ID of the requirement that the set checks.
      depends_on: Wrappers, tests or suites to run before each test.
      **kwargs: The attributes that the tests share. `visibility` also applies to the wrappers and the set.
    """
    if type(variants) not in ("list", "tuple"):
        fail('must be a list such as [{"name": "fast", "args": ["--fast"]}]', attr = "variants")
    shared = kwargs | {"assertion": assertion, "depends_on": depends_on}
    cases = [_variant_case(variant, shared) for variant in variants]
    _declare_set(name, test_rule, cases, "variants", set_assertion, requirement_id, kwargs.get("visibility"))
