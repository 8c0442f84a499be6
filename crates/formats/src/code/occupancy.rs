//! How many waves a kernel's registers and shared memory let one SIMD hold. A unit has four SIMDs on both vendors.

const SIMDS: u64 = 4;

/// What a kernel asks of a unit.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    /// For each thread.
    pub registers: u64,
    /// For each workgroup, without what is added at the launch.
    pub shared_bytes: u64,
    /// In a workgroup, if the code states them.
    pub threads: Option<u64>,
}

pub(super) struct Occupancy {
    waves_per_simd: f64,
    most: f64,
}

pub(super) struct AmdUnit {
    /// A descriptor counts registers in steps of this many.
    pub encoding_granule: u64,
    /// VGPRs and AGPRs are allotted from one pool.
    pub has_one_register_file: bool,
    allotment_granule: u64,
    registers: u64,
    most_waves: u64,
    wave_size: u64,
    shared_bytes: u64,
    is_limited_by_sgprs: bool,
}

impl AmdUnit {
    pub fn of(arch: &str, is_wave32: bool) -> Option<Self> {
        let cdna = Self {
            encoding_granule: 8,
            has_one_register_file: true,
            allotment_granule: 8,
            registers: 512,
            most_waves: 8,
            wave_size: 64,
            shared_bytes: 64 << 10,
            is_limited_by_sgprs: true,
        };
        // The figures are for 32 threads a wave. A wave of 64 takes two registers for each of its own.
        let halves = if is_wave32 { 1 } else { 2 };
        let rdna = |registers: u64, granule: u64| Self {
            encoding_granule: 8 / halves,
            has_one_register_file: false,
            allotment_granule: granule / halves,
            registers: registers / halves,
            most_waves: 16,
            wave_size: 32 * halves,
            shared_bytes: 128 << 10,
            is_limited_by_sgprs: false,
        };
        Some(match arch {
            "gfx900" | "gfx906" | "gfx908" => Self {
                encoding_granule: 4,
                has_one_register_file: false,
                allotment_granule: 4,
                registers: 256,
                most_waves: 10,
                ..cdna
            },
            "gfx90a" | "gfx940" | "gfx941" | "gfx942" => cdna,
            "gfx950" => Self {
                shared_bytes: 160 << 10,
                ..cdna
            },
            "gfx1100" | "gfx1101" | "gfx1151" | "gfx1200" | "gfx1201" => rdna(1536, 24),
            "gfx1030" | "gfx1031" | "gfx1032" | "gfx1102" | "gfx1103" | "gfx1150" => rdna(1024, 16),
            _ => return None,
        })
    }
}

pub(super) fn on_amd(unit: &AmdUnit, demand: Demand, sgprs: u64) -> Occupancy {
    let by_registers = unit.registers / demand.registers.next_multiple_of(unit.allotment_granule);
    let mut waves = unit.most_waves.min(by_registers);
    if unit.is_limited_by_sgprs {
        waves = waves.min(match sgprs {
            ..=80 => 10,
            81..=88 => 9,
            89..=100 => 8,
            _ => 7,
        });
    }
    if let (Some(groups), Some(threads)) = (
        unit.shared_bytes.checked_div(demand.shared_bytes),
        demand.threads,
    ) {
        waves = waves.min((groups * threads.div_ceil(unit.wave_size)).div_ceil(SIMDS));
    }
    Occupancy {
        waves_per_simd: waves as f64,
        most: unit.most_waves as f64,
    }
}

/// Without the size of a block, only the registers can be taken into account.
pub(super) fn on_nvidia(capability: u64, demand: Demand) -> Option<Occupancy> {
    let (most_warps, most_blocks, shared_kib): (u64, u64, u64) = match capability {
        70 => (64, 32, 96),
        75 => (32, 16, 64),
        80 => (64, 32, 164),
        86 => (48, 16, 100),
        87 => (48, 16, 164),
        89 | 120 | 121 => (48, 24, 100),
        90 | 100 | 103 => (64, 32, 228),
        _ => return None,
    };
    let by_registers = SIMDS * (512 / demand.registers.max(1).next_multiple_of(8));
    let mut warps = most_warps.min(by_registers);
    if let Some(threads @ 1..) = demand.threads {
        // The driver keeps 1 KiB of each block's shared memory, which from sm_90 the cubin already counts.
        let reserved = if (80..90).contains(&capability) {
            1024
        } else {
            0
        };
        let by_shared = (shared_kib << 10)
            / (demand.shared_bytes + reserved)
                .max(1)
                .next_multiple_of(128);
        let block_warps = threads.div_ceil(32);
        warps = block_warps * (warps / block_warps).min(by_shared).min(most_blocks);
    }
    Some(Occupancy {
        waves_per_simd: warps as f64 / SIMDS as f64,
        most: (most_warps / SIMDS) as f64,
    })
}

impl Occupancy {
    pub fn values(&self) -> [(String, f64); 2] {
        let share = self.waves_per_simd / self.most;
        [
            ("waves_per_simd".into(), self.waves_per_simd),
            ("occupancy_limit_pct".into(), 100.0 * share),
        ]
    }
}
