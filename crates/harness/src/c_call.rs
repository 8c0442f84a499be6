//! A call as a C function is handed it. `gemmprof.h` is the other side of this file.

use super::operand::{Call, Needs};
use model::number::Format;
use model::problem::{Activation, DataType, Input, Problem, Role, Scale, Transpose};
use std::ffi::c_int;

pub const OK: c_int = 0;
pub const UNSUPPORTED: c_int = -7777;

/// The values of `gemmprof_type`, from 1 on, with E8M0 after them. Earlier headers end with int32.
const TYPES: [DataType; 16] = {
    use DataType::*;
    [
        Double, Float, Tf32, Half, Bf16, Fp8, Bf8, Int8, Int32, Fp8Fnuz, Bf8Fnuz, Fp6, Bf6, Fp4,
        Int4, Uint4,
    ]
};
const E8M0: c_int = TYPES.len() as c_int + 1;

/// `gemmprof_call`, where an array of two or four stands for fields of A, B, C and D. It may only ever gain fields, at its end.
#[derive(Debug, Clone, Copy, Default)]
#[repr(C)]
pub struct CCall {
    size: usize,
    m: u64,
    n: u64,
    k: u64,
    batch: u64,
    matrices: [u64; 4],
    leading: [u64; 4],
    stride: [u64; 4],
    trans: [i32; 2],
    alpha: f64,
    beta: f64,
    stream: usize,
    types: [c_int; 4],
    type_acc: c_int,
    type_bias: c_int,
    bias: u64,
    scale: [u64; 2],
    scaling: [c_int; 2],
    activation: c_int,
    threads: i32,
    block_rows: [u64; 2],
    block_depth: [u64; 2],
    type_scale: [c_int; 2],
    zero: [u64; 2],
    global_scale: [u64; 2],
    quantize: [c_int; 2],
    fast_accum: i32,
    experts: i32,
    offsets: u64,
    groups: u64,
    members: usize,
    prepared: u64,
    prepared_bytes: usize,
    workspace: u64,
    workspace_bytes: usize,
}

impl CCall {
    /// The problem, without its addresses.
    pub fn of(problem: &Problem, call: &Call, threads: usize) -> Self {
        let optional = |kind: &Option<DataType>| kind.as_ref().map_or(0, type_code);
        let scales = [call.scale_a, call.scale_b];
        let settled = Self {
            size: size_of::<Self>(),
            batch: call.batch,
            trans: [call.trans_a, call.trans_b].map(|transpose| (transpose == Transpose::T).into()),
            alpha: call.alpha,
            beta: call.beta,
            types: [
                &problem.type_a,
                &problem.type_b,
                &problem.type_c,
                &problem.type_d,
            ]
            .map(type_code),
            type_acc: type_code(&problem.type_acc),
            type_bias: optional(&problem.bias),
            scaling: scales.map(scaling_code),
            activation: activation_code(problem.activation),
            threads: threads as i32,
            type_scale: scales
                .map(|scale| scale.map_or(0, |scale| factor_code(scale.factor().format()))),
            quantize: [&problem.quantize_a, &problem.quantize_b].map(optional),
            fast_accum: (problem.fast_accum != Some(false)).into(),
            ..Self::default()
        };
        Self {
            groups: problem
                .groups
                .as_ref()
                .map_or(0, |_| call.products().len() as u64),
            ..settled.on(call)
        }
    }

    /// The same problem with this call's sizes and addresses, and with no members.
    pub fn on(&self, call: &Call) -> Self {
        let matrices = [Role::A, Role::B, Role::C, Role::D].map(|role| call[role]);
        let sides = Input::BOTH.map(|input| call.multiplicand(input));
        let sized = Self {
            m: call.m,
            n: call.n,
            k: call.k,
            leading: matrices.map(|matrix| matrix.leading),
            stride: matrices.map(|matrix| matrix.stride()),
            block_rows: sides.map(|side| side.block().0.min(side.lines)),
            block_depth: sides.map(|side| side.block().1.min(call.k)),
            experts: call.experts.len() as i32,
            groups: 0,
            ..*self
        };
        sized.at(call, &[])
    }

    /// The same at this call's addresses. It is a part of every timed call.
    pub fn at(&self, call: &Call, members: &[Self]) -> Self {
        Self {
            matrices: [
                call.address(Role::A),
                call.address(Role::B),
                call.address(Role::C),
                call.address(Role::D),
            ],
            stream: call.stream,
            bias: call.address(Role::Bias),
            scale: [call.address(Role::ScaleA), call.address(Role::ScaleB)],
            zero: [call.address(Role::ZeroA), call.address(Role::ZeroB)],
            global_scale: [
                call.address(Role::GlobalScaleA),
                call.address(Role::GlobalScaleB),
            ],
            offsets: call.address(Role::Offsets),
            members: if members.is_empty() {
                0
            } else {
                members.as_ptr().expose_provenance()
            },
            prepared: call.address(Role::Prepared),
            workspace: call.workspace,
            ..*self
        }
    }

    pub fn is_grouped(&self) -> bool {
        self.groups > 0
    }

    pub fn given(self, needs: &Needs) -> Self {
        Self {
            prepared_bytes: needs.prepared_bytes,
            workspace_bytes: needs.workspace_bytes,
            ..self
        }
    }

    /// Without all that an application does not have before its tokens arrive.
    pub fn with_weights_only(self) -> Self {
        let first = |[a, _]: [u64; 2]| [a, 0];
        Self {
            matrices: [self.matrices[0], 0, 0, 0],
            scale: first(self.scale),
            zero: first(self.zero),
            global_scale: first(self.global_scale),
            bias: 0,
            offsets: 0,
            ..self
        }
    }

    /// Whether a kernel that was built against the first release's header can tell what it is asked.
    pub fn suits_first_header(&self) -> bool {
        let types = self.types.iter().chain([&self.type_acc, &self.type_bias]);
        types.max() <= Some(&type_code(&DataType::Int32))
            && self
                .scaling
                .iter()
                .all(|&scaling| scaling <= scaling_code(Some(Scale::Row)))
            && self.activation <= activation_code(Some(Activation::Gelu))
            && self.quantize == [0; 2]
            && !self.is_grouped()
    }
}

fn type_code(kind: &DataType) -> c_int {
    TYPES
        .iter()
        .position(|known| known == kind)
        .map_or(0, |position| position as c_int + 1)
}

fn factor_code(format: Format) -> c_int {
    TYPES
        .iter()
        .find(|kind| kind.format() == Some(format))
        .map_or(E8M0, type_code)
}

fn scaling_code(scale: Option<Scale>) -> c_int {
    match scale {
        None => 0,
        Some(Scale::Tensor) => 1,
        Some(Scale::Row) => 2,
        Some(Scale::Block(_)) => 3,
    }
}

fn activation_code(activation: Option<Activation>) -> c_int {
    match activation {
        None => 0,
        Some(Activation::Relu) => 1,
        Some(Activation::Gelu) => 2,
        Some(Activation::Silu) => 3,
        Some(Activation::Swiglu) => 4,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Command;

    /// A C expression for the place and width of each field, from ours and the names that the header has for its parts.
    macro_rules! layout {
        ($($field:ident $(= $($name:ident),+)?;)*) => {{
            let mut facts = Vec::new();
            $(
                let parts: &[&str] = &[$($(stringify!($name)),+)?];
                let names = if parts.is_empty() { &[stringify!($field)] } else { parts };
                let width = size_of_val(&CCall::default().$field) / names.len();
                for (position, name) in names.iter().enumerate() {
                    let offset = std::mem::offset_of!(CCall, $field) + position * width;
                    facts.push(format!(
                        "offsetof(gemmprof_call, {name}) == {offset} && sizeof(((gemmprof_call *)0)->{name}) == {width}"
                    ));
                }
            )*
            facts
        }};
    }

    #[test]
    fn the_header_agrees_in_c_and_in_cpp() {
        let mut facts = layout!(
            size; m; n; k; batch; matrices = a, b, c, d; leading = lda, ldb, ldc, ldd;
            stride = stride_a, stride_b, stride_c, stride_d; trans = trans_a, trans_b; alpha; beta; stream;
            types = type_a, type_b, type_c, type_d; type_acc; type_bias; bias; scale = scale_a, scale_b;
            scaling = scaling_a, scaling_b; activation; threads; block_rows = block_rows_a, block_rows_b;
            block_depth = block_depth_a, block_depth_b; type_scale = type_scale_a, type_scale_b; zero = zero_a, zero_b;
            global_scale = global_scale_a, global_scale_b; quantize = quantize_a, quantize_b; fast_accum; experts;
            offsets; groups; members; prepared; prepared_bytes; workspace; workspace_bytes;
        );
        facts.push(format!("sizeof(gemmprof_call) == {}", size_of::<CCall>()));
        let mut constant = |name: &str, value: c_int| {
            facts.push(format!("GEMMPROF_{} == {value}", name.to_uppercase()));
        };
        for kind in DataType::all() {
            constant(kind.name(), type_code(kind));
        }
        constant("e8m0", factor_code(Format::E8m0));
        constant("ok", OK);
        constant("unsupported", UNSUPPORTED);
        constant("no_scale", scaling_code(None));
        for (name, scale) in [
            ("tensor", Scale::Tensor),
            ("row", Scale::Row),
            ("block", Scale::MX),
        ] {
            constant(&format!("{name}_scale"), scaling_code(Some(scale)));
        }
        constant("no_activation", activation_code(None));
        for activation in [
            Activation::Relu,
            Activation::Gelu,
            Activation::Silu,
            Activation::Swiglu,
        ] {
            constant(&activation.to_string(), activation_code(Some(activation)));
        }

        let mut source = crate::HEADER.to_owned() + "#include <assert.h>\n";
        for fact in facts {
            source += &format!("static_assert({fact}, \"{fact}\");\n");
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, source).unwrap();
        for (language, standard) in [("c", "-std=c11"), ("c++", "-std=c++11")] {
            let compiled = Command::new("cc")
                .args([
                    "-fsyntax-only",
                    "-pedantic-errors",
                    standard,
                    "-x",
                    language,
                ])
                .arg(file.path())
                .output()
                .unwrap();
            let complaints = String::from_utf8_lossy(&compiled.stderr);
            assert!(compiled.status.success(), "{complaints}");
        }
    }
}
