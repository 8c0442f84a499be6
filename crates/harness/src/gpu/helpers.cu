// The harness's own kernels. They fill and compare as ../host.rs and ../findings.rs do, from tables that the host has
// made. It needs no CUDA toolkit: `./compile` turns it into helpers.ptx with clang.
// On an AMD GPU, hipRTC compiles it when a worker starts.

#define DEVICE static __attribute__((device, always_inline))
#define KERNEL extern "C" __attribute__((global)) void

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

// How D's elements are read. Any other value stands for a byte, whose value is looked up.
enum Reading : u32 { DOUBLE, FLOAT, HALF, BF16, INT32 };

// Each of its copies lies `distance` bytes below the one before.
struct Matrix {
    u64 address, rows, columns, leading, batch, width, copies, distance;
};

struct Axis {
    const u16 *kinds;
    u64 stride;
};

struct Table {
    u64 entries;
    Axis rows, columns, batch;
};

struct Cell {
    double value, allowance, typical_error, least_error;
};

struct Findings {
    u64 wrong, unwritten, not_finite, zero, first[3], last[3], depth, worst;
    double errors, scaled_errors, values, least_errors;
};

struct Stamp {
    u64 cycles, nanoseconds;
};

constexpr u32 OFFSET_BITS = 40;
// A warp takes this many rows of one column at a time.
constexpr u32 STRETCH = 1024;
// The units of a column that one prefetch is counted on to bring.
constexpr u32 SECTOR = 8;

// What NVIDIA and AMD spell differently

#ifdef __HIP__

#define WARP u32(warpSize)

DEVICE u32 lane() { return threadIdx.x % WARP; }
DEVICE u32 thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
DEVICE u32 threads() { return gridDim.x * blockDim.x; }

// Only a hold's limit rests on this. The clock ticks at 100 MHz, or more slowly on older GPUs.
DEVICE u64 nanoseconds() { return 10 * wall_clock64(); }

template <class T> DEVICE void add_to(T *total, T value) { atomicAdd(total, value); }
DEVICE void lower_to(u64 *bound, u64 value) { atomicMin(bound, value); }
DEVICE void raise_to(u64 *bound, u64 value) { atomicMax(bound, value); }

DEVICE u64 from_lane(u64 value, u32 distance) { return __shfl_down(value, distance); }

DEVICE float decode_half(u16 bits) { return __builtin_bit_cast(_Float16, bits); }

DEVICE void prefetch(u64) {}

DEVICE u32 any_bits(const u32 *four) { return four[0] | four[1] | four[2] | four[3]; }

#else

constexpr u32 WARP = 32;

DEVICE u32 lane() { return __nvvm_read_ptx_sreg_tid_x() % WARP; }
DEVICE u32 thread() { return __nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x(); }
DEVICE u32 threads() { return __nvvm_read_ptx_sreg_nctaid_x() * __nvvm_read_ptx_sreg_ntid_x(); }

DEVICE u64 nanoseconds() {
    u64 now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

template <class T> DEVICE void add_to(T *total, T value) { __atomic_fetch_add(total, value, __ATOMIC_RELAXED); }
DEVICE void lower_to(u64 *bound, u64 value) { __atomic_fetch_min(bound, value, __ATOMIC_RELAXED); }
DEVICE void raise_to(u64 *bound, u64 value) { __atomic_fetch_max(bound, value, __ATOMIC_RELAXED); }

// The value of the lane that is this many further on.
DEVICE u64 from_lane(u64 value, u32 distance) {
    u32 low = __nvvm_shfl_sync_down_i32(~0u, u32(value), distance, WARP - 1);
    u32 high = __nvvm_shfl_sync_down_i32(~0u, u32(value >> 32), distance, WARP - 1);
    return u64(high) << 32 | low;
}

DEVICE float decode_half(u16 bits) {
    float value;
    asm("{ .reg .b16 h; mov.b16 h, %1; cvt.f32.f16 %0, h; }" : "=f"(value) : "h"(bits));
    return value;
}

DEVICE void prefetch(u64 address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// Reads four words through the L2 cache.
DEVICE u32 any_bits(const u32 *four) {
    u32 x, y, z, w;
    asm("ld.global.cg.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "l"(four));
    return x | y | z | w;
}

#endif

template <class T> DEVICE T least(T a, T b) { return a < b ? a : b; }
template <class T> DEVICE T greatest(T a, T b) { return a > b ? a : b; }

// Only the first lane gets the whole sum.
DEVICE double warp_sum(double value) {
    for (u32 distance = WARP / 2; distance; distance /= 2)
        value += __builtin_bit_cast(double, from_lane(__builtin_bit_cast(u64, value), distance));
    return value;
}

// Filling and comparing

DEVICE u64 load(u64 address, u64 width, u64 offset) {
    switch (width) {
    case 1: return ((const u8 *)address)[offset];
    case 2: return ((const u16 *)address)[offset];
    case 4: return ((const u32 *)address)[offset];
    default: return ((const u64 *)address)[offset];
    }
}

DEVICE void store(u64 address, u64 width, u64 offset, u64 bits) {
    switch (width) {
    case 1: ((u8 *)address)[offset] = bits; break;
    case 2: ((u16 *)address)[offset] = bits; break;
    case 4: ((u32 *)address)[offset] = bits; break;
    default: ((u64 *)address)[offset] = bits;
    }
}

DEVICE double decode(Reading reading, const double *values, u64 bits) {
    switch (reading) {
    case DOUBLE: return __builtin_bit_cast(double, bits);
    case FLOAT: return __builtin_bit_cast(float, u32(bits));
    case HALF: return decode_half(bits);
    case BF16: return __builtin_bit_cast(float, u32(bits) << 16);
    case INT32: return int(bits);
    default: return values[bits];
    }
}

DEVICE u64 offset_along(Axis axis, u32 index) { return (axis.kinds ? axis.kinds[index] : index) * axis.stride; }

// A unit of one copy of a matrix, with its entry in a table.
struct Place {
    u32 row, column, batch;
    u64 address, offset, entry;
};

// Shares the matrix's units among all threads.
template <class Visit> DEVICE void for_each(const Matrix &matrix, const Table &table, bool reads, Visit visit) {
    u64 stretches = (matrix.rows + STRETCH - 1) / STRETCH, positions = matrix.columns * matrix.batch;
    for (u64 task = thread() / WARP; task < stretches * positions * matrix.copies; task += threads() / WARP) {
        u64 position = task / stretches % positions, address = matrix.address - task / stretches / positions * matrix.distance;
        u32 top = task % stretches * STRETCH, bottom = least<u64>(top + STRETCH, matrix.rows);
        u32 column = position % matrix.columns, batch = position / matrix.columns;
        u64 entries = offset_along(table.columns, column) + offset_along(table.batch, batch);
        // A warp would otherwise wait for memory at each step down its stretch.
#pragma nounroll
        for (u32 row = top + lane() * SECTOR; reads && row < bottom; row += WARP * SECTOR)
            prefetch(address + (position * matrix.leading + row) * matrix.width);
#pragma nounroll
        for (u32 row = top + lane(); row < bottom; row += WARP)
            visit(Place{row, column, batch, address, position * matrix.leading + row, entries + offset_along(table.rows, row)});
    }
}

KERNEL harness_fill(Matrix matrix, Table pattern) {
    for_each(matrix, pattern, false, [&](Place place) {
        store(place.address, matrix.width, place.offset, load(pattern.entries, matrix.width, place.entry));
    });
}

KERNEL harness_first_change(Matrix matrix, Table pattern, u64 *first) {
    u64 own = ~0ull;
    for_each(matrix, pattern, true, [&](Place place) {
        if (load(place.address, matrix.width, place.offset) != load(pattern.entries, matrix.width, place.entry))
            own = least(own, place.offset);
    });
    if (own != ~0ull) lower_to(first, own);
}

KERNEL harness_compare(Matrix d, Table expected, Reading reading, const double *values, u64 blank, u32 is_verdict_enough, Findings *all) {
    Findings own = {.first = {~0ull, ~0ull, ~0ull}};
    for_each(d, expected, true, [&](Place place) {
        u64 bits = load(place.address, d.width, place.offset);
        store(place.address, d.width, place.offset, blank);
        Cell cell = ((const Cell *)expected.entries)[place.entry];
        if (cell.allowance == __builtin_inf()) return;
        double found = decode(reading, values, bits), error = __builtin_fabs(found - cell.value);
        if (is_verdict_enough && error <= cell.allowance) return;
        u64 rank = (__builtin_bit_cast(u32, float(error / cell.allowance)) & 0x7fffffff) >> 7;
        own.worst = greatest(own.worst, rank << OFFSET_BITS | place.offset);
        double scaled_error = error / cell.typical_error;
        own.errors += error * error;
        own.scaled_errors += scaled_error * scaled_error;
        own.values += cell.value * cell.value;
        own.least_errors += cell.least_error * cell.least_error;
        if (error <= cell.allowance) return;
        own.wrong += 1;
        own.unwritten += bits == blank;
        own.not_finite += bits != blank && !(__builtin_fabs(found) < __builtin_inf());
        own.zero += found == 0;
        u64 indices[3] = {place.row, place.column, place.batch};
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            own.first[axis] = least(own.first[axis], indices[axis]);
            own.last[axis] = greatest(own.last[axis], indices[axis]);
        }
        own.depth = greatest(own.depth, least(d.rows - 1 - place.row, d.columns - 1 - place.column));
    });

    double errors = warp_sum(own.errors), scaled_errors = warp_sum(own.scaled_errors);
    double squares = warp_sum(own.values), least_errors = warp_sum(own.least_errors);
    for (u32 distance = WARP / 2; distance; distance /= 2) own.worst = greatest(own.worst, from_lane(own.worst, distance));
    // A warp that had no work has nothing to add.
    if (lane() == 0 && (own.worst || squares)) {
        add_to(&all->errors, errors);
        add_to(&all->scaled_errors, scaled_errors);
        add_to(&all->values, squares);
        add_to(&all->least_errors, least_errors);
        raise_to(&all->worst, own.worst);
    }
    if (own.wrong == 0) return;
    add_to(&all->wrong, own.wrong);
    add_to(&all->unwritten, own.unwritten);
    add_to(&all->not_finite, own.not_finite);
    add_to(&all->zero, own.zero);
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        lower_to(&all->first[axis], own.first[axis]);
        raise_to(&all->last[axis], own.last[axis]);
    }
    raise_to(&all->depth, own.depth);
}

// Timing

// Reads `length` times 16 bytes through the L2 cache.
KERNEL harness_evict(u32 *ballast, u64 length) {
    u32 all = 0;
    for (u64 index = thread(); index < length; index += threads()) {
        all |= any_bits(ballast + 4 * index);
    }
    // The ballast is all zeros, but the compiler cannot know that, and so keeps the loads.
    if (all) *ballast = all;
}

// Spins until the host has released this ticket, or the time is up.
KERNEL harness_hold(const volatile u64 *released, u64 ticket, u64 limit_ns) {
    for (u64 start = nanoseconds(); *released < ticket && nanoseconds() - start < limit_ns;) {
    }
}

#ifdef __HIP__

// The rate of AMD's wall clock varies by model, so no clock is worked out from it.
KERNEL harness_stamp(Stamp *) {}

// A profile shows these before and after the call that is to be picked out of it.
KERNEL gemmprof_call_begins() {}
KERNEL gemmprof_call_ends() {}

#else

// Each multiprocessor counts its own cycles, so many blocks are launched and only those on the first one write.
KERNEL harness_stamp(Stamp *stamp) {
    if (__nvvm_read_ptx_sreg_smid() != 0) return;
    // On some GPUs the timer moves only once a microsecond, so the cycles are read just as it does.
    u64 before = nanoseconds(), now;
    do now = nanoseconds();
    while (now == before);
    *stamp = {u64(__nvvm_read_ptx_sreg_clock64()), now};
}

#endif
