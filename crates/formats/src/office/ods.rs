//! OpenDocument spreadsheets. Each cell has both its value and the text that it shows.

use rustc_hash::{FxHashMap, FxHashSet};

use super::cell_style::{CellStyle, with_all_digits};
use super::package::Package;
use super::sheet::{self, Address, Layout, Rows};
use super::xml_stream::{Attributes, Step};
use super::{Report, Writer};
use crate::symbols::SymbolFont;
use crate::typography;

/// A few bytes can repeat a cell over a whole sheet.
const MAX_CELLS: usize = 20_000_000;
const MAX_ROWS: u32 = 1 << 24;

pub fn read(mut package: Package, writer: &mut Writer) -> Report {
    package.check_not_encrypted()?;
    let mut reader = Reader::default();
    let read = package.each_step("content.xml", |step| reader.read(step, writer));
    reader.end_sheet(writer);
    read.map(|()| reader.notes)
}

#[derive(Default)]
struct Reader {
    /// The style that is being read, and what those so far say.
    style_name: String,
    styles: FxHashMap<String, CellStyle>,
    hidden_styles: FxHashSet<String>,
    sheet: Option<Sheet>,
    cell: Option<Cell>,
    /// The author and the text of the comment that is being read.
    comment: Option<(String, String)>,
    /// The element whose text counts, and the style of the span that is open in it.
    inside: Option<&'static str>,
    span: String,
    notes: Vec<String>,
}

#[derive(Default)]
struct Sheet {
    name: String,
    is_hidden: bool,
    layout: Layout,
    cells: Vec<(Address, String)>,
    /// The style of each run of columns, with the column after it.
    column_styles: Vec<(u32, String)>,
    at: Address,
    /// How often the current row comes, and where its cells start.
    repeats: u32,
    row_start: usize,
}

#[derive(Default)]
struct Cell {
    shown: String,
    number: Option<f64>,
    /// Any other value. A date is in ISO form.
    stored: String,
    is_date: bool,
    style: String,
    repeats: u32,
}

impl Reader {
    fn read(&mut self, step: Step, writer: &mut Writer) {
        match step {
            Step::Open("style", about) => self.style_name = about.get("name").into_owned(),
            Step::Open("table-properties", about) if about.get("display") == "false" => {
                self.hidden_styles.insert(self.style_name.clone());
            }
            Step::Open("text-properties", about) => self.add_style(&about),
            // A table inside a cell is a drawing's.
            Step::Open("table", about) if self.cell.is_none() => {
                let is_hidden = self.hidden_styles.contains(&*about.get("style-name"));
                self.sheet = Some(Sheet { name: about.get("name").into_owned(), is_hidden, ..Sheet::default() });
            }
            Step::Close("table") if self.cell.is_none() => self.end_sheet(writer),
            Step::Open("annotation", _) => self.comment = Some(Default::default()),
            Step::Open("creator", _) => self.inside = Some("creator"),
            Step::Open("p", _) => {
                self.inside = Some("p");
                self.add(" ");
            }
            Step::Close("p" | "creator") => self.inside = None,
            Step::Open("span", about) => self.span = about.get("style-name").into_owned(),
            Step::Close("span") => self.span.clear(),
            Step::Open("s" | "tab" | "line-break", _) => self.add(" "),
            Step::Text(said) => self.add(said),
            step => self.read_grid(step),
        }
    }

    fn add_style(&mut self, about: &Attributes) {
        let style = self.styles.entry(self.style_name.clone()).or_default();
        style.is_struck = !matches!(&*about.get("text-line-through-style"), "" | "none");
        style.font = SymbolFont::named(&about.get("font-name"));
        style.is_raised = about.get("text-position").starts_with("super")
            || about.get("text-position").starts_with(|c: char| ('1'..='9').contains(&c));
    }

    fn add(&mut self, said: &str) {
        let text = match (self.inside, &mut self.comment, &mut self.cell) {
            (Some("creator"), Some((author, _)), _) => author,
            (Some("p"), Some((_, comment)), _) => comment,
            (Some("p"), None, Some(cell)) => &mut cell.shown,
            _ => return,
        };
        text.push_str(&self.styles.get(&self.span).map_or_else(|| said.to_owned(), |style| style.marked(said)));
    }

    fn read_grid(&mut self, step: Step) {
        let Some(sheet) = &mut self.sheet else { return };
        let is_hidden = |about: &Attributes| matches!(&*about.get("visibility"), "collapse" | "filter");
        match step {
            Step::Open("table-column", about) => {
                let first = sheet.column_styles.last().map_or(0, |(end, _)| *end);
                let end = first.saturating_add(about.number("number-columns-repeated").unwrap_or(1).max(1));
                sheet.column_styles.push((end, about.get("default-cell-style-name").into_owned()));
                sheet.layout.hidden_columns.extend(is_hidden(&about).then_some(first..=end - 1));
            }
            Step::Open("table-row", about) => {
                (sheet.repeats, sheet.row_start) =
                    (about.number("number-rows-repeated").unwrap_or(1), sheet.cells.len());
                if is_hidden(&about) {
                    sheet.layout.hidden_rows.extend(sheet.at.0..sheet.at.0.saturating_add(sheet.repeats).min(MAX_ROWS));
                }
            }
            Step::Close("table-row") => sheet.end_row(),
            Step::Open("table-cell" | "covered-table-cell", about) => self.cell = Some(sheet.begin_cell(&about)),
            Step::Close("annotation") => {
                let (author, said) = self.comment.take().unwrap_or_default();
                sheet.layout.add_comment(sheet.at, &author, said.trim());
            }
            Step::Close("table-cell" | "covered-table-cell") => {
                let cell = self.cell.take().unwrap_or_default();
                let text = cell.text();
                sheet.add(
                    self.styles.get(&cell.style).map_or_else(|| text.clone(), |style| style.marked(&text)),
                    cell.repeats,
                );
            }
            _ => {}
        }
    }

    fn end_sheet(&mut self, writer: &mut Writer) {
        let Some(Sheet { name, is_hidden, mut layout, cells, .. }) = self.sheet.take() else { return };
        if cells.len() >= MAX_CELLS {
            self.notes.push(format!("the sheet {name} has over 20 million cells, and is cut short"));
        }
        layout.first_column = cells.iter().map(|((_, column), _)| *column).min().unwrap_or(0);
        sheet::begin(&name, is_hidden, writer);
        let mut rows = Rows::new(writer, &name, is_hidden, layout);
        cells.iter().for_each(|(address, text)| rows.add(*address, text));
        rows.finish();
    }
}

impl Sheet {
    fn begin_cell(&mut self, about: &Attributes) -> Cell {
        let [rows, columns] =
            ["number-rows-spanned", "number-columns-spanned"].map(|name| about.number(name).unwrap_or(1).max(1));
        if rows.max(columns) > 1 {
            self.layout
                .merges
                .insert(self.at, (self.at.0.saturating_add(rows - 1), self.at.1.saturating_add(columns - 1)));
        }
        let of_column = self.column_styles.iter().find(|(end, _)| self.at.1 < *end).map_or("", |(_, style)| style);
        let (style, date) = (about.get("style-name"), about.get("date-value"));
        Cell {
            shown: String::new(),
            number: about.get("value").parse().ok(),
            is_date: !date.is_empty(),
            stored: match &*date {
                "" => [about.get("string-value"), about.get("boolean-value")].concat(),
                date => date.trim_end_matches("T00:00:00").replace('T', " "),
            },
            style: if style.is_empty() { of_column.to_owned() } else { style.into_owned() },
            repeats: about.number("number-columns-repeated").unwrap_or(1),
        }
    }

    fn add(&mut self, text: String, repeats: u32) {
        let (row, first) = self.at;
        self.at.1 = first.saturating_add(repeats);
        let room = if text.is_empty() { 0 } else { MAX_CELLS.saturating_sub(self.cells.len()) };
        self.cells.extend((first..self.at.1).take(room).map(|column| ((row, column), text.clone())));
    }

    fn end_row(&mut self) {
        let (own, next) = (self.row_start..self.cells.len(), self.at.0.saturating_add(self.repeats));
        for row in (self.at.0..next).skip(1) {
            if own.is_empty() || self.cells.len() >= MAX_CELLS {
                break;
            }
            let copies = self.cells[own.clone()].iter().map(|((_, column), text)| ((row, *column), text.clone()));
            self.cells.extend(copies.collect::<Vec<_>>());
        }
        self.at = (next, 0);
    }
}

impl Cell {
    fn text(&self) -> String {
        let shown = typography::with_marks_joined(&typography::plain(self.shown.trim()));
        match self.number {
            // A program may store only the value. An error has the value 0.
            Some(number) if shown.is_empty() => super::cell_style::rounded(number),
            Some(number) if !shown.starts_with('#') && !shown.starts_with("Err:") => with_all_digits(&shown, number),
            _ if self.is_date || shown.is_empty() => self.stored.clone(),
            _ => shown,
        }
    }
}
