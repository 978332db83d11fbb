//! One path of a query as a table: its files, their columns together, and their rows as typed values.

use std::sync::Arc;

use lazyctx_document::{Document, Window};
use lazyctx_logs::Level;
use lazyctx_reply::{Deadline, Error, Lines, Result, text};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::batch::{Batch, Value};
use crate::cells::{is_total, write_in_zone};
use crate::columns::{self, Column, Evidence, Spelling, Type, as_typed};
use crate::notes::{Remark, Tally};
use crate::sources::{Asked, Field, Learnt, Scan, Sink, Source};
use crate::statement::Statement;
use crate::survey::{Survey, survey};

/// How many bytes of a table are read to find its columns and their types, and of each of its files at least.
pub const SURVEY_BYTES: u64 = 1 << 20;
const MAX_NOTES: usize = 4;
const MAX_COLUMNS: usize = 1900;
/// A smaller log is read whole sooner than a window of it is found.
const WORTH_A_WINDOW: u64 = 1 << 20;

/// A document, and the lines of it that a path asks for.
pub struct Input {
    pub path: String,
    pub ranges: Vec<Lines>,
    /// A folder may have more files than can be open at once, so each is opened when it is read.
    pub open: Box<dyn Fn() -> Result<Arc<Document>> + Send + Sync>,
}

/// Says what paths mean.
pub trait Catalog {
    /// The documents at a path, and any note on those that were left out.
    fn inputs(&self, path: &str) -> Result<(Vec<Input>, Option<String>)>;
}

struct File {
    input: Input,
    source: Arc<Source>,
    /// For each of the table's columns: its field in this file, and how that is written.
    fields: Vec<Option<(usize, Spelling)>>,
    width: usize,
    /// The lines of the rows that were found to add up others.
    totals: Vec<u64>,
    /// The last line of the survey. After that, a total is known only by its label.
    surveyed_to: u64,
}

pub struct Table {
    pub path: String,
    pub columns: Vec<Column>,
    pub notes: Vec<String>,
    /// The survey read all of it, so it has no other columns.
    pub is_fully_surveyed: bool,
    files: Vec<File>,
    /// The columns `file` and `line`, unless the documents have their own of those names.
    of_file: Option<usize>,
    of_line: Option<usize>,
    zone: Option<i32>,
    /// What the query's `only_lists` and `required_texts` give.
    is_only_listed: bool,
    required_texts: Vec<String>,
    deadline: Deadline,
}

impl Table {
    pub fn new(
        path: &str,
        inputs: Vec<Input>,
        statement: &Statement,
        survey_bytes: u64,
        deadline: &Deadline,
    ) -> Result<Self> {
        let _span = tracing::debug_span!("survey").entered();
        let learn = |input: &Input| {
            if deadline.has_passed() {
                return Err(crate::engine::out_of_time());
            }
            let document = (input.open)()?;
            let asked = Asked { path: &input.path, ranges: &input.ranges, statement, survey_bytes };
            let Learnt { source, fields, notes } = Source::learn(&document, &asked)?;
            let source = Arc::new(source);
            let survey =
                survey(&source, &document, &fields, &asked).map_err(|error| Error::reading(&input.path, &error))?;
            let repeats = document.structure.has_series().then(|| document.dates().doubt.clone()).flatten();
            Ok((source, fields, [notes, document.origin.notes.clone(), Vec::from_iter(repeats)].concat(), survey))
        };
        let learnt =
            inputs.par_iter().map(learn).collect::<Result<Vec<(Arc<Source>, Vec<Field>, Vec<String>, Survey)>>>()?;
        let mut table = Self {
            path: path.to_owned(),
            columns: Vec::new(),
            notes: Vec::from_iter(about_mixing(learnt.iter().map(|(source, ..)| source.noun()))),
            is_fully_surveyed: learnt.iter().all(|(.., survey)| survey.is_whole),
            files: Vec::new(),
            of_file: None,
            of_line: None,
            zone: learnt.iter().find_map(|(source, ..)| source.zone()),
            is_only_listed: statement.only_lists(),
            required_texts: statement.required_texts(),
            deadline: deadline.clone(),
        };
        let mut indexes = FxHashMap::<String, usize>::default();
        let mut evidence: Vec<(Option<Type>, Evidence)> = Vec::new();
        for (input, (source, fields, notes, survey)) in inputs.into_iter().zip(learnt) {
            let mut own = Vec::new();
            for (index, field) in fields.iter().enumerate() {
                let column = *indexes.entry(field.name.to_lowercase()).or_insert(table.columns.len());
                if column == table.columns.len() {
                    table.columns.push(Column {
                        name: field.name.clone(),
                        kind: Type::Unknown,
                        is_hidden: field.is_hidden,
                        samples: Vec::new(),
                        zone: None,
                    });
                    evidence.push((field.kind.clone(), Evidence::default()));
                }
                evidence[column].1.merge(&survey.evidence[index]);
                own.resize(own.len().max(column + 1), None);
                own[column] = Some((index, survey.spellings[index]));
            }
            let is_used =
                |(field, _): &&(usize, String)| statement.names(&fields[*field].name) || statement.takes_every_column();
            table
                .notes
                .extend(notes.into_iter().chain(survey.doubts.iter().filter(is_used).map(|(_, doubt)| doubt.clone())));
            table.files.push(File {
                input,
                source,
                fields: own,
                width: fields.len(),
                totals: survey.totals,
                surveyed_to: survey.last_line,
            });
        }
        if statement.takes_every_column() && table.files.iter().all(|file| matches!(*file.source, Source::Log(_))) {
            table.hide_rare(&evidence);
        }
        for (column, (kind, evidence)) in table.columns.iter_mut().zip(evidence) {
            column.zone = evidence.zone;
            (column.kind, column.samples) = (kind.unwrap_or_else(|| evidence.kind()), evidence.samples);
        }
        table.finish(statement).map(|()| table)
    }

    /// Whether the query keeps only rows with a total's label, or with the word for a total that is in it.
    fn asks_for_total(&self, label: &str) -> bool {
        let label = label.to_lowercase();
        let has_the_word = |text: &str| {
            text.char_indices().any(|(start, _)| is_total(text::rest(text, start))) || text.split(' ').any(is_total)
        };
        self.required_texts.iter().any(|text| label.contains(text.as_str()) && has_the_word(text))
    }

    /// A log's entries have different keys, so `*` would give mostly NULLs.
    fn hide_rare(&mut self, evidence: &[(Option<Type>, Evidence)]) {
        let entries = evidence.iter().map(|(_, cells)| cells.filled).max().unwrap_or(0);
        let mut rare = Vec::new();
        for (column, (kind, cells)) in self.columns.iter_mut().zip(evidence) {
            if kind.is_none() && !column.is_hidden && cells.filled * 4 < entries {
                column.is_hidden = true;
                rare.push(as_typed(&column.name));
            }
        }
        if !rare.is_empty() {
            self.notes.push(format!("* leaves out keys that few entries have: {}", text::some_of(&rare, 8)));
        }
    }

    fn finish(&mut self, statement: &Statement) -> Result<()> {
        if self.columns.len() > MAX_COLUMNS {
            return Err(Error::limit(
                format!("{} has over {MAX_COLUMNS} columns", self.path),
                "Give fewer files, or one part.",
            ));
        }
        let is_hidden = self.files.len() == 1;
        let samples = Vec::from_iter(self.files.first().map(|file| file.input.path.clone()));
        self.of_file = self.add(Column { name: "file".into(), kind: Type::Text, is_hidden, samples, zone: None });
        self.of_line = self.add(Column {
            name: "line".into(),
            kind: Type::Number(String::new()),
            is_hidden: true,
            samples: Vec::new(),
            zone: None,
        });
        // SQLite needs one that is not hidden.
        if self.columns.iter().all(|column| column.is_hidden) {
            self.columns[0].is_hidden = false;
        }
        if let Some(zone) = self.zone.filter(|_| statement.names("time")) {
            self.notes.push(format!("time is in {}", lazyctx_document::time::zone_name(zone)));
        }
        let is_shown = |column: &&Column| {
            column.kind == Type::Time && (statement.names(&column.name) || statement.takes_every_column())
        };
        for column in self.columns.iter().filter(is_shown) {
            let zone = column.zone.filter(|zone| *zone != 0).map(lazyctx_document::time::zone_name);
            self.notes.extend(zone.map(|zone| format!("{} is in {zone}", as_typed(&column.name))));
        }
        self.notes.dedup();
        if self.notes.len() > MAX_NOTES + 1 {
            let more = self.notes.split_off(MAX_NOTES).len();
            self.notes.push(format!("{more} more notes on how these files were read; give fewer files to see them"));
        }
        Ok(())
    }

    fn add(&mut self, column: Column) -> Option<usize> {
        self.columns.iter().all(|own| !own.name.eq_ignore_ascii_case(&column.name)).then(|| {
            self.columns.push(column);
            self.columns.len() - 1
        })
    }

    /// The column by which whole logs can be cut to a window of time.
    pub fn time_column(&self) -> Option<usize> {
        let are_logs = self.files.iter().all(|file| matches!(*file.source, Source::Log(_)));
        self.columns.iter().position(|column| column.name == "time").filter(|_| are_logs)
    }

    /// Its columns, each with its type and a value. Those nearest to `wanted` come first if there are very many.
    pub fn described(&self, wanted: &str) -> String {
        const MOST: usize = 40;
        let mut columns: Vec<&Column> =
            self.columns.iter().filter(|column| !column.samples.is_empty() || !column.is_hidden).collect();
        columns.retain(|column| column.name != "file" || !column.is_hidden);
        if columns.len() > MOST {
            columns.sort_by(|a, b| text::similarity(wanted, &b.name).total_cmp(&text::similarity(wanted, &a.name)));
        }
        format!(
            "'{}' has {}",
            self.path,
            text::some_of(&Vec::from_iter(columns.iter().map(|column| column.described())), MOST)
        )
    }
}

fn about_mixing<'a>(nouns: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut nouns: Vec<&str> = nouns.collect();
    nouns.sort_unstable();
    let counts: Vec<String> = nouns.chunk_by(|a, b| a == b).map(|same| text::plural(same.len(), same[0])).collect();
    (counts.len() > 1).then(|| format!("its rows are those of {}; a glob takes one kind", counts.join(", ")))
}

/// A query that works on a document, if that has a table.
pub fn example(input: Input, deadline: &Deadline) -> Result<Option<String>> {
    let path = input.path.replace('\'', "''");
    let table = Table::new(&path, vec![input], &Statement::default(), 1, deadline)?;
    let shown = || table.columns.iter().filter(|column| !column.is_hidden);
    // A column whose first values are short is likely to name groups.
    let group = shown()
        .filter(|column| column.kind == Type::Text)
        .min_by_key(|column| (column.samples.len() < 2, column.samples.concat().len()));
    let amount =
        shown().rfind(|column| matches!(column.kind, Type::Number(_)) && !column.name.to_lowercase().ends_with("id"));
    let sum = amount.map(|amount| format!(", avg({})", as_typed(&amount.name))).unwrap_or_default();
    let is_a_table = table.files.iter().all(|file| !matches!(*file.source, Source::Lines | Source::Turns(_)));
    Ok(is_a_table.then(|| match group {
        Some(group) => format!("SELECT {}, count(*){sum} FROM '{path}' GROUP BY 1", as_typed(&group.name)),
        None => format!("SELECT count(*){sum} FROM '{path}'"),
    }))
}

/// One reading of a table.
pub struct Rows {
    table: Arc<Table>,
    /// The columns that are wanted, in the order in which a row has them.
    used: Vec<usize>,
    window: Option<Window>,
    level: Option<Level>,
    /// The next file, and the reading of the one before it.
    next_file: usize,
    scan: Option<Scan>,
    pub tally: Tally,
}

impl Rows {
    /// Rows outside `window`, or of another `level`, may be left out.
    pub fn new(table: &Arc<Table>, used: Vec<usize>, window: Option<Window>, level: Option<Level>) -> Self {
        Self { table: Arc::clone(table), used, window, level, next_file: 0, scan: None, tally: Tally::default() }
    }

    /// Some more rows, and none at the end. A row of no columns has one NULL.
    pub fn next(&mut self) -> Result<Vec<Batch>> {
        let table = &*self.table;
        loop {
            if table.deadline.has_passed() {
                return Err(crate::engine::out_of_time());
            }
            if let Some(scan) = &mut self.scan {
                let file = &table.files[self.next_file - 1];
                let typed = scan
                    .next(|| Typed::new(table, file, &self.used))
                    .map_err(|error| Error::reading(&file.input.path, &error))?;
                if !typed.is_empty() {
                    let batches = typed.into_iter().map(|typed| {
                        self.tally.merge(typed.tally);
                        typed.batch
                    });
                    return Ok(batches.collect());
                }
            }
            self.scan = None;
            let Some(file) = table.files.get(self.next_file) else { return Ok(Vec::new()) };
            let document = (file.input.open)()?;
            let mut ranges = file.input.ranges.clone();
            let is_in_one_zone = file.source.zone().is_none_or(|zone| Some(zone) == table.zone);
            if let Some(window) =
                self.window.as_ref().filter(|_| is_in_one_zone && document.text.body.len() >= WORTH_A_WINDOW)
            {
                let selection = document
                    .select(window, &table.deadline)
                    .map_err(|error| Error::reading(&file.input.path, &error))?;
                if let Some(selection) = selection.filter(|selection| !selection.is_by_modification) {
                    ranges = ranges.iter().flat_map(|lines| lines.clip(&selection.lines)).collect();
                }
            }
            self.scan = Some(Scan::new(&file.source, &document, &ranges, table.zone, self.level));
            self.next_file += 1;
        }
    }
}

/// Makes typed rows of one file's text.
struct Typed<'a> {
    table: &'a Table,
    file: &'a File,
    used: &'a [usize],
    is_wanted: Vec<bool>,
    batch: Batch,
    tally: Tally,
    scratch: String,
}

impl<'a> Typed<'a> {
    fn new(table: &'a Table, file: &'a File, used: &'a [usize]) -> Self {
        let mut is_wanted = vec![false; file.width];
        used.iter().filter_map(|column| *file.fields.get(*column)?).for_each(|(field, _)| is_wanted[field] = true);
        Self { table, file, used, is_wanted, batch: Batch::default(), tally: Tally::default(), scratch: String::new() }
    }
}

/// Where some text is, and what it says.
fn cited(table: &Table, file: &File, line: u64, text: &str) -> String {
    let place = if table.files.len() == 1 { format!("line {line}") } else { format!("{}:{line}", file.input.path) };
    if line == 0 { text::quoted(text) } else { format!("{place} {}", text::quoted(&text::shorten(text, 90))) }
}

impl Sink for Typed<'_> {
    fn row<'c>(&mut self, line: u64, cell: &dyn Fn(usize) -> &'c str) {
        let (table, file) = (self.table, self.file);
        let is_a_label = |text: &str| !text.starts_with(|c: char| c.is_ascii_digit()) && is_total(text);
        let is_labelled = || line > file.surveyed_to && is_a_label(cell(0));
        if file.source.is_hand_made() && (file.totals.binary_search(&line).is_ok() || is_labelled()) {
            let cells: Vec<&str> = (0..file.width).map(cell).filter(|cell| !cell.is_empty()).take(6).collect();
            if !table.is_only_listed && !cells.iter().any(|label| table.asks_for_total(label)) {
                return self.remark(Remark::Total, line, &cells.join(" | "));
            }
        }
        for &index in self.used {
            let Column { name, kind, zone, .. } = &table.columns[index];
            let value = match file.fields.get(index).copied().flatten() {
                _ if Some(index) == table.of_file => Value::Text(file.input.path.as_bytes()),
                _ if Some(index) == table.of_line => Value::Integer(line as i64),
                None => Value::Null,
                // A log's entries have different fields, so it is no news that one is absent.
                Some((field, _)) if matches!(*file.source, Source::Log(_)) && cell(field).is_empty() => Value::Null,
                Some((field, spelling))
                    if let Some(zone) = zone.filter(|_| *kind == Type::Time)
                        && let Some(is_moved) =
                            write_in_zone(cell(field), spelling.calendar, zone, &mut self.scratch) =>
                {
                    if is_moved {
                        self.tally.add(Remark::Moved(zone), String::new);
                    }
                    Value::Text(self.scratch.as_bytes())
                }
                Some((field, spelling)) => columns::value(cell(field), kind, spelling, &mut self.scratch)
                    .unwrap_or_else(|reason| {
                        if reason != columns::LeftOut::Blank || !table.is_only_listed {
                            let example = || cited(table, file, line, cell(field));
                            self.tally.add(Remark::Cell(reason, name.clone()), example);
                        }
                        Value::Null
                    }),
            };
            self.batch.push(value);
        }
        if self.used.is_empty() {
            self.batch.push(Value::Null);
        }
    }

    fn wants(&self, field: usize) -> bool {
        self.is_wanted[field]
    }

    fn remark(&mut self, remark: Remark, line: u64, example: &str) {
        self.tally.add(remark, || cited(self.table, self.file, line, example));
    }
}
