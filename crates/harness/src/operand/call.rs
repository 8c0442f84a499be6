//! One computation, on one set of operands.

use super::limits::refuse_the_impossible;
use super::matrix::Matrix;
use crate::Result;
use model::number::Format;
use model::problem::{
    Activation, DataType, Input, Layout, Operand, Problem, Role, Scale, Sizes, Transpose,
};
use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

/// `D = activation(alpha * op(A) * op(B) + beta * C + bias)`. It is indexed by the role of an operand.
#[derive(Clone)]
pub struct Call {
    pub m: u64,
    /// With experts, all their tokens.
    pub n: u64,
    pub k: u64,
    pub batch: u64,
    pub trans_a: Transpose,
    pub trans_b: Transpose,
    pub alpha: f64,
    pub beta: f64,
    pub scale_a: Option<Scale>,
    pub scale_b: Option<Scale>,
    pub quantize_a: Option<Format>,
    pub quantize_b: Option<Format>,
    pub activation: Option<Activation>,
    /// The tokens of each expert, if there are experts.
    pub experts: Arc<[u64]>,
    /// Groups that are no experts have operands of their own. All else here is then the first one's.
    pub members: Arc<[Call]>,
    /// The number of its set of operands.
    pub set: usize,
    /// The address of the stream on which to queue the work; 0 on the CPU.
    pub stream: usize,
    /// The address of what [`Needs::workspace_bytes`] asked for.
    pub workspace: u64,
    arranged: Arc<[(Role, Arrangement)]>,
    operands: [Option<Matrix>; Role::ALL.len()],
}

/// All that a call says about A, or about B.
#[derive(Debug, Clone, Copy)]
pub struct Multiplicand {
    pub input: Input,
    pub format: Format,
    /// M or N.
    pub lines: u64,
    /// Whether a line is a stored column, so that steps of K are neighbours.
    pub is_k_major: bool,
    /// How many elements share a factor, be it given or of the kernel's making.
    pub grain: Option<Scale>,
    pub quantize: Option<Format>,
}

/// What a kernel asks of the memory that it is given.
#[derive(Default)]
pub struct Needs {
    pub output: Output,
    /// Zeroed once, and shared by all sets of operands.
    pub workspace_bytes: usize,
    /// The size of [`Role::Prepared`], of which each set has its own.
    pub prepared_bytes: usize,
    pub arranged: Vec<(Role, Arrangement)>,
}

/// Where a kernel finds C.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Output {
    /// In a buffer of its own.
    #[default]
    Separate,
    /// In D, as with BLAS. Unless beta is 0, the two must have one type and one leading dimension.
    InPlace,
}

/// A library's own order for a scale's factors, which is then a vector. Places that no factor takes are zero.
#[derive(Clone)]
pub struct Arrangement {
    pub length: u64,
    /// The place of a factor, from the numbers of its block across the lines and along K.
    pub offset: Arc<dyn Fn(u64, u64) -> u64 + Send + Sync>,
}

impl Multiplicand {
    /// The scale that the kernel is handed.
    pub fn scale(&self) -> Option<Scale> {
        self.grain.filter(|_| self.quantize.is_none())
    }

    /// The lines, and the steps of K, that share a factor.
    pub fn block(&self) -> (u64, u64) {
        match self.grain {
            None | Some(Scale::Tensor) => (u64::MAX, u64::MAX),
            Some(Scale::Row) => (1, u64::MAX),
            Some(Scale::Block(block)) => (block.rows, block.depth),
        }
    }

    pub fn has_zero_points(&self) -> bool {
        self.format == Format::Uint4
    }

    /// The format in which it reaches the multiplier, at the narrowest.
    pub fn multiplied(&self) -> Format {
        self.quantize.unwrap_or(self.format)
    }
}

impl Call {
    /// The problem as a call whose operands have no addresses yet.
    pub fn of(problem: &Problem) -> Result<Self> {
        refuse_the_impossible(problem, Layout::Column)?;
        if let Some(experts) = problem.experts() {
            let sizes = Sizes {
                n: experts.iter().sum(),
                ..problem.sizes()
            };
            return Ok(Self::sized(problem, sizes, experts));
        }
        let members = problem
            .members()
            .into_iter()
            .filter(|member| member.flops() > 0.0);
        let mut members: Vec<_> = members
            .map(|sizes| Self::sized(problem, sizes, Vec::new()))
            .collect();
        Ok(match problem.groups {
            Some(_) => Self::of_members(members),
            None => members.remove(0),
        })
    }

    fn sized(problem: &Problem, sizes: Sizes, experts: Vec<u64>) -> Self {
        let mut call = Self {
            m: sizes.m,
            n: sizes.n,
            k: sizes.k,
            batch: problem.batch,
            trans_a: problem.trans_a,
            trans_b: problem.trans_b,
            alpha: problem.alpha.unwrap_or(1.0),
            beta: problem.beta.unwrap_or(0.0),
            scale_a: problem.scale_a,
            scale_b: problem.scale_b,
            quantize_a: problem.quantize_a.as_ref().and_then(DataType::format),
            quantize_b: problem.quantize_b.as_ref().and_then(DataType::format),
            activation: problem.activation,
            experts: experts.into(),
            members: Arc::default(),
            set: 0,
            stream: 0,
            workspace: 0,
            arranged: Arc::default(),
            operands: Default::default(),
        };
        let experts = Some(call.experts.len() as u64).filter(|&count| count > 0);
        for operand in problem.operands(sizes, experts) {
            call.operands[operand.role as usize] = Some(call.in_units(operand));
        }
        call
    }

    fn in_units(&self, operand: Operand) -> Matrix {
        let Operand {
            role,
            mut rows,
            mut columns,
            mut leading,
            count,
            ..
        } = operand;
        let format = operand.format.expect("unknown types were refused");
        if let Some(input) = role.input().filter(|_| format.bits() < 8) {
            let bytes = |steps: u64| (steps * u64::from(format.bits())).div_ceil(8);
            if self.is_k_major(input) {
                (rows, leading) = (bytes(rows), bytes(leading));
            } else {
                columns = bytes(columns);
            }
        }
        Matrix {
            address: 0,
            rows,
            columns,
            leading,
            batch: count,
            format,
        }
    }

    fn of_members(members: Vec<Self>) -> Self {
        let first = members[0].clone();
        Self {
            members: members.into(),
            ..first
        }
    }

    fn is_k_major(&self, input: Input) -> bool {
        input.choose(self.trans_a == Transpose::T, self.trans_b == Transpose::N)
    }

    pub fn multiplicand(&self, input: Input) -> Multiplicand {
        let (lines, grain, quantize) = input.choose(
            (self.m, self.scale_a, self.quantize_a),
            (self.n, self.scale_b, self.quantize_b),
        );
        let (format, is_k_major) = (self[input.role()].format, self.is_k_major(input));
        Multiplicand {
            input,
            format,
            lines,
            is_k_major,
            grain,
            quantize,
        }
    }

    pub fn get(&self, role: Role) -> Option<Matrix> {
        self.slot(role).copied()
    }

    /// 0 if there is no such operand.
    pub fn address(&self, role: Role) -> u64 {
        self.slot(role).map_or(0, |matrix| matrix.address)
    }

    /// Tells one placing of its operands from another.
    pub fn addresses(&self) -> Vec<u64> {
        self.stored().map(|(_, matrix)| matrix.address).collect()
    }

    fn slot(&self, role: Role) -> Option<&Matrix> {
        match &self.operands[role as usize] {
            None if matches!(role, Role::C) => self.slot(Role::D),
            matrix => matrix.as_ref(),
        }
    }

    /// Whether C is D.
    pub fn is_in_place(&self) -> bool {
        self.operands[Role::C as usize].is_none()
    }

    pub fn arrangement(&self, role: Role) -> Option<&Arrangement> {
        let found = self.arranged.iter().find(|(arranged, _)| *arranged == role);
        found.map(|(_, arrangement)| arrangement)
    }

    /// Its operands that have memory of their own, in the order of their addresses.
    pub fn stored(&self) -> impl Iterator<Item = (Role, Matrix)> {
        let all = Role::ALL.iter().zip(self.operands);
        all.filter_map(|(&role, matrix)| Some((role, matrix?)))
    }

    /// The calls that have operands of their own: its members, or else itself.
    pub fn parts(&self) -> &[Self] {
        if self.members.is_empty() {
            std::slice::from_ref(self)
        } else {
            &self.members
        }
    }

    /// The same call with `change` made to each of its parts.
    pub fn changed(&self, mut change: impl FnMut(&mut Self)) -> Self {
        let mut parts = self.parts().to_vec();
        parts.iter_mut().for_each(&mut change);
        if self.members.is_empty() {
            parts.remove(0)
        } else {
            Self::of_members(parts)
        }
    }

    /// The same call with the operands that this kernel wants.
    pub fn meeting(&self, needs: &Needs) -> Self {
        let prepared = Matrix::vector(0, needs.prepared_bytes as u64, Format::Uint8);
        let mut prepared = Some(prepared).filter(|matrix| matrix.rows > 0);
        self.changed(|part| {
            part.operands[Role::Prepared as usize] = prepared.take();
            if needs.output == Output::InPlace {
                part.operands[Role::C as usize] = None;
            }
            for (role, arrangement) in &needs.arranged {
                let Matrix { batch, format, .. } = part[*role];
                part[*role] = Matrix {
                    batch,
                    ..Matrix::vector(0, arrangement.length, format)
                };
            }
            part.arranged = needs.arranged.as_slice().into();
        })
    }

    /// The columns of each expert.
    pub fn token_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.experts.iter().scan(0, |end, tokens| {
            *end += tokens;
            Some(*end - tokens..*end)
        })
    }

    /// The same work as calls without groups, none of them empty.
    pub fn products(&self) -> Vec<Self> {
        if self.experts.is_empty() {
            return self.parts().to_vec();
        }
        let busy = (0..)
            .zip(self.token_ranges())
            .filter(|(_, tokens)| !tokens.is_empty());
        busy.map(|(expert, tokens)| self.of_expert(expert, tokens))
            .collect()
    }

    fn of_expert(&self, expert: u64, tokens: Range<u64>) -> Self {
        let mut call = Self {
            n: tokens.end - tokens.start,
            experts: Arc::default(),
            ..self.clone()
        };
        for (role, matrix) in self.stored() {
            let has_own_factors = self.scale_b != Some(Scale::Tensor);
            call.operands[role as usize] = match role {
                Role::Offsets => None,
                Role::B if !self.is_k_major(Input::B) => Some(matrix.rows_in(tokens.clone())),
                Role::B | Role::C | Role::D => Some(matrix.columns_in(tokens.clone())),
                Role::ScaleB | Role::ZeroB if has_own_factors => {
                    Some(matrix.columns_in(tokens.clone()))
                }
                _ => Some(matrix.nth(expert)),
            };
        }
        call
    }
}

impl Index<Role> for Call {
    type Output = Matrix;

    fn index(&self, role: Role) -> &Matrix {
        self.slot(role).expect("the problem has this operand")
    }
}

impl IndexMut<Role> for Call {
    fn index_mut(&mut self, role: Role) -> &mut Matrix {
        self.operands[role as usize]
            .as_mut()
            .expect("the operand has memory of its own")
    }
}
