//! A function of a shared library as a kernel.

use super::c_call::{CCall, OK, UNSUPPORTED};
use super::kernel::Kernel;
use super::operand::{Call, Needs};
use super::protocol::{Load, Refusal};
use super::{Result, loaded};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use std::collections::HashMap;
use std::error::Error;
use std::ffi::c_int;
use std::path::{Path, PathBuf};

/// What cuBLAS is given too.
const USUAL_WORKSPACE_BYTES: usize = 32 << 20;
/// Prepared weights may be twice as large as the given ones, and this much more for padding.
const PREPARED_SPARE_BYTES: usize = 64 << 10;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

type Function = unsafe extern "C" fn(*const CCall) -> c_int;
type Size = unsafe extern "C" fn(*const CCall) -> usize;

pub struct CKernel {
    function: Function,
    name: String,
    /// The optional functions of these names, after the kernel's own.
    prepare: Option<Function>,
    prepared_bytes: Option<Size>,
    workspace_bytes: Option<Size>,
    /// Whether it was built against the first release's header, which has none of the later forms.
    has_first_header: bool,
    /// The other libraries that loading it brought in.
    dependencies: Vec<PathBuf>,
    /// The loaded problem, without its addresses.
    problem: CCall,
    /// Of a grouped problem, for each set of operands, with the addresses that they were made for.
    members: HashMap<usize, (Vec<u64>, Vec<CCall>)>,
}

impl CKernel {
    pub fn open(path: &Path, name: &str) -> Result<Self> {
        let cannot = |cause: libloading::Error| {
            let cause = cause.source().unwrap_or(&cause);
            Refusal::unavailable(format!("cannot load the kernel: {cause}"))
        };
        // SAFETY: `stdout` is the C library's own stream. A kernel's last lines must not be lost if it crashes.
        unsafe { libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IOLBF, 0) };
        let before = loaded::libraries();
        // SAFETY: running the user's code is the worker's job, and a crash costs only the item in hand.
        let library =
            unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map_err(cannot)?;
        // SAFETY: gemmprof.h gives the function this type.
        let function = *unsafe { library.get::<Function>(name) }.map_err(cannot)?;
        // SAFETY: as above, for each of them. The header's own function is only looked for.
        let (has_first_header, prepare, [prepared_bytes, workspace_bytes]) = unsafe {
            let size = |suffix| {
                library
                    .get::<Size>(format!("{name}_{suffix}"))
                    .ok()
                    .map(|size| *size)
            };
            (
                library.get::<Function>("gemmprof_header_version").is_err(),
                library
                    .get::<Function>(format!("{name}_prepare"))
                    .ok()
                    .map(|prepare| *prepare),
                ["prepared_bytes", "workspace_bytes"].map(size),
            )
        };
        // It is never unloaded, since threads that the kernel started may still be running its code.
        std::mem::forget(library);
        let mut after = loaded::libraries();
        after.remove(&path.canonicalize().unwrap_or_default());
        Ok(Self {
            function,
            name: name.into(),
            dependencies: after.difference(&before).cloned().collect(),
            prepare: prepare.filter(|_| !has_first_header),
            prepared_bytes,
            workspace_bytes: workspace_bytes.filter(|_| !has_first_header),
            has_first_header,
            problem: CCall::default(),
            members: HashMap::new(),
        })
    }

    fn members_of(&mut self, call: &Call) -> &[CCall] {
        if !self.problem.is_grouped() {
            return &[];
        }
        let (addresses, members) = self.members.entry(call.set).or_default();
        if *addresses != call.addresses() {
            *addresses = call.addresses();
            *members = call
                .products()
                .iter()
                .map(|product| self.problem.on(product))
                .collect();
        }
        members
    }

    fn call(&self, function: Function, suffix: &str, call: &CCall) -> Result<()> {
        let name = &self.name;
        // SAFETY: the operands are as the struct describes them, and the struct and its members outlive the call.
        match unsafe { function(call) } {
            OK => Ok(()),
            UNSUPPORTED => Err(Refusal::unsupported(format!(
                "{name}{suffix} returned GEMMPROF_UNSUPPORTED"
            ))),
            code => Err(Refusal::failed(format!(
                "{name}{suffix} returned the error code {code}, not GEMMPROF_OK"
            ))),
        }
    }
}

impl Kernel for CKernel {
    fn library(&self) -> String {
        format!("the C function {}", self.name)
    }

    fn files(&mut self) -> Result<Vec<PathBuf>> {
        let opened_since = loaded::users_libraries();
        Ok(opened_since.chain(self.dependencies.clone()).collect())
    }

    fn accept(&mut self, load: &Load, call: &Call) -> Result<Needs> {
        let threads = match load.threads {
            None | Some(0) => std::thread::available_parallelism().map_or(1, usize::from),
            Some(threads) => threads,
        };
        let problem = CCall::of(&load.problem, call, threads);
        if self.has_first_header && !problem.suits_first_header() {
            return Err(Refusal::unsupported(format!(
                "{} was built against a gemmprof.h that cannot describe this problem; delete that copy of the header, \
                 or take a new one from `gemmprof init header`, and build it again",
                self.name
            )));
        }
        // SAFETY: gemmprof.h gives these functions their type, and says that they are handed no addresses.
        let ask = |size: Option<Size>| size.map(|size| unsafe { size(&problem) });
        let weights = call
            .parts()
            .iter()
            .flat_map(Call::stored)
            .filter(|(role, _)| role.is_weight());
        let weight_bytes: f64 = weights.map(|(_, matrix)| matrix.stored_bytes()).sum();
        let usual_prepared = ((2.0 * weight_bytes) as usize).saturating_add(PREPARED_SPARE_BYTES);
        let needs = Needs {
            workspace_bytes: ask(self.workspace_bytes).unwrap_or(USUAL_WORKSPACE_BYTES),
            prepared_bytes: self
                .prepare
                .map_or(0, |_| ask(self.prepared_bytes).unwrap_or(usual_prepared)),
            ..Needs::default()
        };
        self.problem = problem.given(&needs);
        self.members.clear();
        Ok(needs)
    }

    fn prepares(&self) -> bool {
        self.prepare.is_some()
    }

    fn prepare(&mut self, call: &Call) -> Result<()> {
        let Some(prepare) = self.prepare else {
            return Ok(());
        };
        let members: Vec<_> = self
            .members_of(call)
            .iter()
            .map(|member| member.with_weights_only())
            .collect();
        self.call(
            prepare,
            "_prepare",
            &self.problem.at(call, &members).with_weights_only(),
        )
    }

    fn launch(&mut self, call: &Call) -> Result<()> {
        let problem = self.problem;
        let c_call = problem.at(call, self.members_of(call));
        self.call(self.function, "", &c_call)
    }
}
