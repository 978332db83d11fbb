//! Hands a table's rows to SQLite as it asks for them.
#![allow(unsafe_code, reason = "rusqlite's traits are unsafe, since each type must start with SQLite's own struct")]

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_int};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use lazyctx_document::Window;
use lazyctx_logs::Level;
use lazyctx_reply::Error;
use rusqlite::types::{Null, ValueRef};
use rusqlite::vtab::{
    Context, CreateVTab, Filters, IndexConstraintOp, IndexInfo, Module, VTab, VTabConnection, VTabCursor, VTabKind,
};
use rusqlite::{Connection, Result, ffi};
use serde_json::json;

use crate::ahead::ReadAhead;
use crate::batch::{Batch, Value};
use crate::columns::{Type, quoted};
use crate::grouped::Groups;
use crate::notes::Shared;
use crate::table::{Rows, Table};

/// What a module is made from. Each has one table.
#[derive(Clone)]
pub struct Parts {
    pub table: Arc<Table>,
    pub shared: Shared,
    /// It may sort its own rows for a GROUP BY.
    pub may_group: bool,
}

pub fn create(connection: &Connection, name: &str, parts: Parts) -> Result<()> {
    const MODULE: Module<VirtualTable> = Module::read_only_module();
    let module = format!("rows of {name}");
    connection.create_module(module.as_str(), &MODULE, Some(AssertUnwindSafe(parts)))?;
    connection.execute_batch(&format!("CREATE VIRTUAL TABLE {} USING {}", quoted(name), quoted(&module)))
}

#[repr(C)]
struct VirtualTable {
    base: ffi::sqlite3_vtab,
    parts: Parts,
}

// SAFETY: the pointers in `base` are SQLite's own, and one connection is used by one thread at a time.
unsafe impl Send for VirtualTable {}

// SAFETY: the struct is `repr(C)`, and starts with `sqlite3_vtab`.
unsafe impl VTab for VirtualTable {
    type Aux = AssertUnwindSafe<Parts>;
    type Cursor<'a> = Cursor<'a>;

    fn connect(
        _: &mut VTabConnection,
        parts: Option<&Self::Aux>,
        _: &str,
        _: &str,
        _: &str,
        _: &[&str],
    ) -> Result<(Cow<'static, CStr>, Self)> {
        let parts = parts.ok_or(rusqlite::Error::InvalidQuery)?.0.clone();
        let declared = parts.table.columns.iter().map(|column| column.declaration(true)).collect::<Vec<_>>().join(", ");
        let schema = CString::new(format!("CREATE TABLE x({declared})").replace('\0', " "))?;
        Ok((schema.into(), Self { base: ffi::sqlite3_vtab::default(), parts }))
    }

    /// The plan says which columns are wanted, which of them the rows are to be sorted by, and which bounds of time or level follow.
    fn best_index(&self, info: &mut IndexInfo) -> Result<bool> {
        let table = &self.parts.table;
        let used: Vec<usize> =
            (0..table.columns.len()).filter(|column| info.col_used() >> (*column).min(63) & 1 == 1).collect();
        let mut bounds = Vec::new();
        for (constraint, mut usage) in info.constraints_and_usages() {
            let is_on_time = constraint.is_usable() && table.time_column() == usize::try_from(constraint.column()).ok();
            let bound = match constraint.operator() {
                IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_GT | IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_GE => SINCE,
                IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_LT | IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_LE => UNTIL,
                IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_EQ | IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_LIKE => {
                    SINCE | UNTIL
                }
                _ => continue,
            };
            let column = usize::try_from(constraint.column()).ok().and_then(|column| table.columns.get(column));
            let is_one_level = constraint.is_usable()
                && constraint.operator() == IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_EQ
                && column.is_some_and(|column| column.kind == Type::Level);
            if is_one_level || (is_on_time && column.is_some()) {
                bounds.push(if is_one_level { LEVEL } else { bound });
                usage.set_argv_index(bounds.len() as c_int);
            }
        }
        // A WHERE leaves SQLite few rows to sort, and it compares times and levels in its own way.
        let is_plain = |column: &usize| !matches!(table.columns[*column].kind, Type::Time | Type::Level);
        let key = |by: rusqlite::vtab::OrderBy| {
            usize::try_from(by.column()).ok().filter(|column| !by.is_order_by_desc() && is_plain(column))
        };
        let keys: Option<Vec<usize>> =
            info.order_bys().map(|by| key(by).and_then(|key| used.iter().position(|column| *column == key))).collect();
        let may_group = self.parts.may_group && info.constraints().next().is_none();
        let keys = keys.filter(|_| may_group).unwrap_or_default();
        info.set_order_by_consumed(!keys.is_empty());
        info.set_estimated_cost(1e6 / (1 + bounds.len()) as f64);
        info.set_idx_str(&json!([used, keys, bounds]).to_string())?;
        Ok(true)
    }

    fn open(&self) -> Result<Cursor<'_>> {
        let (base, parts) = (ffi::sqlite3_vtab_cursor::default(), &self.parts);
        Ok(Cursor {
            base,
            parts,
            rows: None,
            groups: None,
            batches: Vec::new(),
            positions: Vec::new(),
            starts: Vec::new(),
            next: 0,
            number: 0,
        })
    }
}

const SINCE: usize = 1;
const UNTIL: usize = 2;
const LEVEL: usize = 4;

impl CreateVTab for VirtualTable {
    const KIND: VTabKind = VTabKind::Default;
}

#[repr(C)]
struct Cursor<'a> {
    base: ffi::sqlite3_vtab_cursor,
    parts: &'a Parts,
    rows: Option<ReadAhead>,
    groups: Option<Groups>,
    /// The last is being read, and there are none at the end.
    batches: Vec<Batch>,
    /// Where each of the table's columns is in a row, and where each value of the current row is in its batch.
    positions: Vec<usize>,
    starts: Vec<usize>,
    /// Where the next row is, and how many have come.
    next: usize,
    number: i64,
}

impl Cursor<'_> {
    /// Reads on, and gives what was remarked to the query. `None` at the end.
    fn read(&mut self) -> Result<Option<Vec<Batch>>> {
        let Parts { shared, table, .. } = self.parts;
        let Some(rows) = &mut self.rows else { return Ok(None) };
        let (batches, tally) = rows.next().map_err(|error| shared.fail(error))?;
        shared.with(|state| state.of_tables.entry(table.path.clone()).or_default().merge(tally));
        Ok(Some(batches).filter(|batches| !batches.is_empty()))
    }

    fn unsorted(&self, error: &std::io::Error) -> rusqlite::Error {
        self.parts.shared.fail(Error::unavailable(
            format!("the rows cannot be sorted in a temporary file: {error}"),
            "Set TMPDIR to a folder with room.",
        ))
    }

    fn sort(&mut self, mut groups: Groups) -> Result<()> {
        while let Some(batches) = self.read()? {
            for batch in batches {
                if !groups.add(&batch).map_err(|error| self.unsorted(&error))? {
                    self.parts.shared.with(|state| state.has_too_many_groups = true);
                    return Err(rusqlite::Error::ModuleError("too many groups".into()));
                }
            }
        }
        groups.sort();
        self.groups = Some(groups);
        Ok(())
    }
}

/// The times between some bounds, if each is one that can be read.
fn window(bounds: &[usize], values: &Filters) -> Option<Window> {
    let end = |end: usize| {
        let mut given = bounds.iter().zip(values.iter()).filter(|(bound, _)| **bound & end != 0);
        // Times are compared as text, so only what starts with a day and names no zone means the same to a window.
        let is_plain = |time: &&str| {
            crate::cells::is_iso(time)
                && time.bytes().skip(10).all(|byte| byte.is_ascii_digit() || b" T:".contains(&byte))
        };
        given.find_map(|(_, value)| Some(value.as_str().ok()?.trim_end_matches(['%', 'Z'])).filter(is_plain))
    };
    Window::new(end(SINCE), end(UNTIL)).ok()?
}

// SAFETY: the struct is `repr(C)`, and starts with `sqlite3_vtab_cursor`.
unsafe impl VTabCursor for Cursor<'_> {
    fn filter(&mut self, _: c_int, plan: Option<&CStr>, values: &Filters) -> Result<()> {
        let Parts { table, shared, .. } = self.parts;
        let plan = serde_json::from_slice(plan.unwrap_or_default().to_bytes());
        let [used, keys, bounds]: [Vec<usize>; 3] =
            plan.map_err(|error| rusqlite::Error::ModuleError(error.to_string()))?;
        self.positions = vec![0; table.columns.len()];
        used.iter().enumerate().for_each(|(position, column)| self.positions[*column] = position);
        self.starts = vec![0; used.len().max(1)];
        shared.with(|state| state.of_tables.remove(&table.path));
        (self.batches, self.groups, self.next, self.number) = (Vec::new(), None, 0, 0);
        let level = bounds.iter().zip(values.iter()).find(|(bound, _)| **bound == LEVEL);
        let level = level.and_then(|(_, value)| Level::named(value.as_str().ok()?));
        self.rows = Some(ReadAhead::new(Rows::new(table, used, window(&bounds, values), level)));
        if !keys.is_empty() {
            self.sort(Groups::new(keys, self.starts.len()))?;
        }
        self.next()
    }

    fn next(&mut self) -> Result<()> {
        while self.batches.last().is_none_or(|batch| self.next == batch.0.len()) {
            self.batches.pop();
            self.next = 0;
            if self.batches.is_empty() {
                let more = match &mut self.groups {
                    Some(groups) => groups.next().map_err(|error| self.unsorted(&error))?.map(|batch| vec![batch]),
                    None => self.read()?,
                };
                let Some(more) = more else { return Ok(()) };
                self.batches.extend(more.into_iter().rev());
            }
        }
        self.next = self.batches.last().map_or(0, |batch| batch.row_at(self.next, &mut self.starts));
        self.number += 1;
        Ok(())
    }

    fn eof(&self) -> bool {
        self.batches.is_empty()
    }

    fn column(&self, context: &mut Context, column: c_int) -> Result<()> {
        match self
            .batches
            .last()
            .map_or(Value::Null, |batch| batch.value_at(self.starts[self.positions[column as usize]]).0)
        {
            Value::Null => context.set_result(Null),
            Value::Integer(number) => context.set_result(number),
            Value::Real(number) => context.set_result(number),
            Value::Text(text) => context.set_result(ValueRef::Text(text)),
        }
    }

    fn rowid(&self) -> Result<i64> {
        Ok(self.number)
    }
}
