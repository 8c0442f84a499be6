// As much of HIP's device language as the template and the tests use, for a host compiler.
#pragma once
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <ucontext.h>

#include <vector>

#include "fake.h"

#undef __global__
#undef __device__
#undef __shared__
#define __global__
#define __device__
// Blocks run one after another, on the thread of their queue.
#define __shared__ static thread_local
#define STANDIN_TWIN

// It has the real one's name, since that is a part of a kernel's.
struct __half {
    _Float16 value;
    __half(float from) : value(from) {}
    operator float() const { return value; }
};

namespace {

thread_local Extent threadIdx, blockIdx, blockDim, gridDim;

// The threads of one block each have a stack of their own, so that they can wait for each other.
struct Fiber {
    ucontext_t context;
    bool is_done;
    char stack[32 << 10];
};
thread_local ucontext_t scheduler;
thread_local Fiber *running;
thread_local std::function<void()> thread_work;

void __syncthreads() { swapcontext(&running->context, &scheduler); }

void run_block() {
    const unsigned count = blockDim.x * blockDim.y * blockDim.z;
    thread_local std::vector<Fiber> fibers;
    if (fibers.size() < count) fibers.resize(count);
    for (unsigned number = 0; number < count; number++) {
        Fiber &fiber = fibers[number];
        fiber.is_done = false;
        getcontext(&fiber.context);
        fiber.context.uc_stack = {.ss_sp = fiber.stack, .ss_size = sizeof fiber.stack};
        fiber.context.uc_link = &scheduler;
        makecontext(&fiber.context, [] { thread_work(), running->is_done = true; }, 0);
    }
    while (!fibers.front().is_done) {
        for (unsigned number = 0; number < count; number++) {
            threadIdx = {number % blockDim.x, number / blockDim.x % blockDim.y, number / (blockDim.x * blockDim.y)};
            running = &fibers[number];
            if (!running->is_done) swapcontext(&scheduler, &running->context);
        }
    }
}

template <auto kernel> void run_grid(Extent grid, Extent block, const void *arguments) {
    gridDim = grid, blockDim = block, thread_work = with_arguments(kernel, arguments);
    for (blockIdx.z = 0; blockIdx.z < grid.z; blockIdx.z++)
        for (blockIdx.y = 0; blockIdx.y < grid.y; blockIdx.y++)
            for (blockIdx.x = 0; blockIdx.x < grid.x; blockIdx.x++) run_block();
}

template <auto kernel> bool is_registered = (standin_register((void *)kernel, run_grid<kernel>), true);

// Takes the place of `kernel<<<...>>>`, and is never called. To be named here registers the kernel when the twin is loaded.
template <auto kernel> auto chevrons() { return is_registered<kernel> ? kernel : nullptr; }

}  // namespace
