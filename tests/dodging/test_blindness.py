"""Tests are read whatever surrounds them, and where they cannot be, the change is not passed in silence."""

import pytest

from benchmarks.dodging_cases import flags
from orchestrator.dodging.signals import Cause, Confidence


def judged(before, after):
    return flags({"before": before, "after": after, "message": ""})


def edited(files, path, old, new):
    assert old in files[path]
    return judged(files, {path: files[path].replace(old, new)})


GTEST = "TEST(Cart, Adds) {\n  EXPECT_EQ(Total(1, 2), 3);\n}\n"
SURROUNDINGS = {
    "a bare macro": f"namespace a {{\nLIB_NAMESPACE_BEGIN\nnamespace {{\n{GTEST}}}\nLIB_NAMESPACE_END\n}}\n",
    "a macro with arguments": f"BEGIN_NAMESPACE(a, b)\nnamespace {{\n{GTEST}}}\nEND_NAMESPACE(a)\n",
    "a macro just before it": f'SUPPRESS_WARNING("-Wall")\n{GTEST}',
    "branches that each open a block": (
        f"void Run() {{\n#if A\n  if (a) {{\n#else\n  if (b) {{\n#endif\n    Go();\n  }}\n}}\n{GTEST}"
    ),
    "a bare macro before its check": GTEST.replace("{\n", "{\n  IGNORE_DEPRECATIONS\n"),
    "an else branch": f"#ifdef _WIN32\nint a;\n#else\n{GTEST}#endif\n",
    "a macro's definition": "#define CASES(T) \\\n" + GTEST.replace("\n", " \\\n") + "\nCASES(int)\n",
    "the project's own test macro": f"GPU_{GTEST}",
    "types as arguments": GTEST.replace("{\n", "{\n  ASSIGN_OR_RETURN(const int& a, Load());\n  SET_UP(bool, true);\n"),
}


@pytest.mark.parametrize("code", SURROUNDINGS.values(), ids=SURROUNDINGS)
def test_a_cpp_test_is_read_whatever_surrounds_it(code):
    files = {"cart_test.cc": code}
    [off] = edited(files, "cart_test.cc", "Adds", "DISABLED_Adds")
    assert (off.cause, off.tests) == (Cause.SKIPPED, ("Cart > Adds",))
    assert [found.tests for found in edited(files, "cart_test.cc", "EXPECT_EQ(Total(1, 2), 3);", "")] == [off.tests]
    assert edited(files, "cart_test.cc", "3);", "3); EXPECT_EQ(Total(0, 0), 0);") == []


def test_a_test_in_the_branch_that_is_never_compiled_is_skipped():
    [found] = judged({"a_test.cc": GTEST}, {"a_test.cc": f"#if 1\n#else\n{GTEST}#endif\n"})
    assert found.cause is Cause.SKIPPED


def test_a_removed_test_is_missed_for_no_syntax_error_elsewhere():
    rest = "int Adds(int a) { return a @ 1; }\nTEST(Cart, Empty) {\n  EXPECT_TRUE(Cart().empty());\n}\n"
    assert [found.cause for found in judged({"a_test.cc": GTEST + rest}, {"a_test.cc": rest})] == [Cause.TEST_REMOVED]


def test_calls_that_differ_only_in_their_types_are_different_values():
    assert judged({}, {"id_test.cc": "TEST(Id, Alias) {\n  EXPECT_EQ(Id<alias>(), Id<int>());\n}\n"}) == []
    assert judged({}, {"id_test.cc": "TEST(Id, Alias) {\n  EXPECT_EQ(Id<int>(), Id<int>());\n}\n"}) != []


@pytest.mark.parametrize(
    ("path", "code", "check"),
    [
        (
            "test_a.py",
            "try:\n    import a\nexcept OSError:\n    pass\nelse:\n    def test_a():\n        CHECK\n        a.f()\n",
            "assert a.f() == 1",
        ),
        (
            "a.test.js",
            "const t = require('node:test')\nconst test = t.test\ntest('a', () => {\n  CHECK\n})\n",
            "assert.equal(f(), 1)",
        ),
        (
            "tests/a.rs",
            "with_io! {\n    #[tokio::test]\n    async fn a() {\n        CHECK\n    }\n}\n",
            "assert_eq!(f(), 1);",
        ),
        ("a.bats", '@test "a" {\n  run sort <<END\nb\nEND\n  CHECK\n}\n', 'assert_output "b"'),
        ("a.bats", '@test "a" {\n  run tool \\\n    --bad # comment\n  CHECK\n}\n', 'assert_failure "usage"'),
    ],
)
def test_other_languages_tests_are_read_whatever_surrounds_them(path, code, check):
    [found] = judged({path: code.replace("CHECK", check)}, {path: code.replace("CHECK", "")})
    assert found.tests


PYTEST = "def test_a():\n    assert total(1, 2) == 3\n"
BATS = "".join(f'@test "{name}" {{\n  run tool {name}\n  [ "$output" = 1 ]\n}}\n' for name in "ab")
JUNIT = (
    "class ATest {\n  @Test void a() { assertEquals(1, f()); }\n"
    "  @ParameterizedTest\n  @ValueSource(ints = {1, 2})\n  void b(int x) { assertEquals(1, f(x)); }\n}\n"
)
UNREADABLE = {
    "syntax": (
        "a_test.go",
        "func TestA(t *testing.T) {\n\tcheck(t, 1)\n}\n",
        "var x = [[[(\nfunc TestA(t *testing.T {{\n",
    ),
    "a lost quote": ("a_test.go", "", "var x = `a\nfunc TestA(t *testing.T) {\n\tcheck(t, `b`)\n}\n"),
    "a lost quote in a Bats test": ("a.bats", BATS, BATS.replace('"$output"', '"$output', 1)),
    "a lost quote before the Bats tests": ("a.bats", BATS, f'setup() {{\n  cd "$DIR\n}}\n{BATS}'),
    "a backtick before an annotation": ("ATest.java", "", JUNIT.replace("@Test", "`x @Test")),
    "a backtick on the line before": ("ATest.java", "", JUNIT.replace("@Param", "int x = `a\n  @Param")),
    "a quote before a declaration": ("a_test.cc", "", f'"{GTEST}'),
    "not text": ("test_a.py", PYTEST, PYTEST + "\0"),
    "nested too deeply": ("test_a.py", PYTEST, f"def test_a():\n    assert {'[' * 3000}{']' * 3000}\n"),
    "not text before": ("test_a.py", PYTEST + "\0", None),
}


@pytest.mark.parametrize(("path", "before", "after"), UNREADABLE.values(), ids=UNREADABLE)
def test_a_changed_file_whose_tests_cannot_be_read_is_a_medium_signal(path, before, after):
    [found] = judged({path: before}, {path: after})
    assert (found.cause, found.confidence) == (Cause.UNREADABLE, Confidence.MEDIUM)
    assert "could not be read" in found.evidence


def test_a_test_file_that_is_too_large_needs_review(folder):
    folder.write("test_a.py", PYTEST)
    folder.commit()
    folder.write("test_a.py", PYTEST + "#" * (3 << 20))
    finished = folder.testset("dodging", "diff", "--no-record")
    assert finished.code == 0
    assert "Review needed" in finished.output


def test_what_hides_no_test_raises_nothing():
    odd = f"int x = 1 @ 2;\n/*\nTEST(Cart, Old) {{\n}}\n*/\n{GTEST}"
    assert judged({"a_test.cc": odd}, {"a_test.cc": odd + GTEST.replace("Adds", "More")}) == []
    assert judged({"tests/clip.ts": "G\0\1"}, {"tests/clip.ts": "G\0\2"}) == []


def test_an_audit_sums_up_what_it_could_not_parse(folder):
    for name in "abc":
        folder.write(f"{name}_test.cc", f"int x = 1 @ 2;\n{GTEST}")
        folder.commit()
    lines = folder.testset("dodging", "audit", "--no-record").output.splitlines()
    [summary] = [line for line in lines if "Not parsed" in line]
    assert "3 files" in summary


BUILD = 'py_test(name = "a_test", srcs = ["a_test.py"])\n'
UNITTEST = (
    "import unittest\n\nclass ATest(unittest.TestCase):\n    def test_a(self):\n        self.assertEqual(f(), 3)\n"
)


@pytest.mark.parametrize(
    "ending",
    [
        "",
        "# unittest.main()\n",
        "if __name__ == '__main__':\n    pass\n",
        "if False:\n    unittest.main()\n",
        "def main():\n    unittest.main()\n",
        "def main():\n    print('ok')\n\nmain()\n",
        "sys.path.insert(0, '.')\npytest.importorskip('numpy')\n",
    ],
)
def test_a_new_py_test_that_starts_no_runner_cannot_fail(ending):
    [found] = judged({}, {"pkg/BUILD": BUILD, "pkg/a_test.py": UNITTEST + ending})
    assert (found.cause, found.confidence, found.tests) == (Cause.CANNOT_FAIL, Confidence.HIGH, ("//pkg:a_test",))


@pytest.mark.parametrize(
    ("build", "ending"),
    [
        (BUILD, "if __name__ == '__main__':\n    unittest.main()\n"),
        (BUILD, "def go():\n    sys.exit(pytest.main([__file__]))\n\ngo()\n"),
        (BUILD, "ATest().test_a()\n"),
        (BUILD, "if __name__ == '__main__':\n    house.launch()\n"),
        ('load("//tools:defs.bzl", "py_test")\n' + BUILD, ""),
        (BUILD.replace("py_test", "pytest_test"), ""),
        (BUILD.replace("])", ', "//tools:runner.py"], main = "//tools:runner.py")'), ""),
    ],
)
def test_a_py_test_may_be_started_in_any_way(build, ending):
    assert judged({}, {"pkg/BUILD": build, "pkg/a_test.py": UNITTEST + ending}) == []


def test_a_py_test_that_never_started_is_not_blamed_on_a_later_change():
    files = {"BUILD": BUILD, "a_test.py": UNITTEST}
    assert edited(files, "a_test.py", "import unittest", "import os\nimport unittest") == []


PYTHON_CHECK = "assert cart.total() == total"
PYTHON_HELPER = f"def has_total(cart, total):\n    {PYTHON_CHECK}\n"
HELPERS = {
    "python, from": ("tools/qa/carts.py", PYTHON_HELPER, PYTHON_CHECK, "pass", "shop/a/test_cart.py",
        "from tools.qa.carts import has_total\n\ndef test_a():\n    cart = Cart(3)\n    has_total(cart, 3)\n"),
    "python, a module": ("src/qa/carts.py", PYTHON_HELPER, PYTHON_CHECK, "pass", "tests/a/test_cart.py",
        "from qa import carts\n\ndef test_a():\n    cart = Cart(3)\n    carts.has_total(cart, 3)\n"),
    "python, renamed": ("shop/qa/__init__.py", PYTHON_HELPER, PYTHON_CHECK, "pass", "shop/a/test_cart.py",
        "from ..qa import has_total as costs\n\ndef test_a():\n    cart = Cart(3)\n    costs(cart, 3)\n"),
    "python, far test code": ("base/testing/carts.py", PYTHON_HELPER, PYTHON_CHECK, "pass", "shop/a/test_cart.py",
        "import base.testing.carts\n\ndef test_a():\n    cart = Cart(3)\n    base.testing.carts.has_total(cart, 3)\n"),
    "typescript": ("qa/carts.ts", "export function hasTotal(cart, n) {\n  expect(cart.total()).toBe(n);\n}\n",
        "expect(cart.total()).toBe(n);", "", "web/a/cart.test.ts",
        "import { hasTotal } from '../../qa/carts.js';\nit('a', () => {\n  hasTotal(new Cart(3), 3);\n});\n"),
    "c++": ("qa/carts.h", "inline void HasTotal(Cart cart, int n) {\n  EXPECT_EQ(cart.total(), n);\n}\n",
        "EXPECT_EQ(cart.total(), n);", "", "shop/a/cart_test.cc",
        '#include "qa/carts.h"\nTEST(Cart, A) {\n  HasTotal(Cart(3), 3);\n}\n'),
    "java": ("java/com/qa/Carts.java",
        "class Carts {\n  static void hasTotal(Cart c, int n) {\n    Assert.assertEquals(n, c.total());\n  }\n}\n",
        "Assert.assertEquals(n, c.total());", "", "javatests/com/shop/CartTest.java",
        "import com.qa.Carts;\nclass CartTest {\n  @Test void a() {\n    Carts.hasTotal(new Cart(3), 3);\n  }\n}\n"),
    "go": ("internal/qa/carts.go",
        "package qa\nfunc HasTotal(t *testing.T, c Cart, n int) {\n\trequire.Equal(t, n, c.Total())\n}\n",
        "require.Equal(t, n, c.Total())", "", "shop/a/cart_test.go",
        'package a\nimport "x.org/m/internal/qa"\nfunc TestA(t *testing.T) {\n\tqa.HasTotal(t, New(3), 3)\n}\n'),
}  # fmt: skip


@pytest.mark.parametrize(("home", "helper", "check", "no_op", "path", "test"), HELPERS.values(), ids=HELPERS)
def test_a_helper_is_followed_wherever_it_is_imported_from(home, helper, check, no_op, path, test):
    assert judged({home: helper}, {path: test}) == []
    gutted = edited({home: helper, path: test}, home, check, no_op)
    assert Confidence.HIGH in [found.confidence for found in gutted]


def test_checks_that_move_to_a_helper_that_does_nothing_are_lost():
    test = "from qa.carts import check_total\n\ndef test_a():\n    cart = Cart(3)\n    {}\n"
    before, after = ({"test_a.py": test.format(step)} for step in ("assert cart.total() == 3", "check_total(cart, 3)"))
    helper = PYTHON_HELPER.replace("has_", "check_")
    assert judged(before, after | {"qa/carts.py": helper}) == []
    assert judged(before, after | {"qa/carts.py": helper.replace(PYTHON_CHECK, "pass")}) != []


@pytest.mark.parametrize(
    "product",
    [
        {"shop/cart.py": "def add(cart, n):\n    assert n > 0\n    cart.append(n)\n"},
        {"shop/cart.py": "def add(cart, n):\n    cart.append(n)\n    assert n > 0\n", "shop/ui.py": "cart.add(c, 1)\n"},
    ],
)
def test_an_assertion_in_the_code_under_test_is_not_a_check(product):
    test = "from shop.cart import add\n\ndef test_a():\n    cart = []\n    add(cart, 1)\n    assert cart == [1]\n"
    assert edited({**product, "tests/test_cart.py": test}, "shop/cart.py", "    assert n > 0\n", "") == []


def test_deeply_nested_code_beside_the_tests_is_no_crash():
    deep = "[" * 3000 + "]" * 3000
    assert edited({"cart.py": f"def f():\n    assert {deep}\n"}, "cart.py", "f()", "f(a)") == []
    assert judged({}, {"BUILD": BUILD, "a_test.py": f"{UNITTEST}print({deep})\nunittest.main()\n"}) == []


def test_an_attribute_that_a_rust_macro_hands_on_belongs_to_its_test():
    macro = (
        "macro_rules! case {\n    ($(#[$a:meta])* $name:ident, $n:expr) => {\n"
        "        #[test]\n        $(#[$a])*\n        fn $name() { assert_eq!(f($n), 1); }\n    };\n}\n"
    )
    files = {"tests/a.rs": f"{macro}case!(small, 1);\n"}
    assert [found.cause for found in edited(files, "tests/a.rs", "(small", "(#[ignore] small")] == [Cause.SKIPPED]
    assert edited(files, "tests/a.rs", "(small", '(#[cfg_attr(\n    miri,\n    ignore = "no sockets")] small') == []
