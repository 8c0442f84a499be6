//! The values of a document, each with its line.

use super::Scalar;
use model::error::Mistake;
use std::rc::Rc;

#[derive(Debug, Clone)]
pub struct Node {
    pub line: usize,
    pub value: Value,
    /// Carries an `&anchor`.
    pub anchored: bool,
}

#[derive(Debug, Clone)]
pub enum Value {
    /// The text as written, and what YAML 1.1 makes of it.
    Scalar(Rc<str>, Scalar),
    List(Rc<[Node]>),
    /// In file order after any merged entries. A repeated key stays, and the last one wins.
    Map(Rc<[Pair]>),
}

#[derive(Debug, Clone)]
pub struct Pair {
    pub key: Rc<str>,
    pub line: usize,
    pub value: Node,
    /// Came from a `<<` key.
    pub merged: bool,
}

impl Node {
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries()?
            .iter()
            .rfind(|entry| &*entry.key == key)
            .map(|entry| &entry.value)
    }

    pub fn entries(&self) -> Option<&[Pair]> {
        if let Value::Map(entries) = &self.value {
            Some(entries)
        } else {
            None
        }
    }

    pub fn list(&self) -> Option<&[Node]> {
        if let Value::List(items) = &self.value {
            Some(items)
        } else {
            None
        }
    }

    /// Any scalar but null, as it was written.
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar(text, scalar) if *scalar != Scalar::Null => Some(text),
            _ => None,
        }
    }

    pub fn scalar(&self) -> Option<Scalar> {
        if let Value::Scalar(_, scalar) = self.value {
            Some(scalar)
        } else {
            None
        }
    }

    pub fn is_null(&self) -> bool {
        self.scalar() == Some(Scalar::Null)
    }

    pub fn int(&self) -> Option<i64> {
        if let Some(Scalar::Int(value)) = self.scalar() {
            Some(value)
        } else {
            None
        }
    }

    /// Also reads `1e3`, which YAML 1.1 leaves as text.
    pub fn number(&self) -> Option<f64> {
        match self.scalar()? {
            Scalar::Int(value) => Some(value as f64),
            Scalar::Float(value) => Some(value),
            _ => self.text()?.parse().ok(),
        }
    }

    /// Python's truth test.
    pub fn is_true(&self) -> bool {
        match &self.value {
            Value::Scalar(_, Scalar::Null) => false,
            Value::Scalar(_, Scalar::Bool(value)) => *value,
            Value::Scalar(text, Scalar::Text) => !text.is_empty(),
            Value::Scalar(..) => self.number() != Some(0.0),
            Value::List(items) => !items.is_empty(),
            Value::Map(entries) => !entries.is_empty(),
        }
    }

    pub fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(self.line, message)
    }
}
