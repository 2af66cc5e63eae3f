<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="5" failures="0" errors="0" time="3.162">
  <testsuite name="cart" errors="0" failures="0" skipped="1" timestamp="2026-12-25T12:22:35" time="1.848" tests="4">
    <testcase classname="cart adds up" name="cart adds up" time="0.019">
    </testcase>
    <testcase classname="cart takes a coupon" name="cart takes a coupon" time="0.001">
    </testcase>
    <testcase classname="cart takes a coupon" name="cart takes a coupon" time="0.004">
    </testcase>
    <testcase classname="cart prints a receipt" name="cart prints a receipt" time="0">
      <skipped/>
    </testcase>
  </testsuite>
  <testsuite name="tax" errors="0" failures="0" skipped="0" timestamp="2026-12-25T12:22:37" time="0.411" tests="1">
    <testcase classname="tax has a rate" name="tax has a rate" time="0.008">
    </testcase>
  </testsuite>
</testsuites>