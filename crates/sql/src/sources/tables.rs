//! The tables in a workbook or a document. Of several, a query gets those that have the columns which it names.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use lazyctx_document::structure::{AS_ABOVE, AS_LEFT, Table};
use lazyctx_document::{Document, Kind};
use lazyctx_reply::{Error, Lines, Result, text};

use super::{Asked, Field, Learnt, Sink, Source, named_fields};
use crate::cells;
use crate::columns::{Type, as_typed};
use crate::notes::Remark;

/// Tables with the same columns, each with the title of its section.
pub struct Tables(Vec<(Table, String)>);

/// `None` if the query is better served by the `other` fields that the document has.
pub fn learn(document: &Arc<Document>, asked: &Asked, other: &[Field]) -> Result<Option<Learnt>> {
    let error = |error: io::Error| Error::reading(asked.path, &error);
    let outline = document.whole_outline().map_err(error)?;
    let mut groups: Vec<Tables> = Vec::new();
    for table in document.tables().map_err(error)?.iter().filter(|table| !table.body().clip(asked.ranges).is_empty()) {
        let title = outline.around(table.lines.first).last().map(|section| section.title.clone()).unwrap_or_default();
        let is_alike = |group: &&mut Tables| {
            group
                .columns()
                .iter()
                .map(|name| name.to_lowercase())
                .eq(table.columns.iter().map(|name| name.to_lowercase()))
        };
        match groups.iter_mut().find(is_alike) {
            Some(group) => group.0.push((table.clone(), title)),
            None => groups.push(Tables(vec![(table.clone(), title)])),
        }
    }
    let named = |fields: &[Field]| {
        fields.iter().filter(|field| field.name != "line" && asked.statement.names(&field.name)).count()
    };
    let most = groups.iter().map(|group| named(&named_fields(group.columns()))).max().unwrap_or(0);
    let is_only_tables = document.kind == Kind::Workbook || asked.ranges != [Lines::ALL];
    let prefers_other = named(other) > 0
        || asked.statement.names("line")
        || document.kind.is_talk()
        || !(is_only_tables || groups.len() == 1);
    if groups.is_empty() || named(other) > most || (most == 0 && prefers_other && (named(other) > 0 || !is_only_tables))
    {
        let has_tables = !groups.is_empty() && named(other) == 0 && !document.kind.is_talk();
        let notes = Vec::from_iter(
            has_tables.then(|| format!("its rows are lines; for a table, give {}", choices(asked.path, &groups))),
        );
        return Ok(has_tables.then(|| Learnt { notes, ..super::records::lines() }));
    }
    groups.retain(|group| named(&named_fields(group.columns())) == most);
    let (1, Some(tables)) = (groups.len(), groups.first()) else {
        return Err(Error::invalid(
            format!("{} has several tables that may be meant", asked.path),
            format!("Give {}.", choices(asked.path, &groups)),
        ));
    };
    let mut fields = named_fields(&[tables.columns(), &["section".to_owned()]].concat());
    fields
        .iter_mut()
        .last()
        .into_iter()
        .for_each(|section| *section = Field { kind: Some(Type::Text), is_hidden: true, ..section.clone() });
    let mut titles: Vec<&String> = tables.0.iter().map(|(_, title)| title).collect();
    titles.dedup();
    let notes = (titles.len() > 1)
        .then(|| format!("its rows are those of {}; the column section tells which", text::some_of(&titles, 6)));
    Ok(groups.pop().map(|tables| Learnt { source: Source::Tables(tables), fields, notes: Vec::from_iter(notes) }))
}

fn choices(path: &str, groups: &[Tables]) -> String {
    let choice = |group: &Tables| {
        let (table, title) = &group.0[0];
        let names: Vec<String> = named_fields(&table.columns).iter().map(|field| as_typed(&field.name)).collect();
        format!("'{path}:{}' ({title}: {})", table.lines, text::some_of(&names, 8))
    };
    text::some_of(&Vec::from_iter(groups.iter().map(choice)), 6)
}

impl Tables {
    fn columns(&self) -> &[String] {
        &self.0[0].0.columns
    }

    /// The lines of the rows in some ranges.
    pub fn bodies(&self, ranges: &[Lines]) -> Vec<Lines> {
        self.0.iter().flat_map(|(table, _)| table.body().clip(ranges)).collect()
    }

    /// `lines` are of one table.
    pub fn read(&self, document: &Document, lines: Lines, sink: &mut impl Sink) -> io::Result<()> {
        let Some((table, title)) = self.0.iter().find(|(table, _)| table.lines.contains(lines.first)) else {
            return Ok(());
        };
        let width = table.columns.len();
        let mut row = vec![String::new(); width];
        document.structure.each_row(&document.text, table, lines, |line, cells| {
            let written = || cells.iter().map(|cell| cell.text).collect::<Vec<_>>().join(" | ");
            let is_heads = cells.len() > 1
                && cells.iter().all(|cell| table.columns.get(cell.column).is_some_and(|name| name == cell.text));
            let is_label = width > 2 && cells.iter().all(|cell| cell.column == 0 || cell.text == AS_LEFT);
            if cells.is_empty() {
                return ControlFlow::Continue(());
            } else if is_heads || is_label {
                sink.remark(Remark::Label, line, &written());
                return ControlFlow::Continue(());
            } else if cells.iter().any(|cell| cell.column >= width) {
                sink.remark(Remark::ExtraCells, line, &written());
            }
            for (column, own) in row.iter_mut().enumerate() {
                match cells.iter().find(|cell| cell.column == column).map(|cell| cell.text) {
                    // A merged name holds for each of its rows, and a merged amount counts once.
                    Some(AS_ABOVE) if cells::amount(own, b'.').is_none() || column == 0 => {}
                    None | Some(AS_ABOVE | AS_LEFT) => own.clear(),
                    Some(text) => text.trim_matches('*').clone_into(own),
                }
            }
            sink.row(line, &|field| row.get(field).unwrap_or(title));
            ControlFlow::Continue(())
        })
    }
}
