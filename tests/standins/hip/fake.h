// What the fake HSA, the kernels that it runs and the tests' host code know of each other.
#pragma once
#include <cstdint>
#include <functional>
#include <string>
#include <tuple>

struct Extent {
    unsigned x, y, z;
};

// Runs a launch to its end, given the arguments as the runtime has laid them out.
using Runner = void (*)(Extent grid, Extent block, const void *arguments);

// False if there is no kernel of this mangled name.
bool run_on_host(const std::string &name, Extent grid, Extent block, const void *arguments);

std::string demangled(const std::string &name);

extern "C" {
// Makes this the way to run the kernel that has the name of this function.
void standin_register(void *function, Runner runner);

// The process that allocated this memory.
int standin_owner_of(const void *memory);
}

// Each argument lies at the next multiple of its alignment.
template <class T> T take_argument(uintptr_t &place) {
    place = (place + alignof(T) - 1) / alignof(T) * alignof(T) + sizeof(T);
    return *(const T *)(place - sizeof(T));
}

template <class... Parameters> std::function<void()> with_arguments(void (*kernel)(Parameters...), const void *arguments) {
    [[maybe_unused]] auto place = uintptr_t(arguments);
    return [kernel, taken = std::tuple<Parameters...>{take_argument<Parameters>(place)...}] { std::apply(kernel, taken); };
}
