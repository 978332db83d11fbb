//! Reads a document's first rows, to learn what its columns hold and which rows add up others.

use std::io;
use std::sync::Arc;

use lazyctx_document::Document;
use lazyctx_document::time::Calendar;
use lazyctx_reply::text;

use crate::batch::Value;
use crate::cells;
use crate::columns::{Evidence, Spelling, Type, as_typed};
use crate::notes::Remark;
use crate::sources::{Asked, Field, Scan, Sink, Source};

/// No more cells are kept of one piece.
const MAX_CELLS: usize = 200_000;

/// Each list has an item for each field.
pub struct Survey {
    pub evidence: Vec<Evidence>,
    pub spellings: Vec<Spelling>,
    /// What had to be assumed, each with its field.
    pub doubts: Vec<(usize, String)>,
    /// The lines of the totals.
    pub totals: Vec<u64>,
    pub last_line: u64,
    pub is_whole: bool,
}

struct Sample {
    width: usize,
    /// Each row's line and cells.
    rows: Vec<(u64, Vec<Box<str>>)>,
    is_cut: bool,
}

impl Sink for Sample {
    fn row<'a>(&mut self, line: u64, cell: &dyn Fn(usize) -> &'a str) {
        self.is_cut = self.rows.len() * self.width > MAX_CELLS;
        if !self.is_cut {
            self.rows.push((line, (0..self.width).map(|field| text::head(cell(field), 100).into()).collect()));
        }
    }

    fn wants(&self, _: usize) -> bool {
        true
    }

    fn remark(&mut self, _: Remark, _: u64, _: &str) {}
}

pub fn survey(source: &Arc<Source>, document: &Arc<Document>, fields: &[Field], asked: &Asked) -> io::Result<Survey> {
    let mut scan = Scan::new(source, document, asked.ranges, None, None);
    let mut rows = Vec::new();
    let size = document.text.size_of(asked.ranges)?;
    let mut is_whole = size <= asked.survey_bytes;
    while rows.len() * fields.len() < MAX_CELLS / 4
        || (size <= crate::table::SURVEY_BYTES && rows.len() * fields.len() < 2 * MAX_CELLS)
    {
        let samples = scan.next(|| Sample { width: fields.len(), rows: Vec::new(), is_cut: false })?;
        let is_last = samples.is_empty() || samples.iter().any(|sample| sample.is_cut) || fields.is_empty();
        let whole = samples.iter().take_while(|sample| !sample.is_cut).count();
        rows.extend(samples.into_iter().take(whole + 1).flat_map(|sample| sample.rows));
        if is_last {
            break;
        }
    }
    is_whole |= !matches!(**source, Source::Json(_) | Source::Log(_));
    let weigh = |totals: &[u64]| {
        let mut evidence = vec![Evidence::default(); fields.len()];
        for (_, cells) in rows.iter().filter(|(line, _)| totals.binary_search(line).is_err()) {
            evidence.iter_mut().zip(cells).for_each(|(evidence, cell)| evidence.add(cell));
        }
        evidence
    };
    let mut evidence = weigh(&[]);
    let mut doubts = Vec::new();
    let spellings = spellings(source, document, fields, &evidence, &mut doubts);
    let totals = if source.is_hand_made() { totals(&rows, &evidence, &spellings) } else { Vec::new() };
    if !totals.is_empty() {
        evidence = weigh(&totals);
    }
    Ok(Survey { evidence, spellings, doubts, totals, last_line: rows.last().map_or(0, |(line, _)| *line), is_whole })
}

/// A column whose own cells do not tell its decimal mark has that of the others.
fn spellings(
    source: &Source,
    document: &Document,
    fields: &[Field],
    evidence: &[Evidence],
    doubts: &mut Vec<(usize, String)>,
) -> Vec<Spelling> {
    let numbers = || evidence.iter().filter(|evidence| matches!(evidence.kind(), Type::Number(_)));
    let of_others = numbers().find_map(Evidence::decimal);
    let written = document.modified().date.unwrap_or_default();
    let mut spellings = Vec::new();
    for (index, own) in evidence.iter().enumerate() {
        let name = as_typed(&fields[index].name);
        let decimal = own.decimal().or(of_others).unwrap_or(source.usual_decimal());
        // 1,250 is a thousand and more to nearly everyone who separates cells with commas.
        let is_guessed = own.decimal().or(of_others).is_none() && source.usual_decimal() == b',';
        if let Some(cell) = own.ambiguous.as_ref().filter(|_| is_guessed && matches!(own.kind(), Type::Number(_))) {
            doubts.push((
                index,
                format!("in {name}, a comma is taken for the decimal mark and a point for thousands, as in {cell}"),
            ));
        }
        let dates: Vec<&str> = own.dates.iter().map(String::as_str).collect();
        let (calendar, doubt) = Calendar::default().settle(&dates, written);
        doubts.extend(doubt.filter(|_| own.kind() == Type::Time).map(|doubt| (index, format!("in {name}, {doubt}"))));
        spellings.push(Spelling { decimal, calendar });
    }
    spellings
}

/// The rows that are called a total; and those that have such a word or no label at all, and add up the rows above them.
fn totals(rows: &[(u64, Vec<Box<str>>)], evidence: &[Evidence], spellings: &[Spelling]) -> Vec<u64> {
    let is_number: Vec<bool> = evidence.iter().map(|evidence| matches!(evidence.kind(), Type::Number(_))).collect();
    // For each column, the sum of all rows so far, and of those since the last total.
    let mut sums = vec![[0.0; 2]; evidence.len()];
    let mut totals = Vec::new();
    let mut count = 0;
    for (line, cells) in rows {
        let number = |field: usize| match cells::amount(&cells[field], spellings[field].decimal)
            .filter(|_| is_number[field])?
            .value
        {
            Value::Integer(number) => Some(number as f64),
            Value::Real(number) => Some(number),
            _ => None,
        };
        let numbers: Vec<Option<f64>> = (0..cells.len()).map(number).collect();
        let is_sum = |(number, sums): (&Option<f64>, &[f64; 2])| {
            number.is_some_and(|number| {
                number != 0.0 && sums.iter().any(|sum| (sum - number).abs() <= 0.011 + 1e-9 * number.abs())
            })
        };
        let adds_up = count >= 2 && numbers.iter().zip(&sums).any(is_sum);
        let labels = || {
            cells
                .iter()
                .zip(&numbers)
                .filter(|(cell, number)| number.is_none() && !cell.is_empty())
                .map(|(cell, _)| &**cell)
        };
        let has_the_word = || {
            labels().any(|label| {
                label.split([' ', '(', '（']).any(cells::is_total)
                    || label.ends_with(['计', '計'])
                    || label.to_lowercase().starts_with("sum")
            })
        };
        let is_unlabelled = || labels().next().is_none() && cells.first().is_some_and(|first| first.is_empty());
        // A firm may be called Total, but then its row has other text too.
        let is_called = labels().next().is_some_and(cells::is_total) && labels().skip(1).all(cells::is_blank);
        let is_an_average =
            |label: &str| ["average", "mean", "平均", "平均值"].iter().any(|word| label.eq_ignore_ascii_case(word));
        let sums_up_the_end =
            rows.iter().rev().take(3).any(|(last, _)| last == line) && labels().next().is_some_and(is_an_average);
        // An average is also a rating, so it must be that of the rows above it.
        let is_their_average = sums_up_the_end
            && sums
                .iter()
                .zip(&numbers)
                .any(|(sums, number)| number.is_some_and(|number| (sums[0] / f64::from(count) - number).abs() < 0.051));
        if is_called || is_their_average || (adds_up && (has_the_word() || is_unlabelled())) {
            totals.push(*line);
            sums.iter_mut().for_each(|sums| sums[1] = 0.0);
        } else {
            count += 1;
            sums.iter_mut()
                .zip(numbers)
                .for_each(|(sums, number)| sums.iter_mut().for_each(|sum| *sum += number.unwrap_or(0.0)));
        }
    }
    totals
}
