//! What a query says about who spoke, and on which day.

use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;

use regex::Regex;

use super::weights::line::WEEK_AFTER;
use crate::base::text;
use crate::finding::analysis;
use crate::material::document::time::MONTHS;

/// A speaker that a query names.
#[derive(Debug, PartialEq, Eq)]
pub struct Named<'a> {
    pub speaker: &'a str,
    /// The bytes of the query that can only mean the speaker. "User Interface" and "Marketing" are also
    /// subjects, so there are none where such a name is typed in lower case.
    pub spans: Vec<Range<usize>>,
}

/// Those of `speakers` that a query names: in full, or by a first or last name that is theirs alone.
pub fn named<'a>(query: &str, speakers: &[&'a str]) -> Vec<Named<'a>> {
    let typed = words(query);
    let folded = analysis::simplify(query);
    let mention = |speaker: &&'a str| {
        if speaker.starts_with(analysis::is_unspaced) {
            let name = analysis::simplify(speaker);
            let spans: Vec<_> = folded.match_indices(&name).map(|(at, _)| at..at + name.len()).collect();
            return (name.chars().count() >= 2 && !spans.is_empty()).then_some(Named { speaker, spans });
        }
        let name: Vec<&str> = words(speaker).into_iter().map(|(_, word)| word).collect();
        let mut runs = runs_of(&typed, &name);
        if runs.is_empty() {
            // "The professor" is "Professor B", but "the project" is not "Project Manager".
            let is_whole_name = name.iter().filter(|part| part.len() >= 3).count() == 1;
            let is_theirs_alone = |part: &str| speakers.iter().filter(|other| other.contains(part)).count() == 1;
            for part in name.iter().filter(|part| part.len() >= 3 && is_theirs_alone(part)) {
                runs.extend(runs_of(&typed, &[part]).into_iter().filter(|run| is_whole_name || run[0].1 == *part));
            }
        }
        let is_as_a_name = |run: &&&[(usize, &str)]| {
            let follows_did = text::head(query, run[0].0).to_lowercase().trim_end_matches("the ").ends_with("did ");
            follows_did || run[0].1.starts_with(char::is_uppercase)
        };
        let span = |run: &&[(usize, &str)]| run[0].0..run[run.len() - 1].0 + run[run.len() - 1].1.len();
        (!runs.is_empty()).then(|| Named { speaker, spans: runs.iter().filter(is_as_a_name).map(span).collect() })
    };
    speakers.iter().filter_map(mention).collect()
}

/// Each word with its offset.
fn words(text: &str) -> Vec<(usize, &str)> {
    let pieces = text.split(|c: char| !c.is_alphanumeric() || analysis::is_unspaced(c));
    pieces.filter(|word| !word.is_empty()).map(|word| (text::offset_of(word, text), word)).collect()
}

/// The runs of `typed` that spell `name`, whatever their case.
fn runs_of<'t, 'w>(typed: &'t [(usize, &'w str)], name: &[&str]) -> Vec<&'t [(usize, &'w str)]> {
    // A speaker called "A" is not meant by every "a".
    let is_same = |word: &str, part: &str| {
        word == part || ((name.len() > 1 || part.len() > 1) && word.to_lowercase() == part.to_lowercase())
    };
    let spells_it = |run: &&[(usize, &str)]| run.iter().zip(name).all(|((_, word), part)| is_same(word, part));
    if name.is_empty() { Vec::new() } else { typed.windows(name.len()).filter(spells_it).collect() }
}

/// A day or a month that a query mentions. The year may be left out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Days {
    year: Option<i16>,
    month: i8,
    days: RangeInclusive<i8>,
    /// The bytes of the query that say so.
    pub span: Range<usize>,
}

impl Days {
    pub fn in_query(query: &str) -> Vec<Self> {
        static DATE: LazyLock<Regex> = LazyLock::new(|| {
            let months = MONTHS
                .map(|month| format!("{}(?:{})?", crate::base::text::head(month, 3), crate::base::text::rest(month, 3)))
                .join("|");
            let day = "(?:st|nd|rd|th)?";
            let pattern = format!(
                r"(?-u:\b)(?:([0-9]{{1,2}}){day} (?:of )?)?({months})(?-u:\b)\.?(?: ([0-9]{{1,2}}){day}(?-u:\b))?(?:,? ?([0-9]{{4}}))?|(?:([0-9]{{4}})年)?([0-9]{{1,2}})月(?:([0-9]{{1,2}})[日号號])?|([0-9]{{4}})[-/]([0-9]{{1,2}})(?:[-/]([0-9]{{1,2}}))?"
            );
            Regex::new(&pattern).expect("the pattern is valid")
        });
        let lower = query.to_ascii_lowercase();
        let read = |found: regex::Captures| {
            let number =
                |groups: &[usize]| groups.iter().find_map(|group| found.get(*group)?.as_str().parse::<i16>().ok());
            let year = number(&[4, 5, 8]);
            let day = number(&[1, 3, 7, 10]).map(|day| day as i8);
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
            Some(Self {
                year,
                month: month.or(number(&[6, 9]))? as i8,
                days: day.map_or(1..=31, |day| day..=day),
                span: found.get(0)?.range(),
            })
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
            1..=7 => WEEK_AFTER,
            _ => 0.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn speakers_are_named_in_full_or_by_a_name_of_their_own() {
        let speakers = ["Grad A", "Grad B", "Professor C", "Ines Costa", "User Interface", "王芳"];
        let found =
            |query| named(query, &speakers).into_iter().map(|one| (one.speaker, one.spans.len())).collect::<Vec<_>>();
        assert_eq!(found("What did Grad B and Ines say about the user?"), [("Grad B", 1), ("Ines Costa", 1)]);
        assert_eq!(found("what did the professor say"), [("Professor C", 1)]);
        assert_eq!(found("What did User Interface say about the user interface?"), [("User Interface", 1)]);
        assert_eq!(found("Is the user interface ready?"), [("User Interface", 0)]);
        assert_eq!(found("王芳说了什么"), [("王芳", 1)]);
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
