//! The times of an event that repeats, by an iCalendar rule (RFC 5545, section 3.3.10).

use jiff::civil::{Date, Weekday};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{DAY, Days, Moment, date_of};

/// How many days of a series are looked through: over a century.
const MAX_DAYS: usize = 40_000;
/// The number of the last day of the year 9998, within which no date overflows.
const LAST_DAY: i64 = 2_932_531;

/// Its days are numbered as in [`Days`], and are those of the zone that its rule is in.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Series {
    /// Its first time as it is shown, and the name of that zone.
    pub first: Moment,
    pub zone: String,
    /// The first day, and the last on which the rule holds.
    pub days: Days,
    /// As in `FREQ=WEEKLY;BYDAY=MO,TH`. Empty if it has only `extra` times.
    pub rule: String,
    pub cancelled: Vec<i64>,
    pub extra: Vec<Moment>,
}

impl Series {
    /// Its times that may touch some days, and a few that do not. A rule that is not understood holds on every day.
    pub fn times_near(&self, wanted: Days) -> impl Iterator<Item = Moment> {
        let rule = Rule::parse(&self.rule, date_of(self.days.first));
        let count = rule.as_ref().and_then(|rule| rule.count);
        let is_understood = rule.is_some();
        // Zones differ by up to a day and two hours, and an event may last for days.
        let earliest = wanted.first.saturating_sub(2 + self.first.length / DAY);
        let first = if count.is_some() { self.days.first } else { self.days.first.max(earliest) };
        let last = if self.rule.is_empty() { self.days.first } else { self.days.last.min(LAST_DAY) };
        let zone = TimeZone::get(&self.zone).ok();
        (first..=last.min(wanted.last.saturating_add(2)))
            .take(MAX_DAYS)
            .filter(move |day| rule.as_ref().is_none_or(|rule| rule.holds(date_of(*day))))
            .take(count.unwrap_or(usize::MAX))
            .filter(move |day| *day >= earliest && !self.cancelled.contains(day))
            .filter_map(move |day| {
                let date = date_of(self.first.days()?.first + day - self.days.first);
                let time = Moment { date: Some(date), ..self.first };
                Some(if is_understood || self.rule.is_empty() {
                    time.in_zone(zone.as_ref())
                } else {
                    Moment::day(date)
                })
            })
            .chain(self.extra.iter().copied())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Frequency {
    Daily,
    Weekly,
    Monthly,
    Yearly,
}

/// In each list, a negative number counts from the end.
struct Rule {
    start: Date,
    frequency: Frequency,
    interval: i64,
    count: Option<usize>,
    week_start: Weekday,
    months: Vec<i64>,
    month_days: Vec<i64>,
    /// Each with which one of the month or the year it is, or 0 for all.
    weekdays: Vec<(i64, Weekday)>,
    /// Which of a period's matching days count.
    positions: Vec<i64>,
}

impl Rule {
    /// `None` if it has a part that calendars seldom write, such as a week's number or an hour.
    fn parse(written: &str, start: Date) -> Option<Self> {
        let written = written.to_ascii_uppercase();
        let parts = written.split(';').filter_map(|part| part.trim().split_once('='));
        let frequency = match parts.clone().find(|(name, _)| *name == "FREQ")?.1 {
            "DAILY" => Frequency::Daily,
            "WEEKLY" => Frequency::Weekly,
            "MONTHLY" => Frequency::Monthly,
            "YEARLY" => Frequency::Yearly,
            _ => return None,
        };
        let (months, month_days, weekdays, positions) = Default::default();
        let week_start = Weekday::Monday;
        let mut rule =
            Self { start, frequency, interval: 1, count: None, week_start, months, month_days, weekdays, positions };
        let numbers = |list: &str| list.split(',').map(|number| number.parse().ok()).collect::<Option<Vec<i64>>>();
        for (name, value) in parts {
            match name {
                "FREQ" | "UNTIL" => {}
                "INTERVAL" => rule.interval = value.parse().ok().filter(|interval| *interval > 0)?,
                "COUNT" => rule.count = Some(value.parse().ok()?),
                "WKST" => rule.week_start = weekday(value)?.1,
                "BYMONTH" => rule.months = numbers(value)?,
                "BYMONTHDAY" => rule.month_days = numbers(value)?,
                "BYDAY" => rule.weekdays = value.split(',').map(weekday).collect::<Option<_>>()?,
                "BYSETPOS" => rule.positions = numbers(value)?,
                _ => return None,
            }
        }
        // What a rule leaves open is as on its first day.
        if rule.weekdays.is_empty() && rule.month_days.is_empty() {
            match frequency {
                Frequency::Daily => {}
                Frequency::Weekly => rule.weekdays.push((0, start.weekday())),
                Frequency::Monthly | Frequency::Yearly => rule.month_days.push(start.day().into()),
            }
            if frequency == Frequency::Yearly && rule.months.is_empty() {
                rule.months.push(start.month().into());
            }
        }
        Some(rule)
    }

    fn holds(&self, date: Date) -> bool {
        let (number, period) = self.period(date);
        if (number - self.period(self.start).0) % self.interval != 0 || !self.matches(date) {
            return false;
        }
        let day = Days::one(date).first;
        let matching = |first: i64, last: i64| (first..=last).filter(|day| self.matches(date_of(*day))).count() as i64;
        self.positions.is_empty()
            || self.positions.contains(&matching(period.first, day))
            || self.positions.contains(&-matching(day, period.last))
    }

    /// The day, week, month or year that a date is in: its number, and its days.
    fn period(&self, date: Date) -> (i64, Days) {
        let between = |first: Date, last: Date| Days { first: Days::one(first).first, last: Days::one(last).last };
        let (day, year) = (Days::one(date).first, i64::from(date.year()));
        match self.frequency {
            Frequency::Daily => (day, Days::one(date)),
            Frequency::Weekly => {
                let first = day - i64::from(date.weekday().since(self.week_start));
                (first.div_euclid(7), Days { first, last: first + 6 })
            }
            Frequency::Monthly => {
                (12 * year + i64::from(date.month()), between(date.first_of_month(), date.last_of_month()))
            }
            Frequency::Yearly => (year, between(date.first_of_year(), date.last_of_year())),
        }
    }

    fn matches(&self, date: Date) -> bool {
        // A day's number from the start and from the end.
        let both_ways = |day: i64, length: i64| [day, day - length - 1];
        let in_month = both_ways(date.day().into(), date.days_in_month().into());
        let counts_in_year = self.frequency == Frequency::Yearly && self.months.is_empty();
        let [from_start, from_end] =
            if counts_in_year { both_ways(date.day_of_year().into(), date.days_in_year().into()) } else { in_month };
        let weeks = [0, (from_start + 6) / 7, (from_end - 6) / 7];
        (self.months.is_empty() || self.months.contains(&date.month().into()))
            && (self.month_days.is_empty() || in_month.iter().any(|day| self.month_days.contains(day)))
            && (self.weekdays.is_empty() || weeks.iter().any(|week| self.weekdays.contains(&(*week, date.weekday()))))
    }
}

/// As in `TU`, `2TU` or `-1FR`.
fn weekday(written: &str) -> Option<(i64, Weekday)> {
    let names = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"];
    let mut days = names.into_iter().zip(Weekday::Monday.cycle_forward());
    let (week, day) = days.find_map(|(name, day)| Some((written.strip_suffix(name)?, day)))?;
    Some((if week.is_empty() { 0 } else { week.parse().ok()? }, day))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn series(start: &str, rule: &str) -> Series {
        let first = Moment::civil(format!("{start}T09:00").parse().unwrap());
        let days = Days { last: i64::MAX, ..first.days().unwrap() };
        Series { first, zone: "Europe/Oslo".into(), days, rule: rule.into(), cancelled: vec![], extra: vec![] }
    }

    fn times(series: &Series) -> Vec<Moment> {
        series.times_near(Days { first: i64::MIN, last: i64::MAX }).take(4).collect()
    }

    #[test]
    fn a_rule_gives_its_days() {
        for (rule, days) in [
            ("FREQ=DAILY;INTERVAL=10;COUNT=3", "2026-01-30 2026-02-09 2026-02-19"),
            ("freq=weekly", "2026-01-30 2026-02-06 2026-02-13 2026-02-20"),
            ("FREQ=WEEKLY;INTERVAL=2;BYDAY=FR,SU", "2026-01-30 2026-02-01 2026-02-13 2026-02-15"),
            ("FREQ=WEEKLY;INTERVAL=2;BYDAY=FR,SU;WKST=SU", "2026-01-30 2026-02-08 2026-02-13 2026-02-22"),
            ("FREQ=MONTHLY", "2026-01-30 2026-03-30 2026-04-30 2026-05-30"),
            ("FREQ=MONTHLY;BYMONTHDAY=-2", "2026-01-30 2026-02-27 2026-03-30 2026-04-29"),
            ("FREQ=MONTHLY;BYDAY=2TU,-1FR", "2026-01-30 2026-02-10 2026-02-27 2026-03-10"),
            ("FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1", "2026-01-30 2026-02-27 2026-03-31 2026-04-30"),
            ("FREQ=YEARLY;INTERVAL=2", "2026-01-30 2028-01-30 2030-01-30 2032-01-30"),
            ("FREQ=YEARLY;BYMONTH=11;BYDAY=4TH", "2026-11-26 2027-11-25 2028-11-23 2029-11-22"),
            ("FREQ=YEARLY;BYDAY=5FR", "2026-01-30 2027-01-29 2028-02-04 2029-02-02"),
            ("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30", ""),
            ("", "2026-01-30"),
            // What is not understood must not be missed.
            ("FREQ=YEARLY;BYWEEKNO=5;COUNT=2", "2026-01-30 2026-01-31 2026-02-01 2026-02-02"),
        ] {
            let found = times(&series("2026-01-30", rule));
            let found: Vec<String> = found.iter().map(|time| time.date.unwrap().to_string()).collect();
            assert_eq!(found.join(" "), days, "{rule}");
        }
    }

    #[test]
    fn a_series_keeps_its_time_on_the_clock_into_summer() {
        let found = times(&series("2026-03-23", "FREQ=WEEKLY;COUNT=2"));
        let found: Vec<_> = found.iter().map(|time| (time.second, time.offset)).collect();
        assert_eq!(found, [(9 * 3600, Some(3600)), (9 * 3600, Some(7200))]);
    }
}
