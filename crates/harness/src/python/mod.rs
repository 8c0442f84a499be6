//! A Python function as a kernel.
//!
//! The interpreter runs inside the worker, so the operands, the check, the graphs and the counters are those of every
//! other kernel. `bridge.py` only wraps the harness's memory as arrays, and calls the function.

mod arguments;
mod embedded;

use super::device::{Graph, Queue};
use super::kernel::{self, Call, Kernel, Output, View};
use super::platform::Platform;
use super::protocol::{Load, Refusal};
use super::{Result, operands};
use crate::protocol::Interpreter;
use arguments::Arguments;
use embedded::Python;
use model::problem::{DataType, Problem};
use serde_json::json;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub struct PythonKernel {
    python: Python,
    name: String,
    /// The versions of Python and of its array library.
    library: String,
    /// The function's parameters, or why it could not be imported. That then fails each item at once, where a
    /// refusal to open would start a new worker, and pay for its imports, every time.
    parameters: Result<Vec<String>>,
    problem: Option<Problem>,
    /// The number under which the bridge keeps the arrays of each set of operands, by the address of the set's D.
    bound: HashMap<u64, usize>,
}

impl PythonKernel {
    pub fn open(
        interpreter: &Interpreter,
        path: &Path,
        name: &str,
        platform: Platform,
    ) -> Result<Self> {
        let python = Python::start(interpreter)?;
        // The file comes first, since it may set variables that numpy or PyTorch read as they are imported.
        let file = json!({"file": path, "name": name, "search_path": interpreter.search_path});
        let parameters = python.ask(c"import_function", &file);
        let arrays = json!({"on_gpu": platform != Platform::Cpu});
        let arrays: String = python.ask(c"import_arrays", &arrays)?;
        Ok(Self {
            python,
            name: name.into(),
            library: format!("{}, {arrays}", interpreter.version),
            parameters,
            problem: None,
            bound: HashMap::new(),
        })
    }

    fn bind(&mut self, call: &Call) -> Result<usize> {
        if let Some(&number) = self.bound.get(&call.d.address) {
            return Ok(number);
        }
        let problem = self.problem.as_ref().expect("a problem is prepared first");
        let binding = json!({"arguments": Arguments::of(call, problem), "stream": call.stream});
        let number = self.python.ask(c"bind", &binding)?;
        self.bound.insert(call.d.address, number);
        Ok(number)
    }
}

impl Kernel for PythonKernel {
    fn library(&self) -> String {
        self.library.clone()
    }

    fn view(&self) -> View {
        View::RowMajor
    }

    fn files(&mut self) -> Result<Vec<PathBuf>> {
        let mut files: Vec<PathBuf> = self.python.ask(c"imported_files", &json!({}))?;
        files.extend(crate::loaded::users_libraries());
        Ok(files)
    }

    fn prepare(&mut self, load: &Load) -> Result<Output> {
        let parameters = self.parameters.clone()?;
        let mut lacking = arguments::needed(&operands::describe(&load.problem)?);
        lacking.retain(|name| !parameters.iter().any(|parameter| parameter == name));
        if !lacking.is_empty() {
            return Err(Refusal::unsupported(format!(
                "this problem needs `{}`, which {} does not take",
                lacking.join("`, `"),
                self.name
            )));
        }
        self.bound.clear();
        self.problem = Some(load.problem.clone());
        let is_tf32 = load.problem.type_a == DataType::Tf32;
        self.python
            .ask::<()>(c"prepare", &json!({"is_tf32": is_tf32}))?;
        Ok(Output::Separate)
    }

    fn launch(&mut self, call: &Call) -> Result<()> {
        let number = self.bind(call)?;
        self.python.launch(number)
    }

    fn deliver(&mut self, call: &Call) -> Result<()> {
        let number = self.bind(call)?;
        self.python.ask(c"deliver", &json!({"number": number}))
    }

    /// Wraps the operands first, since PyTorch asks the driver about them, which a capture may not allow.
    fn capture(&mut self, queue: &dyn Queue, calls: &[Call]) -> Result<Option<Box<dyn Graph>>> {
        for call in calls {
            self.bind(call)?;
        }
        queue.capture(&mut || calls.iter().try_for_each(|call| self.launch(call)))
    }

    /// Wraps the operands first, so that no timed call pays for it.
    fn time_on_host(&mut self, calls: &[Call], count: usize) -> Result<Vec<f64>> {
        for call in calls {
            self.bind(call)?;
        }
        kernel::time_each(calls, count, |call| self.launch(call))
    }
}
