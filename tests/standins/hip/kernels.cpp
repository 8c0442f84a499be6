// No device code runs. For each kernel the fake runs the function of that name that was compiled for the host.
#include <cxxabi.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <map>
#include <thread>

#include "fake.h"

// gemmprof's own kernels, compiled as they stand for a launch of one wave of one lane.
#define __HIP__
constexpr int warpSize = 1;
constexpr struct { unsigned x; } threadIdx{0}, blockIdx{0}, blockDim{1}, gridDim{1};
template <class T> T __shfl_down(T value, unsigned) { return value; }
template <class T> void atomicAdd(T *total, T value) { *total += value; }
template <class T> void atomicMin(T *bound, T value) { *bound = std::min(*bound, value); }
template <class T> void atomicMax(T *bound, T value) { *bound = std::max(*bound, value); }

static long long wall_clock64() {
    std::this_thread::sleep_for(std::chrono::microseconds(20));
    return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(10);
}

#include "helpers.cu"

// The runtime's own, behind hipMemset and hipMemcpy.
static void fill_buffer(char *to, const char *pattern, u32 words, u32 word_bytes, char *end) {
    for (size_t bytes = words * word_bytes; to < end; to += bytes) memcpy(to, pattern, bytes);
}

static void copy_buffer(const char *from, char *to, u64 bytes) { memmove(to, from, bytes); }

static void nothing() {}

template <auto kernel> static void as_one_thread(Extent, Extent, const void *arguments) { with_arguments(kernel, arguments)(); }

static auto &runners = *new std::map<std::string, Runner>{
    {"harness_fill", as_one_thread<harness_fill>},
    {"harness_first_change", as_one_thread<harness_first_change>},
    {"harness_compare", as_one_thread<harness_compare>},
    {"harness_hold", as_one_thread<harness_hold>},
    {"harness_evict", as_one_thread<nothing>},
    {"harness_stamp", as_one_thread<harness_stamp>},
    {"gemmprof_call_begins", as_one_thread<gemmprof_call_begins>},
    {"gemmprof_call_ends", as_one_thread<gemmprof_call_ends>},
    {"__amd_rocclr_fillBufferAligned", as_one_thread<fill_buffer>},
    {"__amd_rocclr_copyBuffer", as_one_thread<copy_buffer>},
    {"__amd_rocclr_initHeap", as_one_thread<nothing>},
};

void standin_register(void *function, Runner runner) {
    if (Dl_info symbol; dladdr(function, &symbol) && symbol.dli_sname) runners[symbol.dli_sname] = runner;
}

bool run_on_host(const std::string &name, Extent grid, Extent block, const void *arguments) {
    const auto found = runners.find(name);
    return found != runners.end() && (found->second(grid, block, arguments), true);
}

std::string demangled(const std::string &name) { return abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr) ?: name; }
