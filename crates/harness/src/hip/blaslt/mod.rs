//! The built-in kernel for AMD: `hipblasLtMatmul`, with the solution that the library ranks first.

mod api;
mod form;
#[cfg(test)]
mod tests;

use crate::Result;
use crate::gpu::Allocation;
use crate::gpu::driver::Handle;
use crate::hip::libraries;
use crate::kernel::Kernel;
use crate::operand::{Call, Matrix, Needs};
use crate::protocol::{Load, Refusal};
use api::{Api, Object, Ranked, Version};
use form::{Form, data_type};
use model::problem::Role;
use model::record::Solution;

/// What the newest hipblaslt-bench allows, so that the two clients choose alike.
const WORKSPACE_BYTES: usize = 128 << 20;
/// Stands for the scales and the bias while a solution is chosen, which looks only at whether they are there.
const SOME_ADDRESS: u64 = 4096;

/// The library, started on the current device. It is never unloaded.
pub struct Installed {
    api: Api,
    handle: Handle,
    pub version: Version,
}

impl Installed {
    /// HIP's runtime has been loaded.
    pub fn open() -> Result<Self> {
        let Some(library) = libraries::load("libhipblaslt.so", &libraries::runtime_dir(), &[1, 0])
        else {
            return Err(Refusal::unavailable(
                "libhipblaslt cannot be loaded; install ROCm's hipblaslt package, set ROCM_PATH, or use --backend cpu",
            ));
        };
        let api = Api::find(Box::leak(Box::new(library)))?;
        let handle = api.handle().map_err(|_| {
            Refusal::unavailable(
                "hipBLASLt cannot start on this GPU; check rocminfo, or use --backend cpu",
            )
        })?;
        let mut version = Version(0);
        // SAFETY: it writes only the number.
        unsafe { (api.get_version)(handle, &mut version.0) }.check()?;
        if version < Version::ROCM_6 {
            return Err(Refusal::unavailable(format!(
                "{version} is too old for the built-in client; install ROCm 6 or later, or use --client hipblaslt"
            )));
        }
        Ok(Self {
            api,
            handle,
            version,
        })
    }

    fn layout(&self, matrix: Matrix, batch: u64) -> Result<Object> {
        // The library counts elements, also where they are packed along a column.
        let elements =
            |units: u64| units * 8 * matrix.width() as u64 / u64::from(matrix.format.bits());
        let kind = data_type(matrix.format, self.version)?;
        let layout = self.api.layout(
            kind,
            elements(matrix.rows),
            matrix.columns,
            elements(matrix.leading),
        )?;
        if batch > 1 {
            let stride = if matrix.batch > 1 {
                elements(matrix.stride())
            } else {
                0
            };
            layout.set(api::HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch as i32)?;
            layout.set(api::HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, stride)?;
        }
        Ok(layout)
    }

    fn matmul(&self, call: &Call, form: Form) -> Result<Matmul> {
        let description = self
            .api
            .description(form.compute_type, data_type(form.scalars, self.version)?)?;
        for &(attribute, value) in &form.settings {
            description.set(attribute, value)?;
        }
        for &(attribute, _) in &form.pointers {
            description.set(attribute, SOME_ADDRESS)?;
        }
        let [a, b, c, d] = matrices(call).map(|matrix| self.layout(matrix, call.batch));
        let layouts = [a?, b?, c?, d?];
        let [a, b, c, d] = layouts.each_ref().map(|layout| layout.handle);
        let preference = self.api.preference()?;
        preference.set(
            api::HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
            WORKSPACE_BYTES,
        )?;
        let (mut best, mut found) = (Ranked::default(), 0);
        // SAFETY: all the descriptors are alive, and there is room for the one result that is asked for.
        unsafe {
            (self.api.rank)(
                self.handle,
                description.handle,
                a,
                b,
                c,
                d,
                preference.handle,
                1,
                &mut best,
                &mut found,
            )
        }
        .check()?;
        if found == 0 {
            return Err(api::no_solution());
        }
        Ok(Matmul {
            form,
            description,
            layouts,
            best,
        })
    }
}

/// A, B, C and D. A C that is not read must still be described, and be of D's type.
fn matrices(call: &Call) -> [Matrix; 4] {
    let c = if call.beta == 0.0 { Role::D } else { Role::C };
    [Role::A, Role::B, c, Role::D].map(|role| call[role])
}

struct Matmul {
    form: Form,
    description: Object,
    layouts: [Object; 4],
    best: Ranked,
}

pub struct Hipblaslt {
    installed: Installed,
    workspace: Allocation,
    matmul: Option<Matmul>,
}

impl Hipblaslt {
    /// The GPU has been opened.
    pub fn new() -> Result<Self> {
        Ok(Self {
            installed: Installed::open()?,
            workspace: Allocation::new(WORKSPACE_BYTES)?,
            matmul: None,
        })
    }
}

impl Kernel for Hipblaslt {
    fn library(&self) -> String {
        self.installed.version.to_string()
    }

    fn is_library(&self) -> bool {
        true
    }

    fn solution(&self) -> Option<Solution> {
        Some(Solution {
            index: self.matmul.as_ref()?.best.algorithm.solution_index.into(),
            // Only the C++ interface has names.
            name: None,
        })
    }

    fn accept(&mut self, load: &Load, call: &Call) -> Result<Needs> {
        self.matmul = None;
        let form = Form::of(&load.problem, call, self.installed.version)?;
        let arranged = form.arranged.clone();
        self.matmul = Some(self.installed.matmul(call, form)?);
        Ok(Needs {
            arranged,
            ..Needs::default()
        })
    }

    fn launch(&mut self, call: &Call) -> Result<()> {
        let Matmul {
            form,
            description,
            layouts,
            best,
        } = self.matmul.as_ref().expect("a problem has been accepted");
        // They differ from one set of operands to the next.
        for &(attribute, role) in &form.pointers {
            description.set(attribute, call.address(role))?;
        }
        let [alpha, beta] = [call.alpha, call.beta].map(|value| form.scalars.encode(value));
        let [a, b, c, d] = matrices(call).map(|matrix| matrix.address);
        let [of_a, of_b, of_c, of_d] = layouts.each_ref().map(|layout| layout.handle);
        // SAFETY: the buffers are as the layouts describe them, and the scalars are read during the call.
        #[rustfmt::skip]
        let status = unsafe {
            (self.installed.api.multiply)(
                self.installed.handle, description.handle, (&raw const alpha).cast(), a, of_a, b, of_b,
                (&raw const beta).cast(), c, of_c, d, of_d,
                &best.algorithm, self.workspace.address, self.workspace.bytes, call.stream,
            )
        };
        status.check()
    }
}
