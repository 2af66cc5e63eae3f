"""The public rules of rules_test_set."""

load("//rules/private:gate.bzl", _ci_gate = "ci_gate")
load("//rules/private:matrix.bzl", _matrix_test_set = "matrix_test_set", _parameterized_test_set = "parameterized_test_set")
load("//rules/private:test_set.bzl", _test_set = "test_set")
load("//rules/private:wrapper.bzl", _test_set_test = "test_set_test")

test_set_test = _test_set_test
test_set = _test_set
ci_gate = _ci_gate
matrix_test_set = _matrix_test_set
parameterized_test_set = _parameterized_test_set
