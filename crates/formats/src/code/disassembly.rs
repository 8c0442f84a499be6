//! Each kernel's instructions, from `llvm-objdump` or `cuobjdump`.

use super::Module;
use super::container::{Image, Maker};
use super::main_loop::{Class, Instruction};
use model::environment;
use model::text;
use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::time::Duration;
use system::files;
use system::process::{self, Capture, End, Job};

const TIMEOUT: Duration = Duration::from_secs(300);

/// The first start that fits an instruction's name gives its class.
const AMD_CLASSES: [(&str, Class); 8] = [
    ("v_mfma v_smfmac v_wmma v_swmmac", Class::Matrix),
    (
        "v_fma v_mac v_mad_f v_mad_mix v_pk_fma v_dot v_dual_fma",
        Class::MultiplyAdd,
    ),
    ("scratch_", Class::Scratch),
    ("global_ buffer_ flat_ tbuffer_", Class::Global),
    ("ds_", Class::Shared),
    ("s_wait", Class::Wait),
    ("s_barrier", Class::Barrier),
    ("s_endpgm", Class::End),
];
const NVIDIA_CLASSES: [(&str, Class); 8] = [
    (
        "HMMA IMMA DMMA QMMA OMMA BMMA HGMMA IGMMA QGMMA BGMMA UTCHMMA UTCIMMA UTCQMMA UTCOMMA",
        Class::Matrix,
    ),
    ("FFMA DFMA HFMA2 IDP", Class::MultiplyAdd),
    ("LDL STL", Class::Scratch),
    (
        "DEPBAR LDGDEPBAR WARPGROUP.DEPBAR SYNCS.PHASECHK",
        Class::Wait,
    ),
    (
        "LDG STG LD. ST. RED. REDG ATOMG UTMALDG UTMASTG UBLKCP",
        Class::Global,
    ),
    ("LDS STS ATOMS", Class::Shared),
    ("BAR.", Class::Barrier),
    ("EXIT", Class::End),
];

/// The instructions of each section, in the order of their addresses.
type Sections = HashMap<String, Vec<Instruction>>;

/// One listing for each kernel of the module. The error says why there are none.
pub(super) fn of(image: Image, module: &Module) -> Result<Vec<Vec<Instruction>>, String> {
    let mut sections = disassemble(image, &module.arch)?;
    // A kernel runs up to the next one, so each is cut off its section's end.
    let mut order: Vec<_> = module.kernels.iter().enumerate().collect();
    order.sort_by_key(|(_, kernel)| std::cmp::Reverse(kernel.address));
    let mut listings: Vec<_> = order.iter().map(|_| Vec::new()).collect();
    for (position, kernel) in order {
        if let Some(code) = sections.get_mut(&kernel.section) {
            let start = code.partition_point(|found| found.address < kernel.address);
            listings[position] = code.split_off(start);
        }
    }
    Ok(listings)
}

fn disassemble(image: Image, arch: &str) -> Result<Sections, String> {
    let (name, tool, flags) = match image.maker {
        Maker::Amd => (
            "llvm-objdump",
            find_objdump(),
            text::words(["-d", &format!("--mcpu={arch}")]),
        ),
        Maker::Nvidia => (
            "cuobjdump",
            process::find_tool("cuobjdump"),
            text::words(["-sass"]),
        ),
    };
    let tool = tool.ok_or_else(|| format!("{name} is not installed"))?;
    let failed =
        |cause: &dyn std::fmt::Display| format!("{name} cannot disassemble {arch}: {cause}");
    let scratch = process::Scratch::new("code").map_err(|error| failed(&error))?;
    let (input, output) = (scratch.path().join("image"), scratch.path().join("listing"));
    files::write(&input, image.bytes).map_err(|error| failed(&error))?;
    let job = Job {
        capture: Capture::File(output.clone()),
        ..Job::new(
            [vec![tool], flags, vec![files::word(input)]].concat(),
            TIMEOUT,
        )
    };
    let outcome = process::run(&job).map_err(|error| failed(&error))?;
    if !outcome.succeeded() {
        let mut cause = format!("it {}", outcome.end);
        // After a crash, as LLVM's on a GPU that it does not know, the last words are a stack trace.
        if matches!(outcome.end, End::Exited(_)) {
            cause += &format!(
                " ({})",
                text::one_line(&text::tail(&outcome.stderr_tail, 200))
            );
        }
        return Err(failed(&format!(
            "{cause}; a newer release may know this GPU"
        )));
    }
    let listing = std::fs::File::open(output).map_err(|error| failed(&error))?;
    Ok(read_listing(
        BufReader::new(listing).lines().map_while(Result::ok),
    ))
}

/// ROCm's own knows the newest GPUs. Distributions put the version in the name.
fn find_objdump() -> Option<String> {
    let rocm = process::tool_at(&environment::rocm_root().join("llvm"), "llvm-objdump");
    let mut versioned = (15..=30)
        .rev()
        .map(|version| format!("llvm-objdump-{version}"));
    rocm.or_else(|| versioned.find_map(|name| process::find_tool(&name)))
        .or_else(|| process::find_tool("llvm-objdump"))
}

pub(super) fn read_listing(lines: impl Iterator<Item = String>) -> Sections {
    let (mut sections, mut section) = (Sections::new(), String::new());
    for line in lines {
        let line = line.trim();
        if let Some(name) = line.strip_prefix("Disassembly of section ") {
            section = name.trim_end_matches(':').into();
        } else if let Some(kernel) = line.strip_prefix("Function : ") {
            section = format!(".text.{kernel}");
        } else if let Some(instruction) = nvidia_instruction(line).or_else(|| amd_instruction(line))
        {
            sections
                .entry(section.clone())
                .or_default()
                .push(instruction);
        }
    }
    sections
}

/// As in `s_cbranch_scc1 65476  // 000000001A0C: BF85FFC4 <gemm+0x120>`.
fn amd_instruction(line: &str) -> Option<Instruction> {
    let (source, comment) = line.split_once("//")?;
    let (address, encoding) = comment.split_once(':')?;
    let (name, address) = (source.split_whitespace().next()?, hexadecimal(address)?);
    let class = if name.starts_with("s_cbranch") || name == "s_branch" {
        // The low half of the encoding is a signed count of words from the next instruction.
        let words = hexadecimal(encoding.split_whitespace().next()?)? as i16;
        let target = address.checked_add_signed(4 + 4 * i64::from(words))?;
        Class::Branch { target }
    } else {
        classify(name, &AMD_CLASSES)
    };
    Some(Instruction { address, class })
}

/// As in `/*1060*/  @P0 BRA 0xb00 ;  /* 0xfffffff800a40947 */`.
fn nvidia_instruction(line: &str) -> Option<Instruction> {
    let (address, rest) = line.strip_prefix("/*")?.split_once("*/")?;
    let source = rest.split_once(';')?.0.trim();
    let mut words = source
        .split_whitespace()
        .filter(|word| !word.starts_with('@'));
    let name = words.next()?;
    let class = if name.starts_with("BRA") {
        let target = hexadecimal(words.next_back()?)?;
        Class::Branch { target }
    } else if name == "EXIT" && source.starts_with('@') {
        Class::Other
    } else {
        classify(name, &NVIDIA_CLASSES)
    };
    let address = hexadecimal(address)?;
    Some(Instruction { address, class })
}

fn classify(name: &str, classes: &[(&str, Class)]) -> Class {
    let fits = |starts: &str| starts.split(' ').any(|start| name.starts_with(start));
    let found = classes.iter().find(|(starts, _)| fits(starts));
    found.map_or(Class::Other, |(_, class)| *class)
}

fn hexadecimal(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits.trim().trim_start_matches("0x"), 16).ok()
}
