//! The table of a problem's operands. Counting bytes, and all that the harness does with memory, walk it.

use super::{DataType, Dimension, Groups, Problem, Scale, Sizes, Transpose};
use crate::number::Format;

/// What an operand is for, in the order in which the harness lays them out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::VariantArray)]
pub enum Role {
    A,
    B,
    ScaleA,
    ScaleB,
    ZeroA,
    ZeroB,
    GlobalScaleA,
    GlobalScaleB,
    Bias,
    /// The end of each expert's columns of B.
    Offsets,
    /// What a kernel has made of its weights. It is the kernel that asks for it, and no problem.
    Prepared,
    C,
    D,
}

/// One of the two matrices that are multiplied. Its *lines* are the rows of op(A), or the columns of op(B).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Input {
    A,
    B,
}

/// Column-major matrices, stored back to back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Operand {
    pub role: Role,
    /// `None` for a type that only a vendor knows.
    pub format: Option<Format>,
    pub rows: u64,
    pub columns: u64,
    /// The elements from the start of one column to that of the next.
    pub leading: u64,
    /// One for each product of a batch or for each expert, or 1 if they share it.
    pub count: u64,
}

impl Role {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// Its name in a message and as a Python parameter, and the role that has its part in the other layout.
    fn row(self) -> (&'static str, &'static str, Self) {
        match self {
            Self::A => ("A", "a", Self::B),
            Self::B => ("B", "b", Self::A),
            Self::ScaleA => ("the scale of A", "scale_a", Self::ScaleB),
            Self::ScaleB => ("the scale of B", "scale_b", Self::ScaleA),
            Self::ZeroA => ("the zero points of A", "zero_a", Self::ZeroB),
            Self::ZeroB => ("the zero points of B", "zero_b", Self::ZeroA),
            Self::GlobalScaleA => (
                "the global scale of A",
                "global_scale_a",
                Self::GlobalScaleB,
            ),
            Self::GlobalScaleB => (
                "the global scale of B",
                "global_scale_b",
                Self::GlobalScaleA,
            ),
            Self::Bias => ("the bias", "bias", self),
            Self::Offsets => ("the offsets", "offsets", self),
            Self::Prepared => ("the prepared weights", "prepared", self),
            Self::C => ("C", "c", self),
            Self::D => ("D", "out", self),
        }
    }

    pub fn name(self) -> &'static str {
        self.row().0
    }

    /// Python's arrays are row-major, so its `a` is B.
    pub fn parameter(self) -> &'static str {
        self.mirrored().row().1
    }

    pub fn mirrored(self) -> Self {
        self.row().2
    }

    /// The input that it is, or that it restores the range of.
    pub fn input(self) -> Option<Input> {
        Input::BOTH
            .into_iter()
            .find(|input| input.roles().contains(&self))
    }

    /// Whether an application knows it before any token arrives, so that a kernel may prepare it.
    pub fn is_weight(self) -> bool {
        self.input() == Some(Input::A)
    }
}

impl Input {
    pub const BOTH: [Self; 2] = [Self::A, Self::B];

    /// Its elements, scale, zero points and global scale.
    pub fn roles(self) -> [Role; 4] {
        match self {
            Self::A => [Role::A, Role::ScaleA, Role::ZeroA, Role::GlobalScaleA],
            Self::B => [Role::B, Role::ScaleB, Role::ZeroB, Role::GlobalScaleB],
        }
    }

    pub fn role(self) -> Role {
        self.roles()[0]
    }

    pub fn other(self) -> Self {
        self.choose(Self::B, Self::A)
    }

    pub fn choose<T>(self, for_a: T, for_b: T) -> T {
        match self {
            Self::A => for_a,
            Self::B => for_b,
        }
    }
}

impl Operand {
    fn new(role: Role, format: Option<Format>, (rows, columns): (u64, u64), count: u64) -> Self {
        Self {
            role,
            format,
            rows,
            columns,
            leading: rows,
            count,
        }
    }

    fn padded(self, leading: Option<u64>) -> Self {
        Self {
            leading: leading.unwrap_or(0).max(self.rows),
            ..self
        }
    }

    /// The size of one matrix, without its padding.
    pub fn bits(&self) -> Option<f64> {
        Some(self.rows as f64 * self.columns as f64 * f64::from(self.format?.bits()))
    }
}

impl Problem {
    /// The tokens of each expert, if its groups differ only in N. Their columns of B, C and D then lie side by side.
    pub fn experts(&self) -> Option<Vec<u64>> {
        let members = self.all_members();
        let are_experts = match self.groups.as_ref()? {
            Groups::Split { along, .. } => *along == Dimension::N,
            Groups::Members(_) => members
                .iter()
                .all(|member| (member.m, member.k) == (self.m, self.k)),
        };
        are_experts.then(|| members.iter().map(|member| member.n).collect())
    }

    /// The operands of a product of these sizes, whose tokens may be shared among this many experts.
    /// A batch shares all but its matrices. Each expert has its own weights and bias.
    pub fn operands(&self, sizes: Sizes, experts: Option<u64>) -> Vec<Operand> {
        let Sizes { m, n, .. } = sizes;
        let each_expert = experts.unwrap_or(1);
        let mut all = self.input_operands(Input::A, sizes, each_expert);
        all.extend(self.input_operands(Input::B, sizes, 1));
        let bias = |kind: &DataType| Operand::new(Role::Bias, kind.format(), (m, 1), each_expert);
        all.extend(self.bias.as_ref().map(bias));
        all.extend(
            experts.map(|count| Operand::new(Role::Offsets, Some(Format::Int32), (count, 1), 1)),
        );
        let result =
            |role, kind: &DataType, rows| Operand::new(role, kind.format(), (rows, n), self.batch);
        all.push(result(Role::C, &self.type_c, m).padded(self.padding.ldc));
        all.push(result(Role::D, &self.type_d, self.output_rows(m)).padded(self.padding.ldd));
        all
    }

    /// Scales and zero points have the shape of op(A) or op(B), with a block in place of an element.
    fn input_operands(&self, input: Input, Sizes { m, n, k }: Sizes, count: u64) -> Vec<Operand> {
        let [values, scale, zero, global_scale] = input.roles();
        let (kind, lines, transpose, leading) = input.choose(
            (&self.type_a, m, self.trans_a, self.padding.lda),
            (&self.type_b, n, self.trans_b, self.padding.ldb),
        );
        let shape = |(lines, steps): (u64, u64)| input.choose((lines, steps), (steps, lines));
        let stored = shape(if transpose == Transpose::T {
            (k, lines)
        } else {
            (lines, k)
        });
        let mut all =
            vec![Operand::new(values, kind.format(), stored, count * self.batch).padded(leading)];
        if let Some(grain) = self.given_scale(input) {
            let blocks = shape(grain.shape(lines, k));
            all.push(Operand::new(
                scale,
                Some(grain.factor().format()),
                blocks,
                count,
            ));
            if kind.has_zero_point() {
                all.push(Operand::new(zero, Some(Format::Uint8), blocks, count));
            }
            if grain.has_global() {
                all.push(Operand::new(
                    global_scale,
                    Some(Format::Float),
                    (1, 1),
                    count,
                ));
            }
        }
        all
    }

    /// The scales of an input that the kernel quantises are the kernel's own affair.
    fn given_scale(&self, input: Input) -> Option<Scale> {
        let (scale, quantize) = input.choose(
            (self.scale_a, &self.quantize_a),
            (self.scale_b, &self.quantize_b),
        );
        scale.filter(|_| quantize.is_none())
    }
}
