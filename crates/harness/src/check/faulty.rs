//! A right kernel with one mistake added, on any device.

use crate::Result;
use crate::device::{Device, Graph, Queue};
use crate::element::Element;
use crate::kernel::{Call, Kernel, Output};
use crate::pattern::{BLANK, Matrix};
use crate::protocol::Load;
use model::problem::DataType;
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
    RoundsInputs(Element),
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
        self.device
            .write(address, bytes.len(), &mut |old| old.copy_from_slice(bytes))
    }

    fn value(&self, matrix: &Matrix, row: u64, column: u64) -> Result<f64> {
        let element = matrix.element;
        let bytes = self.bytes(address(matrix, row, column), element.bytes())?;
        Ok(element.decode(element.load(&bytes)))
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
                let mut value = self.value(&call.d, row, column)?;
                for k in 1024..1024 + steps {
                    value -= self.value(&call.a, k, row)? * self.value(&call.b, k, column)?;
                }
                self.put(
                    address(&call.d, row, column),
                    &stored(call.d.element, value),
                )?;
            }
        }
        Ok(())
    }

    fn round_inputs(&mut self, call: &Call, narrow: Element) -> Result<()> {
        let mut originals = Vec::new();
        for matrix in [call.a, call.b] {
            let (element, original) = (matrix.element, self.bytes(matrix.address, matrix.span())?);
            let round = |bytes| {
                let value = element.decode(element.load(bytes)) as f32;
                stored(element, narrow.decode(narrow.encode(value)))
            };
            let rounded: Vec<u8> = original.chunks(element.bytes()).flat_map(round).collect();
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
            let slice = |matrix: Matrix| Matrix {
                address: address(&matrix, start, 0),
                rows: k,
                ..matrix
            };
            let mut part = Call {
                k,
                a: slice(call.a),
                b: slice(call.b),
                ..*call
            };
            if start > 0 {
                // The CPU's epilogue may not read C where it writes D, so it gets a copy.
                if !call.is_in_place() {
                    self.device
                        .copy(call.d.address, call.c.address, call.d.span())?;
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

    fn prepare(&mut self, load: &Load) -> Result<Output> {
        let mut load = load.clone();
        if matches!(self.fault, Fault::UsesTf32) {
            (load.problem.type_a, load.problem.type_b) = (DataType::Tf32, DataType::Tf32);
        }
        match self.right.prepare(&load) {
            // The CPU's kernel can compute in more types than it offers.
            Err(_) if self.device.queue().is_none() => Ok(Output::Separate),
            prepared => prepared,
        }
    }

    fn launch(&mut self, call: &Call) -> Result<()> {
        let d = &call.d;
        self.calls += 1;
        match self.fault {
            Fault::RoundsInputs(narrow) => return self.round_inputs(call, narrow),
            Fault::SumsInOutput { steps } => {
                if call.is_in_place() {
                    return self.sum_in_output(call, steps);
                }
                let c = self.bytes(call.c.address, call.c.span())?;
                self.sum_in_output(call, steps)?;
                return self.put(call.c.address, &c);
            }
            Fault::IgnoresBeta => return self.right.launch(&Call { beta: 0.0, ..*call }),
            Fault::UsesStream(stream) => return self.right.launch(&Call { stream, ..*call }),
            Fault::OnlyOnce if self.calls > 1 => return Ok(()),
            Fault::StopsAfter(calls) if self.calls > calls => return Ok(()),
            Fault::CachesByPointer if self.calls > 1 => {
                return self.put(d.address, &self.first_answer);
            }
            _ => self.right.launch(call)?,
        }
        match self.fault {
            Fault::Sets(region, value) => self.paint(d, region, &stored(d.element, value))?,
            Fault::Skips(region) => self.paint(d, region, &vec![BLANK; d.element.bytes()])?,
            Fault::DropsSteps(region, steps) => self.drop_steps(call, region, steps)?,
            Fault::WritesAt(offset) => {
                let distance = offset * d.element.bytes() as i64;
                self.put(
                    d.address.strict_add_signed(distance),
                    &stored(d.element, 1.0),
                )?;
            }
            Fault::ChangesB => self.put(address(&call.b, 3, 2), &stored(call.b.element, 5.0))?,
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
    matrix.address + (column * matrix.leading + row) * matrix.element.bytes() as u64
}

fn stored(element: Element, value: f64) -> Vec<u8> {
    // All ones is a NaN in every floating-point type.
    let bits = if value.is_nan() {
        u64::MAX
    } else {
        element.encode(value as f32)
    };
    bits.to_le_bytes()[..element.bytes()].to_vec()
}
