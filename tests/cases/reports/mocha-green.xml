<testsuite name="Mocha Tests" tests="5" failures="0" errors="0" skipped="1" timestamp="Fri, 25 Dec 2026 12:22:44 GMT" time="0.006">
<testcase classname="cart" name="adds up" file="/home/ci/shop/cart.test.js" time="0"/>
<testcase classname="cart" name="takes a coupon" file="/home/ci/shop/cart.test.js" time="0"/>
<testcase classname="cart" name="takes a coupon" file="/home/ci/shop/cart.test.js" time="0"/>
<testcase classname="cart" name="prints a receipt" file="/home/ci/shop/cart.test.js" time="0"><skipped/></testcase>
<testcase classname="tax" name="has a rate" file="/home/ci/shop/tax.test.js" time="0"/>
</testsuite>
