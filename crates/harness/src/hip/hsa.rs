//! What HIP does not state, such as any cache beyond the L2, from the HSA runtime beneath it.

use super::libraries;
use crate::gpu::driver::function;
use std::ffi::{c_int, c_void};

/// Of `hsa_agent_info_t`.
pub const AGENT_NAME: c_int = 0;
pub const AGENT_DEVICE: c_int = 17;
pub const AGENT_CACHE_SIZES: c_int = 18;
/// `HSA_DEVICE_TYPE_GPU`.
pub const GPU: u32 = 1;

type Visit = extern "C" fn(u64, *mut c_void) -> c_int;
type IterateAgents = unsafe extern "C" fn(Visit, *mut c_void) -> c_int;
type GetInfo = unsafe extern "C" fn(u64, c_int, *mut c_void) -> c_int;

pub struct Gpu {
    pub arch: String,
    /// The size of the last level, where it is known to be stated.
    pub cache_bytes: Option<usize>,
}

/// All of the machine's.
pub fn gpus() -> Option<Vec<Gpu>> {
    extern "C" fn collect(agent: u64, agents: *mut c_void) -> c_int {
        // SAFETY: it is the list below.
        unsafe { &mut *agents.cast::<Vec<u64>>() }.push(agent);
        0
    }
    let hsa = libraries::load("libhsa-runtime64.so", &libraries::runtime_dir(), &[1])?;
    let mut agents = Vec::<u64>::new();
    // SAFETY: HIP has started this runtime and keeps it loaded, and these are the functions' signatures.
    let get_info = unsafe {
        function::<IterateAgents>(&hsa, "hsa_iterate_agents").ok()?(
            collect,
            (&raw mut agents).cast(),
        );
        function::<GetInfo>(&hsa, "hsa_agent_get_info").ok()?
    };
    let info = |agent, key| {
        let mut words = [0_u32; 16];
        // SAFETY: the longest of these facts, the name, takes 64 bytes.
        unsafe { get_info(agent, key, words.as_mut_ptr().cast()) };
        words
    };
    let describe = |agent| {
        let name = info(agent, AGENT_NAME);
        let arch = String::from_utf8_lossy(bytemuck::bytes_of(&name)).replace('\0', "");
        let [_, second, third, ..] = info(agent, AGENT_CACHE_SIZES);
        // Older drivers leave out the Infinity Cache. MI100 and MI200 have none.
        let last = if arch.starts_with("gfx90") {
            second
        } else {
            third
        };
        let cache_bytes = Some(last as usize).filter(|&bytes| bytes > 0);
        Gpu { arch, cache_bytes }
    };
    let gpus = agents
        .into_iter()
        .filter(|&agent| info(agent, AGENT_DEVICE)[0] == GPU);
    Some(gpus.map(describe).collect())
}
