//! Sorts a table's rows into a few groups as they are read. SQLite would sort every row, which takes several times as long.

use std::cmp::Ordering;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::batch::{Batch, Value};

const MAX_GROUPS: usize = 20_000;
/// More rows than fit in this many bytes go to a temporary file.
const IN_MEMORY: usize = 24 << 20;

#[derive(Default)]
struct Group {
    /// Where its earlier rows are in the file.
    spilled: Vec<Range<u64>>,
    rows: Vec<u8>,
}

pub struct Groups {
    /// The positions in a row of the values that make its key, and where each value of the last row was.
    keys: Vec<usize>,
    starts: Vec<usize>,
    groups: FxHashMap<Vec<u8>, Group>,
    bytes: usize,
    file: Option<File>,
    /// Once all rows are in: the groups, the last first.
    sorted: Vec<Group>,
}

impl Groups {
    pub fn new(keys: Vec<usize>, width: usize) -> Self {
        Self { keys, starts: vec![0; width], groups: FxHashMap::default(), bytes: 0, file: None, sorted: Vec::new() }
    }

    /// False if there are too many groups.
    pub fn add(&mut self, batch: &Batch) -> io::Result<bool> {
        let mut key = Batch::default();
        let mut start = 0;
        while start < batch.0.len() {
            let end = batch.row_at(start, &mut self.starts);
            key.0.clear();
            for position in &self.keys {
                key.push(match batch.value_at(self.starts[*position]).0 {
                    // 1.0 is 1.
                    Value::Real(number) if number.fract() == 0.0 && number.abs() < 9e18 => {
                        Value::Integer(number as i64)
                    }
                    value => value,
                });
            }
            let is_full = self.groups.len() == MAX_GROUPS;
            match self.groups.get_mut(&key.0) {
                Some(group) => group.rows.extend_from_slice(&batch.0[start..end]),
                None if is_full => return Ok(false),
                None => drop(
                    self.groups
                        .insert(key.0.clone(), Group { spilled: Vec::new(), rows: batch.0[start..end].to_vec() }),
                ),
            }
            start = end;
        }
        self.bytes += batch.0.len();
        if self.bytes > IN_MEMORY {
            self.spill()?;
        }
        Ok(true)
    }

    fn spill(&mut self) -> io::Result<()> {
        let mut file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let mut end = file.stream_position()?;
        for group in self.groups.values_mut().filter(|group| !group.rows.is_empty()) {
            let rows = std::mem::take(&mut group.rows);
            file.write_all(&rows)?;
            group.spilled.push(end..end + rows.len() as u64);
            end += rows.len() as u64;
        }
        (self.file, self.bytes) = (Some(file), 0);
        Ok(())
    }

    /// Puts the groups in SQLite's order.
    pub fn sort(&mut self) {
        let mut groups: Vec<(Batch, Group)> = self.groups.drain().map(|(key, group)| (Batch(key), group)).collect();
        groups.sort_by(|(a, _), (b, _)| compare(b, a));
        self.sorted = groups.into_iter().map(|(_, group)| group).collect();
        self.sorted.iter_mut().for_each(|group| group.spilled.reverse());
    }

    /// The next rows, once they are sorted.
    pub fn next(&mut self) -> io::Result<Option<Batch>> {
        let Some((range, file)) = self.sorted.last_mut().and_then(|group| group.spilled.pop()).zip(self.file.as_mut())
        else {
            return Ok(self.sorted.pop().map(|group| Batch(group.rows)));
        };
        let mut rows = vec![0; (range.end - range.start) as usize];
        file.seek(SeekFrom::Start(range.start))?;
        file.read_exact(&mut rows)?;
        Ok(Some(Batch(rows)))
    }
}

/// NULL comes first, then numbers, then text by its bytes.
fn compare(a: &Batch, b: &Batch) -> Ordering {
    let (mut at_a, mut at_b) = (0, 0);
    while at_a < a.0.len() {
        let ((of_a, in_a), (of_b, in_b)) = (a.value_at(at_a), b.value_at(at_b));
        let rank = |value: Value| match value {
            Value::Null => (0, 0.0),
            Value::Integer(number) => (1, number as f64),
            Value::Real(number) => (1, number),
            Value::Text(_) => (2, 0.0),
        };
        let order = match (of_a, of_b) {
            (Value::Text(a), Value::Text(b)) => a.cmp(b),
            (Value::Integer(a), Value::Integer(b)) => a.cmp(&b),
            _ => rank(of_a).partial_cmp(&rank(of_b)).unwrap_or(Ordering::Equal),
        };
        if order.is_ne() {
            return order;
        }
        (at_a, at_b) = (in_a.end, in_b.end);
    }
    Ordering::Equal
}
