//! What a query says about who spoke, and on which day.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;

use crate::analysis;
use crate::document::time::MONTHS;

/// Those of `speakers` that a query names: in full, or by a first or last name that is theirs alone.
pub fn named<'a>(query: &str, speakers: &[&'a str]) -> Vec<&'a str> {
    let words = |text: &str| {
        text.split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let (typed, lower) = (words(query), words(&query.to_lowercase()));
    let folded = analysis::simplify(query);
    let is_named = |speaker: &&str| {
        let name = words(&speaker.to_lowercase());
        if speaker.starts_with(analysis::is_unspaced) {
            return speaker.chars().count() >= 2 && folded.contains(&analysis::simplify(speaker));
        }
        let is_theirs_alone =
            |part: &&String| speakers.iter().filter(|other| other.contains(part.as_str())).count() == 1;
        let is_in_part = || {
            words(speaker)
                .iter()
                .filter(|part| part.len() >= 3 && typed.contains(part))
                .any(|part| is_theirs_alone(&part))
        };
        !name.is_empty() && (lower.windows(name.len()).any(|run| run == name) || is_in_part())
    };
    speakers.iter().copied().filter(is_named).collect()
}

/// A day or a month that a query mentions. The year may be left out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Days {
    year: Option<i16>,
    month: i8,
    days: RangeInclusive<i8>,
}

impl Days {
    pub fn in_query(query: &str) -> Vec<Self> {
        static DATE: LazyLock<Regex> = LazyLock::new(|| {
            let months = MONTHS
                .map(|month| format!("{}(?:{})?", crate::text::head(month, 3), crate::text::rest(month, 3)))
                .join("|");
            let day = "(?:st|nd|rd|th)?";
            let pattern = format!(
                r"(?-u:\b)(?:([0-9]{{1,2}}){day} (?:of )?)?({months})(?-u:\b)\.?(?: ([0-9]{{1,2}}){day}(?-u:\b))?(?:,? ?([0-9]{{4}}))?|(?:([0-9]{{4}})年)?([0-9]{{1,2}})月(?:([0-9]{{1,2}})[日号號])?|([0-9]{{4}})[-/]([0-9]{{1,2}})(?:[-/]([0-9]{{1,2}}))?"
            );
            Regex::new(&pattern).expect("the pattern is valid")
        });
        let lower = query.to_lowercase();
        let read = |found: regex::Captures| {
            let number =
                |groups: &[usize]| groups.iter().find_map(|group| found.get(*group)?.as_str().parse::<i16>().ok());
            let (year, day) = (number(&[4, 5, 8]), number(&[1, 3, 7, 10]).map(|day| day as i8));
            let name = found.get(2).map(|name| name.as_str());
            // These are also ordinary words.
            if year.is_none()
                && day.is_none()
                && name.is_some_and(|name| name.len() == 3 || name == "march")
                && !query.contains(" May")
                && !query.contains(" March")
            {
                return None;
            }
            let month = name
                .and_then(|name| MONTHS.iter().position(|month| month.starts_with(name)))
                .map(|index| index as i16 + 1);
            Some(Self { year, month: month.or(number(&[6, 9]))? as i8, days: day.map_or(1..=31, |day| day..=day) })
        };
        DATE.captures_iter(&lower).filter_map(read).collect()
    }

    /// 1 on the day itself, and less in the days after it, when people still talk of it.
    pub fn nearness(&self, date: jiff::civil::Date) -> f32 {
        let first = jiff::civil::Date::new(self.year.unwrap_or(date.year()), self.month, *self.days.start());
        let Ok(first) = first else { return 0.0 };
        let after = date.duration_since(first).as_hours() / 24 - i64::from(self.days.end() - self.days.start());
        match after {
            _ if date < first => 0.0,
            ..=0 => 1.0,
            1..=7 => 0.6,
            _ => 0.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn speakers_are_named_in_full_or_by_a_name_of_their_own() {
        let speakers = ["Grad A", "Grad B", "Ines Costa", "Product Designer", "王芳"];
        assert_eq!(named("What did Grad B and Ines say about the design?", &speakers), ["Grad B", "Ines Costa"]);
        assert_eq!(named("王芳说了什么", &speakers), ["王芳"]);
    }

    #[test]
    fn dates_are_read_in_their_usual_spellings() {
        let day = jiff::civil::date(2026, 3, 9);
        for query in ["on 9 March, 2026", "March 9th", "2026-03-09", "3月9日的会", "in March 2026"] {
            assert_eq!(Days::in_query(query)[0].nearness(day), 1.0, "{query}");
        }
        assert_eq!(Days::in_query("March 2025")[0].nearness(day), 0.0);
        assert_eq!(Days::in_query("we may decide on marketing"), []);
    }
}
