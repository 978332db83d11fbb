//! The days, weeks, months and years that a query names.

use std::ops::Range;

use jiff::civil::Date;
use lazyctx_document::time::{self, Calendar, DAY, Days, Moment};
use lazyctx_reply::text;

use super::mentions::words;

/// How near the week after a day is to it, since people still talk of it then.
const WEEK_AFTER: f32 = 0.6;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NamedTime {
    /// With no year, it is in every year.
    moment: Moment,
    /// The bytes of the query that say so.
    pub span: Range<usize>,
    /// It may well mean something else: "last week" as seen from another day, or a number that is no year.
    pub is_unsure: bool,
}

impl NamedTime {
    pub fn in_query(query: &str, today: Date) -> Vec<Self> {
        let calendar = Calendar::default();
        let dates = calendar.all(query).filter_map(|(moment, span)| Some((moment.days()?.moment(), span)));
        let mut found: Vec<Self> = dates.map(|(moment, span)| Self { moment, span, is_unsure: false }).collect();
        let mut add = |moment: Moment, span: Range<usize>, is_unsure: bool| {
            if found.iter().all(|other| other.span.end <= span.start || span.end <= other.span.start) {
                found.push(Self { moment, span, is_unsure });
            }
        };
        for (start, word) in words(query) {
            let span = start..start + word.len();
            let after = text::rest(query, span.end);
            let follows_in = text::head(query, start).to_ascii_lowercase().ends_with(" in ");
            // "May", "march" and the short names are also ordinary words.
            let is_month =
                follows_in || (start > 0 && ["May", "March"].contains(&word)) || (word.len() > 3 && word != "march");
            let month =
                time::month_named(word).filter(|_| is_month).or(word.parse().ok().filter(|_| after.starts_with('月')));
            if let Some(date) = month.and_then(|month| calendar.latest_with(month, 1)) {
                add(Moment::month_of(date), span, false);
            } else if let (Ok(year @ 1990..2100), true) = (word.parse(), follows_in || after.starts_with('年')) {
                add(Moment::year_of(Date::new(year, 1, 1).unwrap_or(today)), span, true);
            }
        }
        const MONTHS: [&str; 12] = ["一", "二", "三", "四", "五", "六", "七", "八", "九", "十", "十一", "十二"];
        for (month, name) in (1..13).zip(MONTHS).rev() {
            if let (Some(start), Some(date)) = (query.find(&format!("{name}月")), calendar.latest_with(month, 1)) {
                add(Moment::month_of(date), start..start + name.len(), false);
            }
        }
        for (moment, span) in time::relative_times(query, today) {
            add(moment, span, true);
        }
        found
    }

    fn days_in(&self, year: i16) -> Option<Days> {
        if self.moment.has_year() {
            return self.moment.days();
        }
        let date = self.moment.date?.with().year(year).build().ok()?;
        if self.moment.length > DAY { Moment::month_of(date).days() } else { Some(Days::one(date)) }
    }

    pub fn overlaps(&self, days: Days) -> bool {
        let mut years = time::date_of(days.first).year()..=time::date_of(days.last).year();
        years.any(|year| self.days_in(year).is_some_and(|own| own.overlaps(days)))
    }

    /// 1 on the day itself, and less in the days after it, when people still talk of it.
    pub fn similarity(&self, date: Date) -> f32 {
        let day = Days::one(date).first;
        match self.days_in(date.year()).filter(|days| days.first <= day).map(|days| day - days.last) {
            Some(..=0) => 1.0,
            Some(1..=7) => WEEK_AFTER,
            _ => 0.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_is_named_in_any_spelling() {
        let day = Date::constant(2026, 3, 9);
        let named = |query| NamedTime::in_query(query, Date::constant(2026, 3, 18));
        for query in [
            "on 9 March, 2026",
            "March 9th",
            "2026-03-09",
            "3月9日",
            "2026年3月",
            "what in march",
            "in March 2026",
            "上周",
            "3月的",
            "三月下旬",
            "done in 2026",
        ] {
            assert_eq!(named(query).iter().map(|time| time.similarity(day)).collect::<Vec<_>>(), [1.0], "{query}");
        }
        assert_eq!(named("March 2025")[0].similarity(day), 0.0);
        assert_eq!(named("March 5")[0].similarity(day), WEEK_AFTER);
        assert_eq!(named("we may decide on marketing for port 2026"), []);
    }
}
