//! Runs one query: finds its tables, keeps it to reading, and says what went wrong in words that lead to a query that works.

use std::sync::Arc;

use lazyctx_reply::{Deadline, Error, Result, text};
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode};

use crate::columns::{Type, as_typed, quoted};
use crate::notes::Shared;
use crate::statement::Statement;
use crate::table::{Catalog, SURVEY_BYTES, Table};
use crate::virtual_table::{self, Parts};
use crate::{aggregates, functions, slips};

/// What SQLite may use, for all queries at once. Beyond that it sorts in temporary files.
const MEMORY: u64 = 256 << 20;
const LONGEST_VALUE: i32 = 64 << 20;
const MAX_TABLES: usize = 32;
/// Rows after a page are counted only up to this many.
const MAX_COUNTED: u64 = 100_000;

/// Which rows of a result are wanted: from `start`, counted from 0, until they have this many bytes.
#[derive(Clone, Copy)]
pub struct Page {
    pub start: u64,
    pub bytes: usize,
}

#[derive(Default)]
pub struct Answer {
    pub names: Vec<String>,
    /// `None` is NULL.
    pub rows: Vec<Vec<Option<String>>>,
    /// How many rows follow these, and whether there may be more than that.
    pub later: u64,
    pub is_uncounted: bool,
    pub notes: Vec<String>,
}

pub fn run(query: &str, catalog: &dyn Catalog, page: Page, deadline: &Deadline) -> Result<Answer> {
    let mut query = Query {
        statement: Statement::new(query)?,
        catalog,
        deadline,
        tables: Vec::new(),
        notes: Vec::new(),
        may_group: true,
    };
    // SQLite says which tables a query has, by failing at each that it does not know.
    loop {
        let shared = Shared::default();
        match query.attempt(&shared, page) {
            Ok(answer) => return Ok(answer),
            Err(error) => query.recover(&error, &shared)?,
        }
    }
}

pub fn out_of_time() -> Error {
    Error::limit(
        "the query did not end within the time limit",
        "Give fewer files, some lines as PATH:1-90000, or a simpler query.",
    )
}

struct Query<'a> {
    statement: Statement,
    catalog: &'a dyn Catalog,
    deadline: &'a Deadline,
    /// Each with how often the query names it.
    tables: Vec<(Arc<Table>, usize)>,
    notes: Vec<String>,
    may_group: bool,
}

impl Query<'_> {
    fn attempt(&self, shared: &Shared, page: Page) -> rusqlite::Result<Answer> {
        let mut connection = self.connect(shared)?;
        // SQLite makes an index for a join only of an ordinary table, and would otherwise read a file again for each row.
        let is_join = self.tables.iter().map(|(_, uses)| uses).sum::<usize>() > 1;
        let mut loads = Vec::new();
        for (number, (table, _)) in self.tables.iter().enumerate() {
            let may_group = self.may_group && self.statement.names("group");
            let parts = Parts { table: Arc::clone(table), shared: shared.clone(), may_group };
            let name = if is_join { format!("source {number}") } else { table.path.clone() };
            virtual_table::create(&connection, &name, parts)?;
            if is_join {
                let takes_all = self.statement.takes_every_column();
                let is_wanted = |(index, column): &(usize, &crate::columns::Column)| {
                    *index == 0 || self.statement.names(&column.name) || (takes_all && !column.is_hidden)
                };
                let columns = table.columns.iter().enumerate().filter(is_wanted);
                let (declared, names): (Vec<String>, Vec<String>) =
                    columns.map(|(_, column)| (column.declaration(false), quoted(&column.name))).unzip();
                connection.execute_batch(&format!(
                    "CREATE TEMP TABLE {} ({})",
                    quoted(&table.path),
                    declared.join(", ")
                ))?;
                loads.push(format!(
                    "INSERT INTO {} SELECT {} FROM {}",
                    quoted(&table.path),
                    names.join(", "),
                    quoted(&name)
                ));
            }
        }
        let only_reads = |context: AuthContext| match context.action {
            AuthAction::Function { function_name: "load_extension" | "fts3_tokenizer" } => Authorization::Deny,
            AuthAction::Select | AuthAction::Read { .. } | AuthAction::Function { .. } | AuthAction::Recursive => {
                Authorization::Allow
            }
            _ => Authorization::Deny,
        };
        // Nothing is loaded for a query that cannot run. SQLite sets up its table-valued functions when they are first named.
        connection.prepare("SELECT * FROM json_each(1), json_tree(1)")?;
        connection.authorizer(Some(only_reads))?;
        connection.prepare(&self.statement.text)?;
        connection.authorizer(None::<fn(AuthContext) -> Authorization>)?;
        loads.iter().try_for_each(|load| connection.execute_batch(load))?;
        connection.authorizer(Some(only_reads))?;
        self.answer(&connection, shared, page)
    }

    fn connect(&self, shared: &Shared) -> rusqlite::Result<Connection> {
        let mut connection = Connection::open_in_memory()?;
        // Otherwise a misspelt column in double quotes is taken for text.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, LONGEST_VALUE)?;
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        connection.pragma_update_and_check(None, "hard_heap_limit", MEMORY as i64, |_| Ok(()))?;
        connection.execute_batch("PRAGMA temp_store = FILE; PRAGMA cache_size = -16000; PRAGMA threads = 2")?;
        let deadline = self.deadline.clone();
        connection.progress_handler(10_000, Some(move || deadline.has_passed()))?;
        functions::register(&connection, &self.statement)?;
        aggregates::register(&connection, shared)?;
        Ok(connection)
    }

    fn answer(&self, connection: &Connection, shared: &Shared, page: Page) -> rusqlite::Result<Answer> {
        let _span = tracing::debug_span!("query").entered();
        let mut prepared = connection.prepare(&self.statement.text)?;
        let mut answer = Answer { names: prepared.column_names().map(str::to_owned).collect(), ..Answer::default() };
        let mut rows = prepared.query([])?;
        let (mut number, mut bytes, mut has_fractions) = (0, 0, false);
        while !answer.is_uncounted
            && let Some(row) = rows.next()?
        {
            number += 1;
            if number > page.start && bytes <= page.bytes {
                let values =
                    (0..answer.names.len()).map(|index| row.get_ref(index)).collect::<rusqlite::Result<Vec<_>>>()?;
                has_fractions |=
                    values.iter().any(|value| matches!(value, ValueRef::Real(number) if number.fract() != 0.0));
                let cells: Vec<Option<String>> = values.into_iter().map(written).collect();
                bytes +=
                    cells.iter().map(|cell| cell.as_ref().map_or(4, |cell| cell.len().min(200)) + 1).sum::<usize>();
                answer.rows.push(cells);
            } else if number > page.start {
                answer.later += 1;
                answer.is_uncounted = answer.later == MAX_COUNTED;
            }
        }
        answer.notes = shared.notes();
        answer.notes.extend(self.tables.iter().flat_map(|(table, _)| &table.notes).chain(&self.notes).cloned());
        let columns = self.tables.iter().flat_map(|(table, _)| &table.columns);
        answer.notes.extend(columns.flat_map(|column| slips::notes(&self.statement, column)));
        if self.statement.may_divide_integers() && !has_fractions && !answer.rows.is_empty() {
            answer.notes.push("/ of two whole numbers drops the fraction; write 1.0 * a / b to keep it".into());
        }
        let is_nothing =
            |row: &Vec<Option<String>>| row.iter().all(|cell| cell.as_deref().is_none_or(|cell| cell == "0"));
        if number <= 1 && answer.rows.iter().all(is_nothing) && self.statement.names("where") {
            answer.notes.extend(self.about_values());
        }
        Ok(answer)
    }

    /// When nothing is found, a value is often spelt otherwise than was guessed.
    fn about_values(&self) -> Option<String> {
        let columns = self.tables.iter().flat_map(|(table, _)| &table.columns);
        let named = columns
            .filter(|column| self.statement.names(&column.name) && !column.samples.is_empty() && column.name != "line");
        let values = named.take(4).map(|column| {
            let samples = column
                .samples
                .iter()
                .map(|sample| text::shorten(sample, 32))
                .take(if column.kind == Type::Time { 1 } else { 4 });
            let samples =
                if column.kind == Type::Truth { "1, 0".into() } else { samples.collect::<Vec<_>>().join(", ") };
            format!("{} has values such as {samples}", as_typed(&column.name))
        });
        Some(values.collect::<Vec<_>>().join("; ")).filter(|note| !note.is_empty())
    }

    fn table(&mut self, path: &str, survey_bytes: u64) -> Result<(Arc<Table>, usize)> {
        let (inputs, note) = self.catalog.inputs(path)?;
        self.notes.extend(note.filter(|note| !self.notes.contains(note)));
        let table = Table::new(path, inputs, &self.statement, survey_bytes, self.deadline)?;
        Ok((Arc::new(table), self.statement.uses(path)?))
    }

    /// Changes what made an attempt fail, or says why it cannot.
    fn recover(&mut self, error: &rusqlite::Error, shared: &Shared) -> Result<()> {
        if let Some(error) = shared.with(|state| state.error.take()) {
            return Err(error);
        } else if shared.with(|state| state.has_too_many_groups) {
            self.may_group = false;
            return Ok(());
        }
        let message = match error {
            rusqlite::Error::SqlInputError { msg, .. } | rusqlite::Error::SqliteFailure(_, Some(msg)) => msg.clone(),
            rusqlite::Error::MultipleStatement => {
                return Err(Error::invalid("sql takes one query", "Join them with UNION ALL, or call again."));
            }
            other => other.to_string(),
        };
        let is_new = |path: &&str| self.tables.iter().all(|(table, _)| table.path != *path);
        if let Some(path) = message.strip_prefix("no such table: ").filter(is_new) {
            if self.tables.len() == MAX_TABLES {
                return Err(Error::limit(
                    format!("the query names over {MAX_TABLES} paths"),
                    "Give a folder or a glob.",
                ));
            }
            if let Some(statement) = self.statement.with_quoted(path)? {
                self.statement = statement;
            }
            let table = self.table(path, SURVEY_BYTES)?;
            self.tables.push(table);
            return Ok(());
        }
        let column = message
            .strip_prefix("no such column: ")
            .map(|name| name.split(" - should").next().unwrap_or(name).trim_matches('"'));
        if let Some(typed) = column.and_then(|column| column.rsplit('.').next())
            && let Some(name) = self.respelt(typed)
            && let Some(statement) = self.statement.with_renamed(typed, &name)?
        {
            // What a table notes depends on the columns that are named.
            (self.statement, self.tables) = (statement, Vec::new());
            return Ok(());
        }
        // A key may first come far into a log or a list.
        if let Some(index) =
            self.tables.iter().position(|(table, _)| !table.is_fully_surveyed).filter(|_| column.is_some())
        {
            let path = self.tables[index].0.path.clone();
            self.tables[index] = self.table(&path, u64::MAX)?;
            return Ok(());
        }
        Err(self.explained(error, &message, column))
    }

    /// The one column that differs from a name only in its separators, as formType does from form_type.
    fn respelt(&self, typed: &str) -> Option<String> {
        let letters = |name: &str| name.replace(['_', ' ', '-', '.'], "").to_lowercase();
        let columns = self.tables.iter().flat_map(|(table, _)| &table.columns);
        let mut names: Vec<&String> =
            columns.map(|column| &column.name).filter(|name| letters(name) == letters(typed)).collect();
        names.dedup();
        if let [name] = names[..] { (!name.eq_ignore_ascii_case(typed)).then(|| name.clone()) } else { None }
    }

    fn explained(&self, error: &rusqlite::Error, message: &str, column: Option<&str>) -> Error {
        let described = |wanted: &str| {
            self.tables.iter().map(|(table, _)| table.described(wanted) + ".").collect::<Vec<_>>().join(" ")
        };
        let message = text::shorten(message, 300);
        match (error.sqlite_error_code(), column) {
            (_, Some(column)) => Error::invalid(
                format!("there is no column {}", text::quoted(column)),
                format!("{} Text goes in single quotes.", described(column)).trim_start(),
            ),
            (Some(ErrorCode::OperationInterrupted), _) => out_of_time(),
            (Some(ErrorCode::OutOfMemory | ErrorCode::TooBig), _) => Error::limit(
                format!(
                    "the query needs over {} of memory, or a value over {}",
                    text::size(MEMORY),
                    text::size(LONGEST_VALUE as u64)
                ),
                "Take fewer rows or columns.",
            ),
            (Some(ErrorCode::DiskFull | ErrorCode::CannotOpen | ErrorCode::SystemIoFailure), _) => Error::unavailable(
                format!("the rows cannot be sorted in a temporary file: {message}"),
                "Set TMPDIR to a folder with room.",
            ),
            _ if message.contains("not authorized") => {
                Error::denied("sql only reads documents", "Give one SELECT. Retrying this will not help.")
            }
            _ if message.starts_with("no such function") => Error::invalid(
                message,
                "Besides SQLite's own there are median, percentile(x, 95), stdev, corr, regexp and regexp_extract(text, pattern).",
            ),
            _ => Error::invalid(
                message,
                "Write SQLite's SQL, with paths and text in single quotes, and odd names of columns in double quotes.",
            ),
        }
    }
}

/// A value as text. A number is not rounded, but is rid of what binary fractions add in its last bits: 0.1 + 0.2 is 0.3.
fn written(value: ValueRef) -> Option<String> {
    Some(match value {
        ValueRef::Null => return None,
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) if number != 0.0 && !(1e-9..1e18).contains(&number.abs()) => format!("{number:e}"),
        ValueRef::Real(number) => {
            let short: f64 = format!("{number:.11e}").parse().unwrap_or(number);
            if (short - number).abs() <= 4.0 * f64::EPSILON * number.abs() && number.abs() < 1e12 {
                short
            } else {
                number
            }
            .to_string()
        }
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into_owned(),
    })
}
