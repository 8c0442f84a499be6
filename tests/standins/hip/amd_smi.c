// libamd_smi, of the version $STANDIN_AMD_SMI, for HIP's devices. Device n runs at 1500 + n MHz and draws 400 W.
// Under the fault `hot`, its count of ticks that were throttled by heat grows all the time.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PUT(type, offset, value) *(type *)(table + (offset)) = (value)

static int version(void) { return atoi(getenv("STANDIN_AMD_SMI")); }

int amdsmi_init(uint64_t flags) { return flags != 2; }

int amdsmi_get_lib_version(uint32_t *numbers) { return *numbers = version(), 0; }

// As in common.sh.
int amdsmi_get_processor_handle_from_bdf(uint64_t address, uintptr_t *handle) {
    *handle = 1 + ((address >> 8) - 0xa5) / 16;
    return address % 0x1000 != 0x500;
}

int amdsmi_get_gpu_metrics_info(uintptr_t handle, char *table) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const double seconds = now.tv_sec + now.tv_nsec / 1e9;
    const int is_wide = version() >= 27, ticks = is_wide ? 440 : 424;
    memset(table, 0xff, ticks);
    PUT(uint16_t, 6, 61);
    PUT(uint64_t, 24, 400 * seconds / 15.3e-6);
    PUT(uint16_t, 54, 1500 + handle - 1);
    PUT(uint16_t, is_wide ? 128 : 120, 400);
    PUT(uint64_t, ticks, 1e3 * seconds);
    PUT(uint64_t, ticks + 24, strcmp(getenv("STANDIN_FAULT") ?: "", "hot") ? 0 : 1e3 * seconds);
    return 0;
}
