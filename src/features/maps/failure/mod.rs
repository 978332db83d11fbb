//! The digest of a build or a test run: the lines that explain why it failed.

mod build_lines;
mod scores;
mod signs;

use std::collections::BTreeMap;
use std::io;

use rustc_hash::FxHashMap;

use self::build_lines::BuildLines;
use self::signs::Sign;
use super::Setting;
use crate::base::budget::Budget;
use crate::base::row::Row;
use crate::material::document::Document;
use crate::material::tree::Lines;

/// A line worth less is left out, even where there is room: the second once a cause has been found.
const FLOORS: [f32; 2] = [0.025, 0.07];
/// Of many lines with one shape, this many are shown, unless they are worth more than `IN_A_BLOCK`.
const MOST_ALIKE: usize = 2;
const IN_A_BLOCK: f32 = 0.3;

pub fn digest(document: &Document, lines: Lines, room: Budget, setting: &Setting) -> io::Result<Vec<Row>> {
    let build = BuildLines::of(document, lines, setting.deadline)?;
    let known = setting
        .last_success
        .map(|earlier| BuildLines::of(earlier, Lines::new(1, earlier.line_count()?), setting.deadline));
    let known = known.transpose()?.map(BuildLines::shapes).unwrap_or_default();
    let mut notes = Vec::new();
    if setting.outcome != super::Outcome::Passed && !build.lines.iter().any(|line| line.sign.is_failure()) {
        notes.push(Row::note(
            "no failure of a known form, which is no proof of success; these are the last and the odd lines",
        ));
    }
    if !known.is_empty() {
        notes.push(Row::note("lines that are new since this command last succeeded are favoured"));
    }
    notes.extend(
        build.unread.map(|unread| Row::note(&format!("the time limit left lines {unread} unread; browse that range"))),
    );
    notes.retain(|note| room.share(3).holds(note.cost));
    let room = room.minus(crate::base::row::cost_of(&notes));
    let chosen = choose(&build, &scores::of_lines(&build, &known), room, gap(lines).cost);

    let mut rows = Vec::new();
    let mut shown_to = lines.first - 1;
    for (at, row) in chosen {
        let line = &build.lines[at];
        if line.follows > shown_to {
            // A short line costs no more than saying that it is left out.
            let marker = gap(Lines::new(shown_to + 1, line.number - 1));
            let only = build.lines[..at].last().filter(|only| only.number == line.follows && only.follows <= shown_to);
            rows.push(
                only.map(|only| Row::line(only.number, &only.text))
                    .filter(|row| marker.cost.tokens >= row.cost.tokens && marker.cost.bytes + 8 >= row.cost.bytes)
                    .unwrap_or(marker),
            );
        }
        rows.push(row);
        shown_to = line.number;
    }
    let has_more = build.lines.last().is_none_or(|last| last.number > shown_to);
    if has_more {
        rows.push(gap(Lines::new(shown_to + 1, lines.last)));
    }
    rows.extend(notes);
    Ok(rows)
}

fn gap(lines: Lines) -> Row {
    Row::span(lines.first, lines.last, "omitted")
}

/// The rows of the best lines that fit, by their places. Every stretch between them costs a row too.
fn choose(build: &BuildLines, score: &[f32], room: Budget, gap: Budget) -> BTreeMap<usize, Row> {
    let lines = &build.lines;
    let mut order: Vec<usize> = (0..lines.len()).collect();
    order.sort_by(|a, b| score[*b].total_cmp(&score[*a]).then(b.cmp(a)));
    // A line's number may be longer than the first line's.
    let gap = gap.plus(Budget { tokens: 1, bytes: 8 });
    let mut chosen = BTreeMap::new();
    let mut left = room.minus(gap);
    let floor =
        FLOORS[usize::from(lines.iter().zip(score).any(|(line, score)| line.sign == Sign::Cause && *score > 0.5))];
    let mut misses = 0;
    let mut shown = FxHashMap::<u64, usize>::default();
    let mut said = FxHashMap::<&str, usize>::default();
    for at in order.into_iter().take_while(|at| score[*at] >= floor) {
        let line = &lines[at];
        let alike = shown.entry(line.shape).or_default();
        if *alike >= MOST_ALIKE && score[at] < IN_A_BLOCK && build.alike(line) >= scores::MANY {
            continue;
        }
        if line.text.len() > 20
            && said.get(line.text.as_str()).is_some_and(|times| *times > MOST_ALIKE)
            && build.alike(line) >= scores::MANY
        {
            continue;
        }
        let joins =
            |before: usize, after: usize| lines.get(after).is_some_and(|next| next.follows == lines[before].number);
        let neighbours = usize::from(at > 0 && chosen.contains_key(&(at - 1)) && joins(at - 1, at))
            + usize::from(chosen.contains_key(&(at + 1)) && joins(at, at + 1));
        let available = match neighbours {
            0 => left.minus(gap),
            1 => left,
            _ => left.plus(gap),
        };
        let whole = Some(Row::line(line.number, &line.text)).filter(|row| available.holds(row.cost));
        let cut = || if chosen.len() < 3 { Row::cut_line(line.number, &line.text, available) } else { None };
        match whole.or_else(cut) {
            Some(row) => {
                left = available.minus(row.cost);
                *alike += 1;
                chosen.insert(at, row);
                *said.entry(line.text.as_str()).or_default() += 1;
            }
            None if misses < 20 => misses += 1,
            None => break,
        }
    }
    chosen
}
