//! A cubin: its `.nv.info` sections hold attributes of the whole file and of each kernel.

use super::occupancy::{self, Demand};
use super::{Bytes, Flaw, Located, Module, damaged, open_elf};
use model::metrics::Values;
use object::{Object, ObjectSection, ObjectSymbol};
use std::collections::HashMap;

/// In a symbol's `st_other`: the function is a kernel.
const ENTRY_POINT: u8 = 0x10;
const MAX_THREADS: u64 = 0x05;
const REQUIRED_THREADS: u64 = 0x10;
const FRAME_SIZE: u64 = 0x11;
const REGISTER_COUNT: u64 = 0x2f;

struct Attribute<'a> {
    kind: u64,
    value: Bytes<'a>,
}

pub(super) fn read(bytes: &[u8]) -> Result<Module, Flaw> {
    let file = open_elf(bytes)?;
    let capability = match Bytes(bytes).number(8, 1)? {
        // The ABI of CUDA 13 moved it up a byte in the header's flags.
        8.. => Bytes(bytes).number(49, 1)?,
        _ => Bytes(bytes).number(48, 1)?,
    };
    let sections: HashMap<_, _> = file
        .sections()
        .filter_map(|section| Some((section.name().ok()?, section)))
        .collect();
    let attributes_in = |name: &str| match sections.get(name) {
        Some(section) => attributes(section.data().map_err(damaged)?),
        None => Ok(Vec::new()),
    };
    let mut by_symbol = HashMap::new();
    for Attribute { kind, value } in attributes_in(".nv.info")? {
        if [REGISTER_COUNT, FRAME_SIZE].contains(&kind) {
            by_symbol.insert((kind, value.number(0, 4)?), value.number(4, 4)?);
        }
    }
    let mut kernels = Vec::new();
    for symbol in file.symbols() {
        if symbol.elf_symbol().st_other.0 & ENTRY_POINT == 0 || symbol.is_undefined() {
            continue;
        }
        let name = symbol.name().map_err(damaged)?;
        let own = |kind| by_symbol.get(&(kind, symbol.index().0 as u64)).copied();
        let Some(registers) = own(REGISTER_COUNT) else {
            return Err(damaged(format!(
                "it lacks the registers of kernel `{name}`"
            )));
        };
        let shared = sections.get(format!(".nv.shared.{name}").as_str());
        let demand = Demand {
            registers,
            shared_bytes: shared.map_or(0, |section| section.size().min(u32::MAX.into())),
            threads: threads(&attributes_in(&format!(".nv.info.{name}"))?)?,
        };
        let mut metrics = Values::from([
            ("registers".into(), registers as f64),
            ("shared_bytes".into(), demand.shared_bytes as f64),
        ]);
        metrics.extend(own(FRAME_SIZE).map(|bytes| ("scratch_bytes".into(), bytes as f64)));
        if let Some(occupancy) = occupancy::on_nvidia(capability, demand) {
            metrics.extend(occupancy.values());
        }
        kernels.push(Located {
            symbol: name.into(),
            section: format!(".text.{name}"),
            address: 0,
            metrics,
        });
    }
    Ok(Module {
        arch: format!("sm_{capability}"),
        kernels,
    })
}

/// Each is a format, a kind and two bytes, which are either the value or the length of one that follows.
fn attributes(mut rest: &[u8]) -> Result<Vec<Attribute<'_>>, Flaw> {
    const SIZED: u64 = 4;
    let mut found = Vec::new();
    while !rest.is_empty() {
        let header = Bytes(rest).slice(0, 4).map(Bytes)?;
        let length = match header.number(0, 1)? {
            SIZED => header.number(2, 2)?,
            _ => 0,
        };
        found.push(Attribute {
            kind: header.number(1, 1)?,
            value: Bytes(Bytes(rest).slice(4, length)?),
        });
        rest = &rest[4 + length as usize..];
    }
    Ok(found)
}

/// A block's threads, which a cubin knows only from launch bounds.
fn threads(attributes: &[Attribute]) -> Result<Option<u64>, Flaw> {
    let is_bound = |found: &&Attribute| [MAX_THREADS, REQUIRED_THREADS].contains(&found.kind);
    let Some(Attribute { value, .. }) = attributes.iter().find(is_bound) else {
        return Ok(None);
    };
    let plane = value.number(0, 4)? * value.number(4, 4)?;
    Ok(Some(plane.saturating_mul(value.number(8, 4)?).min(1024)))
}
