<testsuite name="Mocha Tests" tests="4" failures="0" errors="1" skipped="0" timestamp="Fri, 25 Dec 2026 12:24:10 GMT" time="0.004">
<testcase classname="cart" name="adds up" file="/home/ci/shop/cart.test.js" time="0"/>
<testcase classname="cart" name="takes a coupon" file="/home/ci/shop/cart.test.js" time="0"/>
<testcase classname="cart" name="takes a coupon" file="/home/ci/shop/cart.test.js" time="0"/>
<testcase classname="cart" name="prints a receipt" file="/home/ci/shop/cart.test.js" time="0"><skipped/></testcase>
<testcase classname="tax" name="&#x22;before all&#x22; hook for &#x22;has a rate&#x22;" file="/home/ci/shop/tax.test.js" time="0"><failure>no rates
Error: no rates
    at Context.&#x3C;anonymous&#x3E; (tax.test.js:3:73)
    at process.processImmediate (node:internal/timers:483:21)</failure></testcase>
</testsuite>
