//! A Python interpreter inside this process, running `bridge.py`.
//!
//! It is loaded at run time, through the few functions that every version from 3.8 on has alike. No field of a Python
//! struct is touched, so one gemmprof serves them all.

use crate::Result;
use crate::protocol::Interpreter;
use crate::protocol::Refusal;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::error::Error;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;

const BRIDGE: &str = concat!(include_str!("bridge.py"), "\0");
/// `Py_file_input`: the source is a whole module.
const MODULE_SOURCE: c_int = 257;

/// `PyObject *`, which is null after an exception.
type Object = *mut c_void;
/// Room for any version's `PyConfig`, which has so far taken under 500 bytes.
type Config = [u64; 512];

/// `PyStatus`.
#[repr(C)]
struct Status {
    /// 0 for success.
    kind: c_int,
    function: *const c_char,
    message: *const c_char,
    exit_code: c_int,
}

/// Declares the functions that are looked up in libpython.
macro_rules! functions {
    ($($name:ident: $signature:ty,)*) => {
        #[allow(non_snake_case)]
        struct Api {
            $($name: $signature,)*
        }

        impl Api {
            fn find(library: &Library) -> std::result::Result<Self, libloading::Error> {
                // SAFETY: each has the signature that Python's documentation gives it.
                Ok(Self { $($name: *unsafe { library.get(stringify!($name)) }?,)* })
            }
        }
    };
}

functions! {
    PyConfig_InitPythonConfig: unsafe extern "C" fn(*mut Config),
    PyConfig_SetBytesArgv: unsafe extern "C" fn(*mut Config, isize, *const *const c_char) -> Status,
    Py_InitializeFromConfig: unsafe extern "C" fn(*const Config) -> Status,
    Py_CompileString: unsafe extern "C" fn(*const c_char, *const c_char, c_int) -> Object,
    PyImport_ExecCodeModule: unsafe extern "C" fn(*const c_char, Object) -> Object,
    PyObject_GetAttrString: unsafe extern "C" fn(Object, *const c_char) -> Object,
    PyObject_CallFunction: unsafe extern "C" fn(Object, *const c_char, ...) -> Object,
    PyBytes_AsString: unsafe extern "C" fn(Object) -> *const c_char,
    Py_DecRef: unsafe extern "C" fn(Object),
    PyErr_Print: unsafe extern "C" fn(),
    PyEval_SaveThread: unsafe extern "C" fn() -> *mut c_void,
    PyEval_RestoreThread: unsafe extern "C" fn(*mut c_void),
}

/// Lasts as long as the process. Between calls it gives up Python's lock, so that a kernel's threads can run.
pub struct Python {
    api: Api,
    thread: *mut c_void,
    /// The bridge's functions of these names.
    ask: Object,
    launch: Object,
}

impl Python {
    pub fn start(interpreter: &Interpreter) -> Result<Self> {
        let cannot = |cause: &dyn std::fmt::Display| {
            Refusal::unavailable(format!(
                "cannot start {}: {cause}; name another interpreter with --python",
                interpreter.executable.display()
            ))
        };
        let api =
            Api::load(interpreter).map_err(|cause| cannot(&cause.source().unwrap_or(&cause)))?;
        api.initialise(interpreter)
            .map_err(|cause| cannot(&cause))?;
        let checked = |object: Object| {
            if object.is_null() {
                // SAFETY: this thread holds Python's lock, and an exception is set.
                unsafe { (api.PyErr_Print)() };
                return Err(cannot(&"its standard library does not load"));
            }
            Ok(object)
        };
        // SAFETY: this thread holds Python's lock, the strings end in NUL, and no null object is passed on.
        unsafe {
            let source = BRIDGE.as_ptr().cast();
            let code = checked((api.Py_CompileString)(
                source,
                c"<gemmprof>".as_ptr(),
                MODULE_SOURCE,
            ))?;
            let bridge = checked((api.PyImport_ExecCodeModule)(
                c"gemmprof_bridge".as_ptr(),
                code,
            ))?;
            let ask = checked((api.PyObject_GetAttrString)(bridge, c"ask".as_ptr()))?;
            let launch = checked((api.PyObject_GetAttrString)(bridge, c"launch".as_ptr()))?;
            Ok(Self {
                thread: (api.PyEval_SaveThread)(),
                api,
                ask,
                launch,
            })
        }
    }

    /// Calls the bridge's step of this name, with the fields of `arguments` as its keywords.
    pub fn ask<T: DeserializeOwned>(&self, step: &CStr, arguments: &impl Serialize) -> Result<T> {
        let arguments = serde_json::to_vec(arguments).expect("keys are strings");
        let arguments = CString::new(arguments).expect("JSON holds no NUL");
        // SAFETY: the format promises two strings that end in NUL.
        let reply = self.reply_to(|| unsafe {
            (self.api.PyObject_CallFunction)(
                self.ask,
                c"ss".as_ptr(),
                step.as_ptr(),
                arguments.as_ptr(),
            )
        })?;
        read_reply(&reply)
    }

    /// Makes the call that was bound under this number. It is timed, so success involves no JSON.
    pub fn launch(&self, number: usize) -> Result<()> {
        // SAFETY: the format promises one `Py_ssize_t`.
        let reply = self.reply_to(|| unsafe {
            (self.api.PyObject_CallFunction)(self.launch, c"n".as_ptr(), number as isize)
        })?;
        if reply.is_empty() {
            return Ok(());
        }
        read_reply(&reply)
    }

    /// Runs `call` under Python's lock, and copies the bytes that it returns.
    fn reply_to(&self, call: impl FnOnce() -> Object) -> Result<Vec<u8>> {
        let api = &self.api;
        // SAFETY: `self` cannot leave the thread that started Python, and the bridge returns only bytes.
        unsafe {
            (api.PyEval_RestoreThread)(self.thread);
            let object = call();
            let reply = if object.is_null() {
                (api.PyErr_Print)();
                Err(Refusal::failed("Python could not report an exception").spoiling())
            } else {
                let bytes = CStr::from_ptr((api.PyBytes_AsString)(object))
                    .to_bytes()
                    .to_vec();
                (api.Py_DecRef)(object);
                Ok(bytes)
            };
            (api.PyEval_SaveThread)();
            reply
        }
    }
}

fn read_reply<T: DeserializeOwned>(reply: &[u8]) -> Result<T> {
    serde_json::from_slice::<Result<T>>(reply)
        .map_err(|cause| Refusal::failed(format!("Python's reply cannot be read: {cause}")))?
}

impl Api {
    fn load(interpreter: &Interpreter) -> std::result::Result<Self, libloading::Error> {
        // SAFETY: loading libpython runs none of its code. Extension modules need its symbols to be global.
        let library = unsafe { Library::open(Some(&interpreter.library), RTLD_NOW | RTLD_GLOBAL) }?;
        let api = Self::find(&library)?;
        std::mem::forget(library);
        Ok(api)
    }

    /// Starts up as the executable would: unbuffered, and with a traceback for a crash.
    fn initialise(&self, interpreter: &Interpreter) -> std::result::Result<(), String> {
        let executable = CString::new(interpreter.executable.as_os_str().as_bytes())
            .map_err(|cause| cause.to_string())?;
        let argv = [executable.as_c_str(), c"-u", c"-Xfaulthandler"].map(CStr::as_ptr);
        let mut config: Config = [0; _];
        // SAFETY: `config` is larger than a `PyConfig`, and Python copies the arguments.
        unsafe {
            (self.PyConfig_InitPythonConfig)(&mut config);
            (self.PyConfig_SetBytesArgv)(&mut config, argv.len() as isize, argv.as_ptr())
                .check()?;
            (self.Py_InitializeFromConfig)(&config).check()
        }
    }
}

impl Status {
    fn check(&self) -> std::result::Result<(), String> {
        if self.kind == 0 {
            return Ok(());
        }
        if self.message.is_null() {
            return Err(format!("it exited with status {}", self.exit_code));
        }
        // SAFETY: Python's messages are static strings.
        Err(unsafe { CStr::from_ptr(self.message) }
            .to_string_lossy()
            .into_owned())
    }
}
