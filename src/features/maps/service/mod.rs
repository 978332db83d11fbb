//! The digest of a service's log: its span, its bursts, each kind of error, then warnings and routine.

mod bursts;
mod kinds;

use std::io;

use self::bursts::Timeline;
use self::kinds::{Kind, MOST_SAMPLES, Occurrences};
use crate::base::budget::Budget;
use crate::base::deadline::Deadline;
use crate::base::row::{Row, cost_of};
use crate::base::text;
use crate::material::document::Document;
use crate::material::document::log::{self, Layout, Level, Miner};
use crate::material::document::time::Moment;
use crate::material::tree::Lines;

const MOST_BURSTS: usize = 3;
const MOST_ROUTINE: usize = 10;
const TIGHT: usize = 300;

pub fn digest(
    document: &Document,
    layout: &Layout,
    ranges: &[Lines],
    room: Budget,
    deadline: &Deadline,
) -> io::Result<Vec<Row>> {
    let mut miner = Miner::<Occurrences>::default();
    let mut timeline = Timeline::default();
    let stopped_at = log::each_record(document, layout, ranges, deadline, |record| {
        let place = miner.add(record);
        let group = &mut miner.groups[place];
        group.occurrences.add(record, group.count);
        if let Some(time) = record.time
            && group.level <= Level::Error
        {
            timeline.add(time.seconds(), record.lines);
        }
    })?;
    let kinds = Kind::all(&miner);
    let mut whole = Occurrences::default();
    for kind in &kinds {
        whole.cover(kind.occurrences.lines, kind.occurrences.times);
    }
    let (Some(lines), clock) = (whole.lines, Clock::over(whole.times)) else { return Ok(Vec::new()) };

    let is_guessed = miner.groups.iter().filter(|group| group.is_level_guessed).map(|group| group.count).sum::<u64>()
        * 2
        > kinds.iter().map(|kind| kind.count).sum();
    let mut rows = vec![overview(lines, whole.times, &kinds, is_guessed)];
    let bursts = timeline.bursts(whole.times.map_or(0, |(from, to)| to - from));
    for burst in bursts.iter().take(MOST_BURSTS.min(room.tokens / 200)) {
        let label = format!("burst of {} · {}", text::plural(burst.count, "error"), clock.span((burst.from, burst.to)));
        rows.push(Row::span(burst.lines.first, burst.lines.last, &label));
    }
    let unread = stopped_at.map(|line| {
        Row::note(&format!("the time limit stopped this at line {line}; browse PATH:{line}- for the rest"))
    });
    let fixed = cost_of(&rows)
        .plus(cost_of(unread.as_slice()))
        .plus(left_out(&kinds, &[]).map(|row| row.cost).unwrap_or_default());
    let shown = share_out(&kinds, &clock, room.minus(fixed));
    for (kind, samples) in kinds.iter().zip(&shown).filter(|(_, samples)| **samples > 0) {
        rows.extend(describe(kind, *samples, &clock));
    }
    if shown.iter().all(|samples| *samples == 0)
        && let Some(gravest) = kinds.first().and_then(|kind| kind.occurrences.samples.first())
    {
        rows.extend(Row::cut_line(gravest.line, &gravest.message, room.minus(cost_of(&rows))));
    }
    rows.extend(unread.into_iter().chain(left_out(&kinds, &shown)));
    while rows.len() > 1 && !room.holds(cost_of(&rows)) {
        rows.pop();
    }
    Ok(rows)
}

fn overview(lines: Lines, times: Option<(i64, i64)>, kinds: &[Kind], is_guessed: bool) -> Row {
    let counts = Level::ALL
        .map(|level| (level, kinds.iter().filter(|kind| kind.level == level).map(|kind| kind.count).sum::<u64>()));
    let counts: Vec<String> =
        counts.iter().filter(|(_, count)| *count > 0).map(|(level, count)| format!("{count} {level}")).collect();
    let span = times.map(|times| format!("{} · ", Clock::Dated.span(times))).unwrap_or_default();
    let guessed = if is_guessed { " (by wording: it has no levels)" } else { "" };
    Row::span(lines.first, lines.last, &format!("{span}{}{guessed}", counts.join(", ")))
}

/// How many samples of each kind there is room for. Routine is shown with none, and counts as one.
fn share_out(kinds: &[Kind], clock: &Clock, room: Budget) -> Vec<usize> {
    let of = |levels: &[Level]| (0..kinds.len()).filter(|at| levels.contains(&kinds[*at].level)).collect::<Vec<_>>();
    // Rare kinds take turns with common ones, so that neither crowds the other out.
    let both_ends = |places: Vec<usize>| {
        let turns = (0..places.len()).map(|turn| if turn % 2 == 0 { places.len() - 1 - turn / 2 } else { turn / 2 });
        turns.map(|at| places[at]).collect::<Vec<_>>()
    };
    let fatal = both_ends(of(&[Level::Fatal]));
    let errors = both_ends(of(&[Level::Error]));
    let warnings = of(&[Level::Warning]);
    let turns = 0..fatal.len().max(errors.len());
    let grave: Vec<usize> = turns.flat_map(|turn| [fatal.get(turn), errors.get(turn)]).flatten().copied().collect();
    let mut routine = of(&[Level::Info, Level::Debug]);
    routine.sort_by_key(|at| std::cmp::Reverse(kinds[*at].count));
    let brief = &routine[..routine.len().min(MOST_ROUTINE)];

    let mut shown = vec![0; kinds.len()];
    let mut left = room;
    let mut grant = |places: &[usize], samples: usize, keep: Budget| {
        let mut misses = 0;
        for &at in places {
            let cost = |samples: usize| {
                if samples == 0 { Budget::default() } else { cost_of(&describe(&kinds[at], samples, clock)) }
            };
            if shown[at] + 1 == samples && misses < 4 {
                let more = cost(samples).minus(cost(samples - 1));
                if left.minus(keep).holds(more) {
                    shown[at] = samples;
                    left = left.minus(more);
                } else {
                    misses += 1;
                }
            }
        }
    };
    let tenth = if room.tokens < TIGHT { Budget::default() } else { room.share(10) };
    grant(&grave, 1, if warnings.is_empty() { tenth } else { tenth.plus(tenth) });
    grant(&warnings, 1, tenth);
    // With little room, none goes to routine while there are errors.
    let (brief, routine) =
        if room.tokens < TIGHT && !grave.is_empty() { (&[][..], &[][..]) } else { (brief, &routine[..]) };
    grant(&brief[..brief.len().min(4)], 1, Budget::default());
    grant(&grave, 1, Budget::default());
    grant(brief, 1, Budget::default());
    for samples in 2..=MOST_SAMPLES {
        grant(&grave, samples, Budget::default());
    }
    grant(routine, 1, room.share(2));
    shown
}

fn describe(kind: &Kind, samples: usize, clock: &Clock) -> Vec<Row> {
    let occurrences = &kind.occurrences;
    let lines = kind.occurrences.lines.unwrap_or(Lines::ALL);
    let count = format!("{} ×{}", kind.level, kind.count);
    if kind.level > Level::Warning {
        return vec![Row::span(lines.first, lines.last, &format!("{count} · {}", text::shorten(&kind.template, 100)))];
    }
    // A logger's last name is enough to tell it by.
    let name = |service: &String| {
        if service.len() > 24 { service.rsplit('.').next().unwrap_or(service).to_owned() } else { service.clone() }
    };
    let mut names: Vec<String> = occurrences.services.iter().take(2).map(name).collect();
    if occurrences.services.len() > 2 {
        names.push("…".to_owned());
    }
    let pattern = if kind.count > 1 { kind.pattern() } else { None };
    let grep = pattern.map(|pattern| format!("grep \"{pattern}\""));
    let details = [Some(count), occurrences.times.map(|times| clock.span(times)), Some(names.join(", ")), grep];
    let details: Vec<String> = details.into_iter().flatten().filter(|detail| !detail.is_empty()).collect();
    let mut samples: Vec<_> = occurrences.samples.iter().take(samples).collect();
    samples.sort_by_key(|sample| sample.line);
    let mut rows = vec![Row::span(lines.first, lines.last, &details.join(" · "))];
    for (nth, sample) in samples.iter().enumerate() {
        rows.push(Row::line(sample.line, &sample.message));
        if nth == 0
            && let Some((line, cause)) = &sample.cause
        {
            rows.push(Row::line(*line, cause));
        }
    }
    rows
}

fn left_out(kinds: &[Kind], shown: &[usize]) -> Option<Row> {
    let hidden = |level: &Level| {
        (0..kinds.len())
            .filter(|at| kinds[*at].level == *level && shown.get(*at).is_none_or(|samples| *samples == 0))
            .count()
    };
    let counts: Vec<String> =
        Level::ALL.iter().filter(|level| hidden(level) > 0).map(|level| format!("{} {level}", hidden(level))).collect();
    (!counts.is_empty())
        .then(|| Row::note(&format!("kinds not shown: {}; narrow it or raise max_tokens", counts.join(", "))))
}

/// How much of a time is needed to tell it from the others in the log.
enum Clock {
    Dated,
    OneYear,
    OneDay,
}

impl Clock {
    fn over(times: Option<(i64, i64)>) -> Self {
        match times.map(|(from, to)| (Moment::from_seconds(from).date, Moment::from_seconds(to).date)) {
            Some((from, to)) if from == to => Self::OneDay,
            Some((Some(from), Some(to))) if from.year() == to.year() => Self::OneYear,
            _ => Self::Dated,
        }
    }

    fn span(&self, (from, to): (i64, i64)) -> String {
        let from = Moment::from_seconds(from);
        let to = Moment::from_seconds(to);
        let word = |moment: Moment, has_date: bool| match self {
            Self::Dated if has_date => moment.to_string(),
            Self::OneYear if has_date => text::rest(&moment.to_string(), 5).to_owned(),
            _ => Moment { date: None, ..moment }.to_string(),
        };
        if from == to {
            word(from, true)
        } else {
            format!("{} to {}", word(from, true), word(to, from.date != to.date))
        }
    }
}
