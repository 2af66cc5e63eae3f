<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="1" failures="0" skipped="0" tests="1" time="0.618" timestamp="2026-12-25T12:17:21.287796+00:00" hostname="ci"><testcase classname="" name="test_tax" time="0.000"><error message="collection failure">ImportError while importing test module '/home/ci/shop/test_tax.py'.
Hint: make sure your test modules/packages have valid Python names.
Traceback:
/usr/lib/python3.11/importlib/__init__.py:126: in import_module
    return _bootstrap._gcd_import(name[level:], package, level)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
test_tax.py:4: in &lt;module&gt;
    import rates  # noqa
    ^^^^^^^^^^^^
E   ModuleNotFoundError: No module named 'rates'</error></testcase></testsuite></testsuites>