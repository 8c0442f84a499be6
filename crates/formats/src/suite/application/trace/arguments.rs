//! An operator's arguments, as `record_shapes=True` records them.

use crate::suite::application::{Unread, data_type};
use model::problem::{DataType, Problem, Transpose};
use serde::Deserialize;
use serde_json::Value;

/// PyTorch's numbers for the types that a result may have.
const SCALAR_TYPES: [(&str, DataType); 9] = [
    ("3", DataType::Int32),
    ("5", DataType::Half),
    ("6", DataType::Float),
    ("7", DataType::Double),
    ("15", DataType::Bf16),
    ("23", DataType::Bf8),
    ("24", DataType::Fp8),
    ("25", DataType::Bf8Fnuz),
    ("26", DataType::Fp8Fnuz),
];

/// Each list has one entry for each argument.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Arguments {
    #[serde(rename = "Input Dims", alias = "Input dims")]
    dims: Vec<Value>,
    #[serde(rename = "Input Strides")]
    strides: Vec<Value>,
    #[serde(rename = "Input type")]
    types: Vec<String>,
    #[serde(rename = "Concrete Inputs")]
    values: Vec<String>,
}

/// The last two dimensions of a tensor, as PyTorch indexes them.
#[derive(Clone, Copy)]
pub(super) struct Matrix {
    pub rows: u64,
    pub columns: u64,
    pub row_stride: u64,
    pub column_stride: u64,
    /// The first dimension of a tensor that has three.
    pub batch: Option<u64>,
    /// One copy serves the whole batch.
    pub is_shared: bool,
}

pub(super) fn unreadable() -> Unread {
    Unread::LeftOut("shapes that make no product".into())
}

fn numbers(list: Option<&Value>) -> Vec<u64> {
    let items = list.and_then(Value::as_array).into_iter().flatten();
    items.filter_map(Value::as_u64).collect()
}

impl Arguments {
    pub fn are_recorded(&self) -> bool {
        !self.dims.is_empty() && !self.types.is_empty()
    }

    pub fn have_strides(&self) -> bool {
        !self.strides.is_empty()
    }

    pub fn dims(&self, position: usize) -> Vec<u64> {
        numbers(self.dims.get(position))
    }

    pub fn strides(&self, position: usize) -> Vec<u64> {
        numbers(self.strides.get(position))
    }

    pub fn type_name(&self, position: usize) -> &str {
        self.types.get(position).map_or("", String::as_str)
    }

    pub fn value(&self, position: usize) -> &str {
        self.values.get(position).map_or("", String::as_str)
    }

    pub fn is_true(&self, position: usize) -> bool {
        matches!(self.value(position), "True" | "1")
    }

    pub fn is_scalar(&self, position: usize) -> bool {
        matches!(self.type_name(position), "Scalar" | "Int")
    }

    pub fn is_tensor(&self, position: usize) -> bool {
        !self.type_name(position).is_empty() && !self.is_scalar(position)
    }

    pub fn element_type(&self, position: usize) -> Result<DataType, Unread> {
        match self.type_name(position) {
            "signed char" => Ok(DataType::Int8),
            name => data_type("Input type", Some(name)),
        }
    }

    /// The type that an `out_dtype` argument names, if it is given.
    pub fn named_type(&self, position: usize) -> Result<Option<DataType>, Unread> {
        if !self.is_scalar(position) {
            return Ok(None);
        }
        match SCALAR_TYPES
            .into_iter()
            .find(|(number, _)| *number == self.value(position))
        {
            Some((_, kind)) => Ok(Some(kind)),
            None => Err(Unread::LeftOut("an unknown out_dtype".into())),
        }
    }

    /// Without recorded strides it is taken to be contiguous.
    pub fn matrix(&self, position: usize) -> Result<Matrix, Unread> {
        let dims = self.dims(position);
        let (batch, rows, columns) = match dims[..] {
            _ if dims.iter().any(|&size| size > Problem::MAX_SIZE) => return Err(unreadable()),
            [rows, columns] => (None, rows, columns),
            [batch, rows, columns] => (Some(batch), rows, columns),
            _ => return Err(unreadable()),
        };
        let (row_stride, column_stride) = match self.strides(position)[..] {
            [.., row, column] => (row.min(Problem::MAX_SIZE), column.min(Problem::MAX_SIZE)),
            _ => (columns, 1),
        };
        Ok(Matrix {
            rows,
            columns,
            row_stride,
            column_stride,
            batch,
            is_shared: matches!(self.strides(position)[..], [0, _, _]),
        })
    }
}

impl Matrix {
    pub fn transposed(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            row_stride: self.column_stride,
            column_stride: self.row_stride,
            ..self
        }
    }

    /// How a column-major library is given its transpose: a row-major matrix is that transpose as it
    /// lies. The number is the leading dimension, or 0 where there is no padding to speak of.
    pub fn storage(self) -> (Transpose, u64) {
        let leading = |stride, lines: u64| if lines > 1 { stride } else { 0 };
        if self.column_stride == 1 && self.row_stride >= self.columns {
            (Transpose::N, leading(self.row_stride, self.rows))
        } else if self.row_stride == 1 && self.column_stride >= self.rows {
            (Transpose::T, leading(self.column_stride, self.columns))
        } else {
            // PyTorch first makes a contiguous copy.
            (Transpose::N, 0)
        }
    }
}
