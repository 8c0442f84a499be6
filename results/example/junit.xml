<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="gemmprof" tests="4" skipped="0" failures="0" errors="0">
    <testsuite name="squares" tests="4" skipped="0" errors="0" failures="0">
        <testcase name="1024x1024x1024_half_NN" classname="gemmprof.builtin" time="5.048">
            <system-out>5.875 us</system-out>
        </testcase>
        <testcase name="1024x1024x1024_float_NN" classname="gemmprof.builtin" time="4.098">
            <system-out>60.91 us</system-out>
        </testcase>
        <testcase name="4096x4096x4096_half_NN" classname="gemmprof.builtin" time="3.935">
            <system-out>179 us</system-out>
        </testcase>
        <testcase name="4096x4096x4096_float_NN" classname="gemmprof.builtin" time="3.917">
            <system-out>2.68 ms</system-out>
        </testcase>
    </testsuite>
</testsuites>
