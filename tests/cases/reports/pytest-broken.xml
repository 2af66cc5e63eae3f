<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="1" failures="2" skipped="2" tests="8" time="0.245" timestamp="2026-12-25T12:17:18.317732+00:00" hostname="ci"><testcase classname="test_cart.TestCart" name="test_total" time="0.002"><failure message="assert (2 + 2) == 5">self = &lt;test_cart.TestCart object at 0x7f6c0fbb3a50&gt;

    def test_total(self):
        print("PASSED is only a word here")
&gt;       assert 2 + 2 == (5 if BROKEN else 4)
E       assert (2 + 2) == 5

test_cart.py:17: AssertionError</failure></testcase><testcase classname="test_cart.TestCart" name="test_empty" time="0.001" /><testcase classname="test_cart" name="test_coupon[ten - percent]" time="0.001"><failure message="AssertionError: assert (not '1' or 'ten - percent' == 'none'&#10;  &#10;  - none&#10;  + ten - percent)">coupon = 'ten - percent'

    @pytest.mark.parametrize("coupon", ["ten - percent", "none"])
    def test_coupon(coupon):
&gt;       assert not BROKEN or coupon == "none"
E       AssertionError: assert (not '1' or 'ten - percent' == 'none'
E         
E         - none
E         + ten - percent)

test_cart.py:25: AssertionError</failure></testcase><testcase classname="test_cart" name="test_coupon[none]" time="0.001" /><testcase classname="test_cart" name="test_saved" time="0.001"><error message="failed on setup with &quot;ConnectionError: the database is down&quot;">@pytest.fixture
    def database():
        if BROKEN:
&gt;           raise ConnectionError("the database is down")
E           ConnectionError: the database is down

test_cart.py:11: ConnectionError</error></testcase><testcase classname="test_cart" name="test_receipt" time="0.000"><skipped type="pytest.skip" message="no printer">/home/ci/shop/test_cart.py:32: no printer</skipped></testcase><testcase classname="test_cart" name="test_rounding" time="0.001"><skipped type="pytest.xfail" message="rounding" /></testcase><testcase classname="test_tax" name="test_rate" time="0.000" /></testsuite></testsuites>