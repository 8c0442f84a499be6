//! Finds a kernel's main loop, and counts what it does.

use model::metrics::Values;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Class {
    Matrix,
    /// A vector multiply-add, which does the work of a kernel that has no matrix instructions.
    MultiplyAdd,
    Global,
    Shared,
    Scratch,
    Wait,
    Barrier,
    Branch {
        target: u64,
    },
    End,
    Other,
}

pub(super) struct Instruction {
    pub address: u64,
    pub class: Class,
}

const COUNTED: [(&str, Class); 6] = [
    ("loop_matrix", Class::Matrix),
    ("loop_global", Class::Global),
    ("loop_shared", Class::Shared),
    ("loop_scratch", Class::Scratch),
    ("loop_waits", Class::Wait),
    ("loop_barriers", Class::Barrier),
];

/// Empty for a kernel that has no loop with arithmetic in it.
pub(super) fn mix(listing: &[Instruction]) -> Values {
    let Some(body) =
        busiest(listing, Class::Matrix).or_else(|| busiest(listing, Class::MultiplyAdd))
    else {
        return Values::new();
    };
    let mut mix = Values::from([("loop_instructions".into(), body.len() as f64)]);
    mix.extend(COUNTED.map(|(key, class)| (key.into(), count(body, class) as f64)));
    mix
}

fn count(body: &[Instruction], class: Class) -> usize {
    body.iter().filter(|found| found.class == class).count()
}

/// Of the innermost loops that do this work, the one that does most. A loop is a branch backwards.
fn busiest(listing: &[Instruction], work: Class) -> Option<&[Instruction]> {
    let mut innermost: Vec<&[Instruction]> = Vec::new();
    for (last, instruction) in listing.iter().enumerate() {
        let Class::Branch { target } = instruction.class else {
            continue;
        };
        let first = listing[..=last].partition_point(|earlier| earlier.address < target);
        let body = &listing[first..=last];
        let holds_another = innermost
            .last()
            .is_some_and(|inner| inner[0].address >= target);
        // Compilers put rare paths after the kernel's end, from where they jump back. Those are no loops.
        if !holds_another && count(body, work) > 0 && count(body, Class::End) == 0 {
            innermost.push(body);
        }
    }
    innermost
        .into_iter()
        .rev()
        .max_by_key(|body| count(body, work))
}
