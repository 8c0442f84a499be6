<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="gemmprof" tests="4" skipped="0" failures="0" errors="0">
    <testsuite name="squares" tests="4" skipped="0" errors="0" failures="0">
        <testcase name="1024x1024x1024_half_NN" classname="gemmprof.builtin" time="10.334">
            <system-out>5.842 us (error 1.00x)</system-out>
        </testcase>
        <testcase name="1024x1024x1024_float_NN" classname="gemmprof.builtin" time="9.879">
            <system-out>59.87 us (error 23x)</system-out>
        </testcase>
        <testcase name="4096x4096x4096_half_NN" classname="gemmprof.builtin" time="9.737">
            <system-out>179.5 us (error 1.00x)</system-out>
        </testcase>
        <testcase name="4096x4096x4096_float_NN" classname="gemmprof.builtin" time="9.709">
            <system-out>2.669 ms (error 44x)</system-out>
        </testcase>
    </testsuite>
</testsuites>
