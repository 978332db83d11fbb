//! One run of paragraphs and tables in an RTF file: its body, or a note, a comment, a header or a text box.

use crate::line::{AS_ABOVE, AS_LEFT, Line};
use crate::paragraph::{self, Paragraph};

/// What the controls so far say of a paragraph.
#[derive(Default, Clone, Copy)]
pub struct Layout {
    pub heading: Option<usize>,
    pub list_depth: usize,
    pub is_in_table: bool,
}

#[derive(Default)]
pub struct Story {
    lines: Vec<Line>,
    pub paragraph: Paragraph,
    /// The number or bullet of the paragraph.
    pub label: Option<String>,
    /// The paragraphs of the current cell, and the cells before it.
    cell: Vec<Line>,
    cells: Vec<String>,
    /// For each cell of the row's definition, its right edge and whether it continues another.
    edges: Vec<(i32, Option<&'static str>)>,
    pub merge: Option<&'static str>,
    /// The rows of the table so far. Its columns are known only at its end.
    rows: Vec<Vec<(i32, String)>>,
}

impl Story {
    pub fn end_paragraph(&mut self, layout: Layout) {
        let item = self.label.take().map(|label| (if layout.heading.is_some() { 0 } else { layout.list_depth }, label));
        let lines = std::mem::take(&mut self.paragraph).into_lines(layout.heading, item);
        if layout.is_in_table {
            self.cell.extend(lines);
        } else {
            self.end_table();
            self.lines.extend(lines);
        }
    }

    pub fn define_row(&mut self) {
        self.edges.clear();
    }

    pub fn define_cell(&mut self, edge: i32) {
        self.edges.push((edge, self.merge.take()));
    }

    pub fn end_cell(&mut self) {
        self.end_paragraph(Layout { is_in_table: true, ..Layout::default() });
        self.cells.push(paragraph::joined(std::mem::take(&mut self.cell)));
    }

    pub fn end_row(&mut self) {
        let cell = |(at, said): (usize, String)| {
            let (edge, merge) = self.edges.get(at).copied().unwrap_or((i32::MAX, None));
            (edge, merge.filter(|_| said.is_empty()).map_or(said, str::to_owned))
        };
        let row = std::mem::take(&mut self.cells).into_iter().enumerate().map(cell).collect();
        self.rows.push(row);
    }

    /// A cell that is wider than those of the fullest row spans several of them.
    fn end_table(&mut self) {
        const SLACK: i32 = 60;
        let rows = std::mem::take(&mut self.rows);
        let Some(fullest) = rows.iter().max_by_key(|row| row.len()) else { return };
        let columns: Vec<i32> = fullest.iter().map(|(edge, _)| *edge).collect();
        for row in &rows {
            let mut cells: Vec<&str> = Vec::new();
            let mut spare = (columns.len() - row.len()).min(crate::line::WIDEST_MERGE);
            for (edge, said) in row {
                cells.push(said);
                while spare > 0 && columns.get(cells.len()).is_some_and(|next| *next <= edge.saturating_add(SLACK)) {
                    cells.push(if said == AS_ABOVE { AS_ABOVE } else { AS_LEFT });
                    spare -= 1;
                }
            }
            self.lines.push(Line::row(&cells));
        }
        self.lines.push(Line::TableBreak);
    }

    /// A table that was never ended loses nothing.
    pub fn into_lines(mut self, layout: Layout) -> Vec<Line> {
        if !self.cell.is_empty() || !self.cells.is_empty() {
            self.end_cell();
            self.end_row();
        }
        self.end_paragraph(Layout { is_in_table: false, ..layout });
        self.lines
    }
}
