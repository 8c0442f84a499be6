//! An AMD code object: a note in MessagePack lists the kernels, and each has a descriptor that the hardware reads.

use super::occupancy::{self, AmdUnit, Demand};
use super::{Bytes, Flaw, Located, Module, damaged, open_elf};
use model::metrics::Values;
use object::read::elf::{ElfFile64, SectionHeader};
use object::{Object, ObjectSection, ObjectSymbol};
use rmpv::Value;
use std::collections::HashMap;

/// The low byte of the ELF header's flags. Only objects whose note names no target need it, as Tensile's do not.
const MACHINES: [(u64, &str); 16] = [
    (0x2c, "gfx900"),
    (0x2f, "gfx906"),
    (0x30, "gfx908"),
    (0x3f, "gfx90a"),
    (0x40, "gfx940"),
    (0x4b, "gfx941"),
    (0x4c, "gfx942"),
    (0x4f, "gfx950"),
    (0x36, "gfx1030"),
    (0x41, "gfx1100"),
    (0x46, "gfx1101"),
    (0x47, "gfx1102"),
    (0x43, "gfx1150"),
    (0x4a, "gfx1151"),
    (0x48, "gfx1200"),
    (0x4e, "gfx1201"),
];

/// Where a symbol is, and the bytes from there to its section's end.
struct Place<'a> {
    section: &'a str,
    address: u64,
    bytes: &'a [u8],
}

pub(super) fn read(bytes: &[u8]) -> Result<Module, Flaw> {
    let file = open_elf(bytes)?;
    let notes = notes(&file)?;
    let arch = architecture(bytes, &notes)?;
    let places = places(&file);
    let mut kernels = Vec::new();
    let lists = notes
        .iter()
        .filter_map(|note| note["amdhsa.kernels"].as_array());
    for entry in lists.flatten() {
        let descriptor = entry[".symbol"].as_str().unwrap_or_default();
        let symbol = descriptor.trim_end_matches(".kd");
        let (Some(descriptor), Some(code)) = (places.get(descriptor), places.get(symbol)) else {
            return Err(damaged(format!(
                "it lacks the symbols of kernel `{symbol}`"
            )));
        };
        kernels.push(Located {
            symbol: symbol.into(),
            section: code.section.into(),
            address: code.address,
            metrics: resources(entry, Bytes(descriptor.bytes), &arch)?,
        });
    }
    Ok(Module { arch, kernels })
}

/// A linked file has a note for each object that went into it.
fn notes(file: &ElfFile64) -> Result<Vec<Value>, Flaw> {
    let mut found = Vec::new();
    for section in file.sections() {
        let notes = section
            .elf_section_header()
            .notes(file.endian(), file.data());
        let Some(mut notes) = notes.map_err(damaged)? else {
            continue;
        };
        while let Some(note) = notes.next().map_err(damaged)? {
            if note.name() == b"AMDGPU" {
                let value = rmpv::decode::read_value_with_max_depth(&mut note.desc(), 32);
                found.push(value.map_err(damaged)?);
            }
        }
    }
    Ok(found)
}

fn architecture(bytes: &[u8], notes: &[Value]) -> Result<String, Flaw> {
    // As in `amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-`.
    let target = notes.iter().find_map(|note| note["amdhsa.target"].as_str());
    if let Some((_, arch)) = target.and_then(|target| target.split_once("--")) {
        return Ok(arch.split(':').next().unwrap_or(arch).into());
    }
    let machine = Bytes(bytes).number(48, 1)?;
    Ok(
        match MACHINES.iter().find(|(number, _)| *number == machine) {
            Some((_, name)) => (*name).into(),
            None => format!("amdgcn-{machine:#x}"),
        },
    )
}

fn places<'a>(file: &ElfFile64<'a>) -> HashMap<&'a str, Place<'a>> {
    let mut places = HashMap::new();
    for symbol in file.dynamic_symbols().chain(file.symbols()) {
        let place = symbol.section_index().and_then(|index| {
            let section = file.section_by_index(index).ok()?;
            let offset = symbol.address().checked_sub(section.address())?;
            Some(Place {
                section: section.name().ok()?,
                address: symbol.address(),
                bytes: section.data().ok()?.get(offset as usize..)?,
            })
        });
        if let (Ok(name), Some(place)) = (symbol.name(), place) {
            places.insert(name, place);
        }
    }
    places
}

fn resources(note: &Value, descriptor: Bytes, arch: &str) -> Result<Values, Flaw> {
    let stated = |key: &str| note[key].as_u64().map(|count| count.min(u32::MAX.into()));
    let shared_bytes = descriptor.number(0, 4)?;
    let (mut registers, mut agprs) = (stated(".vgpr_count"), stated(".agpr_count"));
    let mut metrics = Values::new();
    let is_wave32 = descriptor.number(56, 2)? & (1 << 10) != 0;
    if let Some(unit) = AmdUnit::of(arch, is_wave32) {
        let allotted = ((descriptor.number(48, 4)? & 0x3f) + 1) * unit.encoding_granule;
        // Tensile's note leaves out the accumulation registers. The descriptor has them, rounded up.
        let is_understated =
            registers.is_none_or(|count| count.next_multiple_of(unit.encoding_granule) < allotted);
        if unit.has_one_register_file && agprs.is_none() && is_understated {
            let first_agpr = ((descriptor.number(44, 4)? & 0x3f) + 1) * 4;
            (registers, agprs) = (Some(allotted), Some(allotted.saturating_sub(first_agpr)));
        }
        let demand = Demand {
            registers: allotted,
            shared_bytes,
            threads: stated(".max_flat_workgroup_size"),
        };
        let sgprs = stated(".sgpr_count").unwrap_or_default();
        metrics.extend(occupancy::on_amd(&unit, demand, sgprs).values());
        let vgprs = if unit.has_one_register_file {
            registers.map(|all| all.saturating_sub(agprs.unwrap_or_default()))
        } else {
            registers
        };
        metrics.extend(vgprs.map(|count| ("vgprs".into(), count as f64)));
    }
    let counts = [
        ("registers", registers),
        ("agprs", agprs),
        ("sgprs", stated(".sgpr_count")),
        ("shared_bytes", Some(shared_bytes)),
        ("scratch_bytes", Some(descriptor.number(4, 4)?)),
        ("spilled_vgprs", stated(".vgpr_spill_count")),
        ("spilled_sgprs", stated(".sgpr_spill_count")),
    ];
    for (key, count) in counts {
        metrics.extend(count.map(|count| (key.into(), count as f64)));
    }
    Ok(metrics)
}
