// The harness's own kernels. The types and the arithmetic repeat those of ../element.rs, ../pattern.rs and
// ../check/findings.rs, bit for bit. It needs no CUDA toolkit: `./compile` turns it into helpers.ptx with clang.
// On an AMD GPU, hipRTC compiles it when a worker starts.

#define DEVICE static __attribute__((device, always_inline))
#define KERNEL extern "C" __attribute__((global)) void

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

enum Element : u32 { DOUBLE, FLOAT, HALF, BF16, E4M3, E5M2, INT8, INT32 };
enum Values : u32 { BLANK, UNIFORM, SIGNS, FACTORS };

struct Matrix {
    u64 address, rows, columns, leading, batch;
    Element element;
};

struct Classes {
    u32 seed, count;
};

struct Pattern {
    Element element;
    Values values;
    u32 seed;
    float amplitude;
    u32 thinning;
    Classes outer, inner, batch;
    bool is_transposed;
};

struct Cell {
    double value, allowance, typical_error;
};

struct Findings {
    u64 wrong, unwritten, not_finite, zero, first[3], last[3], depth, worst;
    double errors, scaled_errors, values;
};

struct Stamp {
    u64 cycles, nanoseconds;
};

constexpr u32 SPREAD = 0x9e3779b9;
constexpr u32 OFFSET_BITS = 40;
// A warp takes this many rows of one column at a time.
constexpr u32 STRETCH = 1024;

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

// Elements

DEVICE u32 bytes_of(Element element) {
    if (element == DOUBLE) return 8;
    if (element == FLOAT || element == INT32) return 4;
    return element == HALF || element == BF16 ? 2 : 1;
}

DEVICE u64 blank_bits(Element element) { return 0x7f7f7f7f7f7f7f7full >> (64 - 8 * bytes_of(element)); }

DEVICE u32 encode_narrow(float value, u32 exponent_bits, u32 fraction_bits) {
    u32 bits = __builtin_bit_cast(u32, value), dropped_bits = 23 - fraction_bits;
    u32 rounded = ((bits & 0x7fffffff) + (1u << (dropped_bits - 1))) >> dropped_bits;
    u32 exponent_offset = (128 - (1u << (exponent_bits - 1))) << fraction_bits;
    if (rounded < exponent_offset + (1u << fraction_bits)) return 0;
    return (bits >> 31) << (exponent_bits + fraction_bits) | (rounded - exponent_offset);
}

DEVICE u64 encode(Element element, float value) {
    switch (element) {
    case DOUBLE: return __builtin_bit_cast(u64, __builtin_truncf(value) != value ? value * 0.999999 : double(value));
    case FLOAT: return __builtin_bit_cast(u32, value);
    case HALF: return encode_narrow(value, 5, 10);
    case BF16: return encode_narrow(value, 8, 7);
    case E4M3: return encode_narrow(value, 4, 3);
    case E5M2: return encode_narrow(value, 5, 2);
    case INT8: return u8(int(value));
    default: return u32(int(value));
    }
}

DEVICE double decode(Element element, u64 bits) {
    switch (element) {
    case DOUBLE: return __builtin_bit_cast(double, bits);
    case FLOAT: return __builtin_bit_cast(float, u32(bits));
    case HALF: return decode_half(bits);
    case BF16: return __builtin_bit_cast(float, u32(bits) << 16);
    // Moved into a half's fields, its exponent is 8 too small.
    case E4M3: return (bits & 127) == 127 ? __builtin_nanf("") : 256 * decode_half((bits & 128) << 8 | (bits & 127) << 7);
    case E5M2: return decode_half(bits << 8);
    case INT8: return (signed char)bits;
    default: return int(bits);
    }
}

DEVICE u64 load(const Matrix &matrix, u64 offset) {
    switch (bytes_of(matrix.element)) {
    case 1: return ((const u8 *)matrix.address)[offset];
    case 2: return ((const u16 *)matrix.address)[offset];
    case 4: return ((const u32 *)matrix.address)[offset];
    default: return ((const u64 *)matrix.address)[offset];
    }
}

DEVICE void store(const Matrix &matrix, u64 offset, u64 bits) {
    switch (bytes_of(matrix.element)) {
    case 1: ((u8 *)matrix.address)[offset] = bits; break;
    case 2: ((u16 *)matrix.address)[offset] = bits; break;
    case 4: ((u32 *)matrix.address)[offset] = bits; break;
    default: ((u64 *)matrix.address)[offset] = bits;
    }
}

// Patterns

DEVICE u32 mix(u32 bits) {
    bits = (bits ^ bits >> 16) * 0x85ebca6b;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35;
    return bits ^ bits >> 16;
}

DEVICE u32 class_of(Classes classes, u32 index) {
    if (classes.count == 0) return index;
    u32 order = mix(classes.seed + (index >> __builtin_ctz(classes.count)));
    return (index * (order | 1) + (order >> 16)) & (classes.count - 1);
}

DEVICE u64 bits_of(const Pattern &pattern, u32 batch, u32 outer, u32 inner) {
    if (pattern.values == BLANK) return blank_bits(pattern.element);
    u32 step = mix((pattern.seed + batch * SPREAD) ^ mix(inner));
    u32 random = mix(step + outer * SPREAD);
    float value = int(random) / 2147483648.0f;
    if (pattern.values == SIGNS) value = random >> 31 ? -1.0f : 1.0f;
    if (pattern.values == FACTORS) value = 0.5f + (random >> 16) * (3.0f / 524288.0f);
    bool is_thinned_out = (outer + step) & (pattern.thinning - 1);
    return encode(pattern.element, is_thinned_out ? 0.0f : value * pattern.amplitude);
}

struct Place {
    u32 row, column, batch;
    u64 offset;
};

DEVICE u64 bits_at(const Pattern &pattern, Place place) {
    u32 outer = pattern.is_transposed ? place.column : place.row;
    u32 inner = pattern.is_transposed ? place.row : place.column;
    return bits_of(pattern, class_of(pattern.batch, place.batch), class_of(pattern.outer, outer), class_of(pattern.inner, inner));
}

// Shares the matrix's elements among all threads.
template <class Visit> DEVICE void for_each(const Matrix &matrix, Visit visit) {
    u64 stretches = (matrix.rows + STRETCH - 1) / STRETCH;
    for (u64 task = thread() / WARP; task < stretches * matrix.columns * matrix.batch; task += threads() / WARP) {
        u64 position = task / stretches;
        u32 top = task % stretches * STRETCH, bottom = least<u64>(top + STRETCH, matrix.rows);
        u32 column = position % matrix.columns, batch = position / matrix.columns;
#pragma nounroll
        for (u32 row = top + lane(); row < bottom; row += WARP)
            visit(Place{row, column, batch, position * matrix.leading + row});
    }
}

KERNEL harness_fill(Matrix matrix, Pattern pattern) {
    for_each(matrix, [&](Place place) { store(matrix, place.offset, bits_at(pattern, place)); });
}

KERNEL harness_first_change(Matrix matrix, Pattern pattern, u64 *first) {
    u64 own = ~0ull;
    for_each(matrix, [&](Place place) {
        if (load(matrix, place.offset) != bits_at(pattern, place)) own = least(own, place.offset);
    });
    if (own != ~0ull) lower_to(first, own);
}

// One warp works out each sum.
KERNEL harness_products(Pattern a, Pattern b, u32 depth, double *sums) {
    u32 rows = a.outer.count, columns = b.outer.count;
    for (u32 cell = thread() / WARP; cell < rows * columns * a.batch.count; cell += threads() / WARP) {
        u32 row = cell % rows, column = cell / rows % columns, batch = cell / (rows * columns);
        double sum = 0;
#pragma nounroll
        for (u32 k = lane(); k < depth; k += WARP)
            sum += decode(a.element, bits_of(a, batch, row, k)) * decode(b.element, bits_of(b, batch, column, k));
        sum = warp_sum(sum);
        if (lane() == 0) sums[cell] = sum;
    }
}

KERNEL harness_compare(Matrix d, Classes rows, Classes columns, Classes batch, const Cell *cells, Findings *all) {
    Findings own = {.first = {~0ull, ~0ull, ~0ull}};
    for_each(d, [&](Place place) {
        u32 column = class_of(batch, place.batch) * columns.count + class_of(columns, place.column);
        Cell cell = cells[column * rows.count + class_of(rows, place.row)];
        if (cell.allowance == __builtin_inf()) return;
        u64 bits = load(d, place.offset);
        double found = decode(d.element, bits);
        bool is_finite = __builtin_fabs(found) < __builtin_inf(), is_blank = bits == blank_bits(d.element);
        double error = is_finite ? __builtin_fabs(found - cell.value) : __builtin_inf();
        u64 rank = __builtin_bit_cast(u32, float(error / cell.allowance)) >> 7;
        own.worst = greatest(own.worst, rank << OFFSET_BITS | place.offset);
        double scaled_error = error / cell.typical_error;
        own.errors += error * error;
        own.scaled_errors += scaled_error * scaled_error;
        own.values += cell.value * cell.value;
        if (error <= cell.allowance) return;
        own.wrong += 1;
        own.unwritten += is_blank;
        own.not_finite += !is_blank && !is_finite;
        own.zero += found == 0;
        u64 indices[3] = {place.row, place.column, place.batch};
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            own.first[axis] = least(own.first[axis], indices[axis]);
            own.last[axis] = greatest(own.last[axis], indices[axis]);
        }
        own.depth = greatest(own.depth, least(d.rows - 1 - place.row, d.columns - 1 - place.column));
    });

    double errors = warp_sum(own.errors), scaled_errors = warp_sum(own.scaled_errors), values = warp_sum(own.values);
    for (u32 distance = WARP / 2; distance; distance /= 2) own.worst = greatest(own.worst, from_lane(own.worst, distance));
    if (lane() == 0) {
        add_to(&all->errors, errors);
        add_to(&all->scaled_errors, scaled_errors);
        add_to(&all->values, values);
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
