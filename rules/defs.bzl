"""The public rules of rules_test_set."""

load("//rules/private:test_set.bzl", _test_set = "test_set")
load("//rules/private:wrapper.bzl", _test_set_test = "test_set_test")

test_set = _test_set
test_set_test = _test_set_test
