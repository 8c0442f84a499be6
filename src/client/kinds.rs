//! The clients that there are.

use super::{
    Client, CpuTime, Kind, Runner, Setup, Worker, builtin, command, hip, hipblaslt, kernel_file,
    program, rocroller, tensile,
};
use model::error::Result;
use model::kernel_name::KernelFile;
use system::machine::Machine;

const KINDS: [&Kind; 6] = [
    &builtin::KIND,
    &rocroller::KIND,
    &hipblaslt::KIND,
    &hip::KIND,
    &command::KIND,
    &tensile::KIND,
];

/// Looks for the client of this name, and of this kind, on the machine.
pub fn open(kind: &Kind, name: &str, setup: &Setup, machine: &Machine) -> Result<Box<dyn Client>> {
    match KernelFile::parse(name) {
        Some(file) => kernel_file::open(file, setup, machine),
        None => kind.open(setup, machine),
    }
}

/// The client that items and stored results call by this name.
pub fn called(name: &str) -> Option<&'static Kind> {
    if KernelFile::parse(name).is_some() {
        return Some(&kernel_file::KIND);
    }
    KINDS.into_iter().find(|kind| kind.abilities.name == name)
}

/// The client of a suite that names none and gives only problems.
pub fn default_kind() -> &'static Kind {
    &builtin::KIND
}

/// What takes one sample of each item that it is given. Its processes add their use of the CPU to `used`.
pub fn start<'a>(client: &'a dyn Client, used: &'a CpuTime) -> Box<dyn Runner + 'a> {
    match client.harness() {
        Some(harnessed) => Box::new(Worker::new(harnessed, used)),
        None => Box::new(program::OneShot::new(client.program(), used)),
    }
}
