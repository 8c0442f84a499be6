//! Fields that are each well formed, and together make no sense.

use super::{Activation, DataType, Dimension, Groups, Problem, Routing, Scale};

/// Whose terms a problem is put in. What is A and M in one is B and N in the other.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    #[default]
    Column,
    Row,
}

/// A or B, under the letter that the user knows it by.
struct Input<'a> {
    letter: char,
    kind: &'a DataType,
    scale: Option<Scale>,
    quantize: Option<&'a DataType>,
}

type Sense = Result<(), String>;

impl Layout {
    fn dimension(self, dimension: Dimension) -> Dimension {
        match self {
            Self::Column => dimension,
            Self::Row => dimension.mirrored(),
        }
    }
}

impl Problem {
    /// The error says what is wrong and what to write, in the terms of `layout`.
    pub fn check_sense(&self, layout: Layout) -> Sense {
        self.inputs(layout)
            .iter()
            .try_for_each(Input::check_quantizing)?;
        self.check_routing(layout)?;
        self.check_results(layout)?;
        if self.fast_accum == Some(true) && !self.multiplied().is_fp8() {
            return Err(format!(
                "`fast_accum` is a way to sum products of FP8, and these are of {}; leave it out",
                self.multiplied()
            ));
        }
        Ok(())
    }

    /// The same for the way in which the harness packs narrow types, which other programs need not share.
    pub fn check_packing(&self, layout: Layout) -> Sense {
        let inputs = self.inputs(layout);
        inputs
            .iter()
            .try_for_each(|input| input.check_packing(self))
    }

    fn inputs(&self, layout: Layout) -> [Input<'_>; 2] {
        let [a, b] = match layout {
            Layout::Column => ['A', 'B'],
            Layout::Row => ['B', 'A'],
        };
        [
            (a, &self.type_a, self.scale_a, self.quantize_a.as_ref()),
            (b, &self.type_b, self.scale_b, self.quantize_b.as_ref()),
        ]
        .map(|(letter, kind, scale, quantize)| Input {
            letter,
            kind,
            scale,
            quantize,
        })
    }

    fn check_routing(&self, layout: Layout) -> Sense {
        let (along, experts) = match (&self.groups, &self.routing) {
            (_, Routing::Even) => return Ok(()),
            (Some(Groups::Split { along, count }), _) => (*along, *count),
            _ => {
                let tokens = layout.dimension(Dimension::N);
                return Err(format!(
                    "`routing` shares tokens among experts; write `groups: {tokens}/8` for eight of them, or leave it out"
                ));
            }
        };
        let Routing::Given(counts) = &self.routing else {
            return Ok(());
        };
        if counts.len() as u64 != experts {
            return Err(format!(
                "`groups` has {experts} experts, and `routing` has counts for {}; give each a count, in quotes, as in '0,3,61'",
                counts.len()
            ));
        }
        let routed: u128 = counts.iter().copied().map(u128::from).sum();
        let (size, tokens) = (layout.dimension(along), *self.sizes().along(along));
        if routed != u128::from(tokens) {
            return Err(format!(
                "the counts of `routing` add up to {routed}, and {size} is {tokens}; make them agree"
            ));
        }
        Ok(())
    }

    fn check_results(&self, layout: Layout) -> Sense {
        let results = [&self.type_c, &self.type_d, &self.type_acc].into_iter();
        let is_weight = |kind: &&DataType| matches!(kind, DataType::Int4 | DataType::Uint4);
        if let Some(kind) = results.chain(&self.bias).find(is_weight) {
            return Err(format!(
                "only A and B can be {kind}; give the sums, the bias, C and D a wider type"
            ));
        }
        let odd = self.members().into_iter().find(|member| member.m % 2 == 1);
        if let (Some(Activation::Swiglu), Some(member)) = (self.activation, odd) {
            let size = layout.dimension(Dimension::M);
            return Err(format!(
                "`swiglu` multiplies one half of {size} by the other, and {size} is {}; make it even",
                member.m
            ));
        }
        Ok(())
    }
}

impl Input<'_> {
    fn check_quantizing(&self) -> Sense {
        let Self { letter, kind, .. } = self;
        match self.quantize {
            Some(narrow) if !kind.holds_results() || narrow.bits() > Some(8) => Err(format!(
                "`quantize_{letter}` rounds half, bf16 or float to a type of 8 bits or fewer, not {kind} to {narrow}; \
                 give `type_{letter}` the type that {letter} arrives in"
            )),
            Some(_) if self.scale.is_none() => Err(format!(
                "`quantize_{letter}` needs `scale_{letter}` to say how many elements share a factor, such as row or 1x128"
            )),
            None if kind.has_zero_point() && self.scale.is_none() => Err(format!(
                "{kind} has a zero point for each scale, and {letter} has no scale; add `scale_{letter}: 1x128`, or use int4"
            )),
            _ => Ok(()),
        }
    }

    /// Neither a block nor the whole of K may end inside a byte.
    fn check_packing(&self, problem: &Problem) -> Sense {
        let letter = self.letter;
        let kind = self.quantize.unwrap_or(self.kind);
        let steps = match kind.bits() {
            Some(4) => 2,
            Some(6) => 4,
            _ => return Ok(()),
        };
        let packing = format!("{kind} is packed {steps} steps of K at a time");
        if let Some(scale @ Scale::Block(block)) = self.scale
            && block.depth % steps != 0
        {
            return Err(format!(
                "{packing}, so a byte would straddle two blocks of `scale_{letter}: {scale}`; make their depth a multiple of {steps}"
            ));
        }
        match problem
            .members()
            .iter()
            .find(|member| member.k % steps != 0)
        {
            Some(member) => Err(format!(
                "{packing}, and K is {}; make it a multiple of {steps}",
                member.k
            )),
            None => Ok(()),
        }
    }
}
