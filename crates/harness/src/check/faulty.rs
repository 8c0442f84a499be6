//! A right kernel with one mistake added, on any device.

use crate::Result;
use crate::device::{Device, Graph, Queue};
use crate::kernel::Kernel;
use crate::operand::{Axis, Call, Matrix, Needs, Pattern, blank_byte, load};
use crate::protocol::Load;
use model::number::Format;
use model::problem::{DataType, Problem, Role};
use std::ops::Range;
use std::rc::Rc;

/// A rectangle of D.
#[derive(Debug, Clone, Copy)]
pub struct Region {
    top: u64,
    left: u64,
    height: u64,
    width: u64,
}

impl Region {
    pub fn new(top: u64, left: u64, height: u64, width: u64) -> Self {
        Self {
            top,
            left,
            height,
            width,
        }
    }

    fn rows(self) -> Range<u64> {
        self.top..self.top + self.height
    }

    fn columns(self) -> Range<u64> {
        self.left..self.left + self.width
    }
}

/// Those that index A or B expect the first to be transposed and the second not.
#[derive(Debug, Clone, Copy)]
pub enum Fault {
    None,
    Sets(Region, f64),
    /// Leaves these elements as they were.
    Skips(Region),
    /// Leaves this many steps of K out of their sums.
    DropsSteps(Region, u64),
    /// Keeps as many bits of each input as this format has, whatever its size.
    RoundsInputs(Format),
    /// Rounds the sums to D's type after each so many steps of K.
    SumsInOutput {
        steps: u64,
    },
    UsesTf32,
    IgnoresBeta,
    /// Writes the element at this offset from the start of D.
    WritesAt(i64),
    ChangesB,
    OnlyOnce,
    /// Does nothing after this many calls.
    StopsAfter(usize),
    CachesByPointer,
    UsesStream(usize),
}

pub struct Faulty {
    device: Rc<dyn Device>,
    right: Box<dyn Kernel>,
    fault: Fault,
    calls: usize,
    first_answer: Vec<u8>,
}

impl Faulty {
    pub fn new(device: Rc<dyn Device>, right: Box<dyn Kernel>, fault: Fault) -> Self {
        Self {
            device,
            right,
            fault,
            calls: 0,
            first_answer: Vec::new(),
        }
    }

    fn bytes(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut copy = Vec::new();
        self.device
            .read(address, length, &mut |bytes| copy = bytes.to_vec())?;
        Ok(copy)
    }

    fn put(&self, address: u64, bytes: &[u8]) -> Result<()> {
        let pattern = Pattern::new(
            bytes.to_vec(),
            [Axis::direct(1), Axis::default(), Axis::default()],
        );
        self.device.fill(
            &Matrix::vector(address, bytes.len() as u64, Format::Uint8),
            &pattern,
        )
    }

    fn value(&self, matrix: &Matrix, row: u64, column: u64) -> Result<f64> {
        let bytes = self.bytes(address(matrix, row, column), matrix.width())?;
        Ok(matrix.format.decode(load(&bytes)))
    }

    fn paint(&self, d: &Matrix, region: Region, element: &[u8]) -> Result<()> {
        let bytes = element.repeat(region.height as usize);
        region
            .columns()
            .try_for_each(|column| self.put(address(d, region.top, column), &bytes))
    }

    fn drop_steps(&self, call: &Call, region: Region, steps: u64) -> Result<()> {
        for column in region.columns() {
            for row in region.rows() {
                let mut value = self.value(&call[Role::D], row, column)?;
                for k in 1024..1024 + steps {
                    value -= self.value(&call[Role::A], k, row)?
                        * self.value(&call[Role::B], k, column)?;
                }
                self.put(
                    address(&call[Role::D], row, column),
                    &stored(call[Role::D].format, value),
                )?;
            }
        }
        Ok(())
    }

    fn round_inputs(&mut self, call: &Call, narrow: Format) -> Result<()> {
        let mut originals = Vec::new();
        for matrix in [call[Role::A], call[Role::B]] {
            let (element, original) = (matrix.format, self.bytes(matrix.address, matrix.span())?);
            let round = |bytes| {
                let value = element.decode(load(bytes));
                let size = value.abs().max(f64::MIN_POSITIVE).log2().floor().exp2();
                stored(element, size * narrow.decode(narrow.encode(value / size)))
            };
            let rounded: Vec<u8> = original.chunks(matrix.width()).flat_map(round).collect();
            self.put(matrix.address, &rounded)?;
            originals.push((matrix.address, original));
        }
        self.right.launch(call)?;
        originals
            .iter()
            .try_for_each(|(address, bytes)| self.put(*address, bytes))
    }

    fn sum_in_output(&mut self, call: &Call, steps: u64) -> Result<()> {
        for start in (0..call.k).step_by(steps as usize) {
            let k = steps.min(call.k - start);
            let mut part = call.clone();
            part.k = k;
            for role in [Role::A, Role::B] {
                part[role] = call[role].rows_in(start..start + k);
            }
            if start > 0 {
                // The CPU's epilogue may not read C where it writes D, so it gets a copy.
                if !call.is_in_place() {
                    self.device.copy(
                        call[Role::D].address,
                        call[Role::C].address,
                        call[Role::D].span(),
                    )?;
                }
                part.beta = 1.0;
            }
            self.right.launch(&part)?;
        }
        Ok(())
    }
}

impl Kernel for Faulty {
    fn library(&self) -> String {
        format!("{:?}", self.fault)
    }

    fn accept(&mut self, load: &Load, call: &Call) -> Result<Needs> {
        let mut load = load.clone();
        if matches!(self.fault, Fault::UsesTf32) {
            (load.problem.type_a, load.problem.type_b) = (DataType::Tf32, DataType::Tf32);
        }
        if self.device.queue().is_none() {
            // The CPU's kernel is more exact than these ask.
            let plain = |kind: &mut DataType| *kind = DataType::Float;
            let Problem {
                type_a,
                type_b,
                type_acc,
                ..
            } = &mut load.problem;
            [type_a, type_b]
                .into_iter()
                .filter(|kind| **kind == DataType::Tf32)
                .for_each(plain);
            Some(type_acc)
                .into_iter()
                .filter(|kind| **kind == DataType::Half)
                .for_each(plain);
        }
        self.right.accept(&load, call)
    }

    fn launch(&mut self, call: &Call) -> Result<()> {
        let d = &call[Role::D];
        self.calls += 1;
        match self.fault {
            Fault::RoundsInputs(narrow) => return self.round_inputs(call, narrow),
            Fault::SumsInOutput { steps } => {
                if call.is_in_place() {
                    return self.sum_in_output(call, steps);
                }
                let c = self.bytes(call[Role::C].address, call[Role::C].span())?;
                self.sum_in_output(call, steps)?;
                return self.put(call[Role::C].address, &c);
            }
            Fault::IgnoresBeta => return self.right.launch(&call.changed(|call| call.beta = 0.0)),
            Fault::UsesStream(stream) => {
                return self
                    .right
                    .launch(&call.changed(|call| call.stream = stream));
            }
            Fault::OnlyOnce if self.calls > 1 => return Ok(()),
            Fault::StopsAfter(calls) if self.calls > calls => return Ok(()),
            Fault::CachesByPointer if self.calls > 1 => {
                return self.put(d.address, &self.first_answer);
            }
            _ => self.right.launch(call)?,
        }
        match self.fault {
            Fault::Sets(region, value) => self.paint(d, region, &stored(d.format, value))?,
            Fault::Skips(region) => {
                self.paint(d, region, &vec![blank_byte(d.format); d.width()])?
            }
            Fault::DropsSteps(region, steps) => self.drop_steps(call, region, steps)?,
            Fault::WritesAt(offset) => {
                let distance = offset * d.width() as i64;
                self.put(
                    d.address.strict_add_signed(distance),
                    &stored(d.format, 1.0),
                )?;
            }
            Fault::ChangesB => self.put(
                address(&call[Role::B], 3, 2),
                &stored(call[Role::B].format, 5.0),
            )?,
            Fault::CachesByPointer => self.first_answer = self.bytes(d.address, d.span())?,
            _ => {}
        }
        Ok(())
    }

    /// Most faults are made from the host, which a graph would not repeat.
    fn capture(&mut self, _: &dyn Queue, _: &[Call]) -> Result<Option<Box<dyn Graph>>> {
        Ok(None)
    }
}

fn address(matrix: &Matrix, row: u64, column: u64) -> u64 {
    matrix.address + (column * matrix.leading + row) * matrix.width() as u64
}

fn stored(format: Format, value: f64) -> Vec<u8> {
    format.encode(value).to_le_bytes()[..format.bits() as usize / 8].to_vec()
}
