//! Typed rows, packed as bytes so that they are cheap to make on one thread and read on another.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Value<'a> {
    Null,
    Integer(i64),
    Real(f64),
    /// UTF-8.
    Text(&'a [u8]),
}

const NULL: u8 = 0;
const INTEGER: u8 = 1;
const REAL: u8 = 2;
const TEXT: u8 = 3;

/// Values in a row. Whoever reads them knows how many a row has.
#[derive(Default)]
pub struct Batch(pub Vec<u8>);

impl Batch {
    pub fn push(&mut self, value: Value) {
        let bytes = &mut self.0;
        match value {
            Value::Null => bytes.push(NULL),
            Value::Integer(number) => {
                bytes.push(INTEGER);
                bytes.extend_from_slice(&number.to_le_bytes());
            }
            Value::Real(number) => {
                bytes.push(REAL);
                bytes.extend_from_slice(&number.to_le_bytes());
            }
            Value::Text(text) => {
                bytes.push(TEXT);
                bytes.extend_from_slice(&(text.len() as u32).to_le_bytes());
                bytes.extend_from_slice(text);
            }
        }
    }

    /// The value that starts at a byte, and its bytes.
    pub fn value_at(&self, start: usize) -> (Value<'_>, Range<usize>) {
        let rest = &self.0[start + 1..];
        let eight = || rest.first_chunk().copied().unwrap_or_default();
        let (value, length) = match self.0[start] {
            INTEGER => (Value::Integer(i64::from_le_bytes(eight())), 8),
            REAL => (Value::Real(f64::from_le_bytes(eight())), 8),
            TEXT => {
                let length = u32::from_le_bytes(rest.first_chunk().copied().unwrap_or_default()) as usize;
                (Value::Text(&rest[4..4 + length]), 4 + length)
            }
            _ => (Value::Null, 0),
        };
        (value, start..start + 1 + length)
    }

    /// Fills `starts` with where each value of the row at `start` is. Returns where the next row is.
    pub fn row_at(&self, mut start: usize, starts: &mut [usize]) -> usize {
        for own in starts {
            *own = start;
            start = self.value_at(start).1.end;
        }
        start
    }
}
