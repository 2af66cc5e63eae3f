<testsuite name="Mocha Tests" tests="5" failures="0" errors="2" skipped="1" timestamp="Fri, 25 Dec 2026 12:24:03 GMT" time="0.009">
<testcase classname="cart" name="adds up" file="/home/ci/shop/cart.test.js" time="0.003"><failure>Expected values to be strictly equal:

4 !== 5


      + expected - actual

      -4
      +5
      
AssertionError [ERR_ASSERTION]: Expected values to be strictly equal:

4 !== 5

    at Context.&#x3C;anonymous&#x3E; (cart.test.js:4:30)
    at process.processImmediate (node:internal/timers:483:21)</failure></testcase>
<testcase classname="cart" name="takes a coupon" file="/home/ci/shop/cart.test.js" time="0"/>
<testcase classname="cart" name="takes a coupon" file="/home/ci/shop/cart.test.js" time="0.001"><failure>the second coupon was refused

      + expected - actual

      -false
      +true
      
AssertionError [ERR_ASSERTION]: the second coupon was refused
    at Context.&#x3C;anonymous&#x3E; (cart.test.js:6:37)
    at process.processImmediate (node:internal/timers:483:21)</failure></testcase>
<testcase classname="cart" name="prints a receipt" file="/home/ci/shop/cart.test.js" time="0"><skipped/></testcase>
<testcase classname="tax" name="has a rate" file="/home/ci/shop/tax.test.js" time="0"/>
</testsuite>
