<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="5" failures="2" errors="0" time="0.723">
  <testsuite name="cart" errors="0" failures="2" skipped="1" timestamp="2026-12-25T12:24:00" time="0.313" tests="4">
    <testcase classname="cart adds up" name="cart adds up" time="0.021">
      <failure>assert.strictEqual(received, expected)

Expected value to strictly be equal to:
  5
Received:
  4
    at Object.strictEqual (/home/ci/shop/cart.test.js:4:30)
    at Promise.finally.completed (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1834:28)
    at new Promise (&lt;anonymous&gt;)
    at callAsyncCircusFn (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1774:10)
    at _callCircusTest (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1167:40)
    at _runTestInContext (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1103:3)
    at runTestWithContext (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:996:5)
    at _runTestsForDescribeBlockOnce (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1008:11)
    at _runTestsForDescribeBlock (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at _runTestsForDescribeBlockOnce (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1003:11)
    at _runTestsForDescribeBlock (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at run (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:789:3)
    at runAndTransformResultsToJestFormat (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:2300:21)
    at jestAdapter (/home/ci/shop/node_modules/jest-circus/build/runner.js:111:19)
    at runTestInternal (/home/ci/shop/node_modules/jest-runner/build/index.js:247:16)
    at runTest (/home/ci/shop/node_modules/jest-runner/build/index.js:315:7)</failure>
    </testcase>
    <testcase classname="cart takes a coupon" name="cart takes a coupon" time="0.001">
    </testcase>
    <testcase classname="cart takes a coupon" name="cart takes a coupon" time="0.003">
      <failure>assert(received)

Expected value to be equal to:
  true
Received:
  false

Message:
  the second coupon was refused
    at Object.ok (/home/ci/shop/cart.test.js:6:37)
    at Promise.finally.completed (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1834:28)
    at new Promise (&lt;anonymous&gt;)
    at callAsyncCircusFn (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1774:10)
    at _callCircusTest (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1167:40)
    at _runTestInContext (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1103:3)
    at runTestWithContext (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:996:5)
    at _runTestsForDescribeBlockOnce (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1008:11)
    at _runTestsForDescribeBlock (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at _runTestsForDescribeBlockOnce (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1003:11)
    at _runTestsForDescribeBlock (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at run (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:789:3)
    at runAndTransformResultsToJestFormat (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:2300:21)
    at jestAdapter (/home/ci/shop/node_modules/jest-circus/build/runner.js:111:19)
    at runTestInternal (/home/ci/shop/node_modules/jest-runner/build/index.js:247:16)
    at runTest (/home/ci/shop/node_modules/jest-runner/build/index.js:315:7)</failure>
    </testcase>
    <testcase classname="cart prints a receipt" name="cart prints a receipt" time="0">
      <skipped/>
    </testcase>
  </testsuite>
  <testsuite name="tax" errors="0" failures="0" skipped="0" timestamp="2026-12-25T12:24:00" time="0.144" tests="1">
    <testcase classname="tax has a rate" name="tax has a rate" time="0.007">
    </testcase>
  </testsuite>
</testsuites>