//! An iCalendar file (ICS): a dated section for each event or task, in the order of their starts.

mod repeats;

use std::io::{self, BufRead, Read};

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use lazyctx_document::text::sniff::TextEncoding;
use lazyctx_document::time::{DAY, Moment};
use lazyctx_document::{Kind, Output};
use lazyctx_reply::text;
use windows_timezones::WindowsTimezone;

use self::repeats::Relatives;
use super::{Format, Render, Sample, letter};

inventory::submit!(Format::text("calendar", Kind::Formatted, recognises, Render::Undecoded(render)));

const LARGEST: u64 = 200_000_000;
const ENTRIES: [&str; 3] = ["VEVENT", "VTODO", "VJOURNAL"];
/// The properties that are shown under an entry's title, and their labels.
const FIELDS: [(&str, &str); 18] = [
    ("STATUS", "Status"),
    ("LOCATION", "Where"),
    ("ORGANIZER", "Organiser"),
    ("ATTENDEE", "With"),
    ("RRULE", "Repeats"),
    ("RDATE", "Also on"),
    ("EXDATE", "Except"),
    ("RECURRENCE-ID", "In place of"),
    ("DURATION", "Lasts"),
    ("DUE", "Due"),
    ("COMPLETED", "Done"),
    ("CATEGORIES", "Categories"),
    ("CONTACT", "Contact"),
    ("URL", "Link"),
    ("CONFERENCE", "Join"),
    ("X-GOOGLE-CONFERENCE", "Meet"),
    ("X-MICROSOFT-SKYPETEAMSMEETINGURL", "Teams"),
    ("ATTACH", "Attached"),
];

fn recognises(sample: &Sample) -> bool {
    text::head(sample.text.trim_start(), 15).eq_ignore_ascii_case("BEGIN:VCALENDAR")
}

/// Outlook calls a zone by its name in Windows, as in `China Standard Time`.
fn standard_name(zone: &str) -> &str {
    zone.parse::<WindowsTimezone>().map_or(zone, |zone| zone.tzdb_id())
}

fn zone_named(name: &str) -> Option<TimeZone> {
    TimeZone::get(standard_name(name)).ok()
}

/// One line of the file, as in `DTSTART;TZID=Europe/Oslo:20260309T140000`.
struct Property<'a> {
    name: String,
    parameters: Vec<&'a str>,
    value: &'a str,
}

impl<'a> Property<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut is_quoted = false;
        let (mut pieces, mut start) = (Vec::new(), 0);
        for (at, mark) in line.match_indices(['"', ';', ':']) {
            is_quoted ^= mark == "\"";
            if is_quoted || mark == "\"" {
                continue;
            }
            pieces.push(text::slice(line, start, at));
            start = at + 1;
            if mark == ":" {
                return Some(Self {
                    name: pieces.remove(0).to_ascii_uppercase(),
                    parameters: pieces,
                    value: text::rest(line, start).trim_end(),
                });
            }
        }
        None
    }

    fn parameter(&self, name: &str) -> Option<&'a str> {
        let mut pairs = self.parameters.iter().filter_map(|parameter| parameter.split_once('='));
        pairs.find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim_matches('"'))
    }

    fn text(&self) -> String {
        let unescaped =
            |piece: &str| piece.replace("\\n", "\n").replace("\\N", "\n").replace("\\,", ",").replace("\\;", ";");
        self.value.split("\\\\").map(unescaped).collect::<Vec<_>>().join("\\")
    }

    /// One of its values as a time, with the name of its zone. A time in UTC is put into `home`, if that is a known zone.
    fn time(&self, value: &str, home: Option<&'a str>) -> Option<(Moment, &'a str)> {
        let value = value.trim();
        if value.len() == 8 {
            return Some((Moment::day(value.parse::<Date>().ok()?), ""));
        }
        let civil: DateTime = value.trim_end_matches('Z').parse().ok()?;
        if value.ends_with('Z') {
            let known = |name: &'a str| Some((zone_named(name)?, name));
            let (zone, name) = home.and_then(known).unwrap_or((TimeZone::UTC, "UTC"));
            return Some((Moment::at(TimeZone::UTC.to_timestamp(civil).ok()?, &zone).to_the_minute(), name));
        }
        let name = self.parameter("TZID").unwrap_or_default();
        Some((Moment::civil(civil).to_the_minute().in_zone(zone_named(name).as_ref()), name))
    }

    /// A time is put into `home`, and names its zone unless that is `named` in the title.
    fn shown(&self, home: Option<&'a str>, named: &str) -> String {
        match self.name.as_str() {
            "ORGANIZER" | "ATTENDEE" => {
                let address = self.value.split_once(':').map_or(self.value, |(_, address)| address);
                let answer = self.parameter("PARTSTAT").filter(|answer| !answer.eq_ignore_ascii_case("NEEDS-ACTION"));
                let answer = answer.map(|answer| format!(" ({})", answer.to_lowercase())).unwrap_or_default();
                letter::person(self.parameter("CN"), Some(address)) + &answer
            }
            "RDATE" | "EXDATE" | "RECURRENCE-ID" | "DUE" | "COMPLETED" => {
                let shown = |value: &str| match self.time(value, home) {
                    Some((time, zone)) if zone.is_empty() || zone == named => time.to_string(),
                    Some((time, zone)) => format!("{time} {zone}"),
                    None => value.to_owned(),
                };
                self.value.split(',').map(shown).collect::<Vec<_>>().join(", ")
            }
            "ATTACH" => {
                let name = self.parameter("FILENAME").or(self.parameter("X-FILENAME"));
                let address = Some(self.value)
                    .filter(|value| self.parameter("ENCODING").is_none() && !value.starts_with("data:"));
                letter::person(name.or(address).or(Some("a file")), address)
            }
            "STATUS" if self.value.eq_ignore_ascii_case("CONFIRMED") => String::new(),
            _ => text::squeeze(&self.text()),
        }
    }
}

/// An event, a task or a note.
struct Entry<'a> {
    properties: Vec<Property<'a>>,
    home: Option<&'a str>,
}

impl<'a> Entry<'a> {
    fn all(&self, name: &str) -> impl Iterator<Item = &Property<'a>> {
        self.properties.iter().filter(move |property| property.name == name)
    }

    fn time(&self, name: &str) -> Option<(Moment, &'a str)> {
        self.all(name).find_map(|property| property.time(property.value, self.home))
    }

    fn start(&self) -> Option<(Moment, &'a str)> {
        self.time("DTSTART").or_else(|| self.time("DUE"))
    }

    /// The zone that its other times are shown in, where they are written in UTC.
    fn zone(&self) -> Option<&'a str> {
        self.start().filter(|(start, _)| start.offset.is_some()).map(|(_, zone)| zone).or(self.home)
    }

    /// Its start, or all of its days if it lasts for more than one.
    fn extent(&self) -> Option<Moment> {
        let (start, end) = (self.start()?.0, self.time("DTEND").map(|(end, _)| end));
        let length = end.map_or(0, |end| end.seconds() - start.seconds());
        let days = (start.second + length + DAY - 1) / DAY;
        Some(
            start
                .date
                .filter(|_| length > DAY)
                .map_or(start, |first| Moment { length: days.min(366) * DAY, ..Moment::day(first) }),
        )
    }

    fn when(&self) -> String {
        let Some((start, zone)) = self.start() else { return self.all("DTSTART").map(Property::text).collect() };
        let end = self.time("DTEND").and_then(|(end, end_zone)| match end.date {
            // An event of whole days ends before the day that is given.
            Some(after) if !end.has_clock() => Some(Moment::day(after.yesterday().ok()?))
                .filter(|last| last.date > start.date)
                .map(|last| format!(" to {last}")),
            _ if end_zone != zone => Some(format!(" {zone} to {end}")),
            date if date == start.date => Some(format!(" to {}", Moment { date: None, ..end })),
            _ => Some(format!(" to {end}")),
        });
        let last_zone = self.time("DTEND").map_or(zone, |(_, zone)| zone);
        format!("{start}{} {last_zone}", end.unwrap_or_default()).trim_end().to_owned()
    }

    fn write(&self, output: &mut Output) {
        let summary = self.all("SUMMARY").map(Property::text).next().unwrap_or_else(|| "(no title)".to_owned());
        let when = self.when();
        output
            .page(text::squeeze(&format!("{when}{}{summary}", if when.is_empty() { "" } else { ": " })).as_str(), None);
        let (home, named) = (self.zone(), self.start().map_or("", |(_, zone)| zone));
        let field = |(name, label): (&str, &str)| {
            let values: Vec<String> = self.all(name).map(|property| property.shown(home, named)).collect();
            (label.to_owned(), values.join(", "))
        };
        let mut fields: Vec<(String, String)> =
            FIELDS.into_iter().map(field).filter(|(_, value)| !value.is_empty()).collect();
        if !fields.is_empty() {
            output
                .line(&fields.iter().map(|(label, value)| format!("{label}: {value}")).collect::<Vec<_>>().join("; "));
        }
        let has_description = self.all("DESCRIPTION").any(|description| !description.text().trim().is_empty());
        let description = self.all(if has_description { "DESCRIPTION" } else { "X-ALT-DESC" });
        for said in description.chain(self.all("COMMENT")).map(Property::text) {
            // Google's descriptions may be HTML, as Outlook's other form is.
            let is_page = said.contains("</") || said.contains("<br");
            let lines = if is_page {
                letter::lines_of_page(&said.replace('\n', "<br>"))
            } else {
                said.lines().map(str::to_owned).collect()
            };
            lines.iter().filter(|line| !line.trim().is_empty()).for_each(|line| output.line(line.trim_end()));
        }
        let organiser = self.all("ORGANIZER").next().map(|organiser| organiser.shown(home, named)).unwrap_or_default();
        fields.push(("Summary".to_owned(), summary));
        output.record(self.extent(), &organiser, fields);
    }
}

fn render(input: &mut dyn BufRead, output: &mut Output) -> io::Result<()> {
    let mut bytes = Vec::new();
    if input.take(LARGEST).read_to_end(&mut bytes)? as u64 == LARGEST {
        output.note(format!("only its first {} are read", text::size(LARGEST)));
    }
    // A long line is folded, perhaps inside a character.
    let mut unfolded = Vec::with_capacity(bytes.len());
    for line in bytes.split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line)) {
        match line {
            [] => {}
            [b' ' | b'\t', rest @ ..] => unfolded.extend(rest),
            _ => unfolded.extend(b"\n".iter().chain(line)),
        }
    }
    let encoding = TextEncoding::of(&unfolded, true).unwrap_or(TextEncoding::UTF_8);
    encoding.doubt().into_iter().for_each(|doubt| output.note(doubt));
    let text = encoding.encoding.decode(&unfolded).0;
    let mut entries = entries(&text);
    let offset = entries.iter().find_map(|entry| entry.start()?.0.offset);
    entries.sort_by_cached_key(|entry| entry.start().map_or(i64::MAX, |(start, _)| start.seconds_in(offset)));
    let mut relatives = Relatives::among(&entries);
    for entry in &entries {
        entry.write(output);
        relatives.series_of(entry).into_iter().for_each(|series| output.repeats(series));
        output.check()?;
    }
    if entries.is_empty() {
        output.note("it has no events or tasks; raw: true shows the file itself".into());
    }
    Ok(())
}

fn entries(text: &str) -> Vec<Entry<'_>> {
    let mut entries = Vec::<Entry>::new();
    let mut home = None;
    // An alarm inside an event has a description of its own.
    let (mut is_in_entry, mut depth_inside) = (false, 0usize);
    for property in text.lines().filter_map(Property::parse) {
        let is_entry = ENTRIES.iter().any(|kind| property.value.trim().eq_ignore_ascii_case(kind));
        match property.name.as_str() {
            "BEGIN" if is_entry => {
                entries.push(Entry { properties: Vec::new(), home });
                (is_in_entry, depth_inside) = (true, 0);
            }
            "END" if is_entry => is_in_entry = false,
            "BEGIN" => depth_inside += 1,
            "END" => depth_inside = depth_inside.saturating_sub(1),
            "X-WR-TIMEZONE" => home = Some(property.value),
            _ => {
                if let Some(entry) = entries.last_mut().filter(|_| is_in_entry && depth_inside == 0) {
                    entry.properties.push(property);
                }
            }
        }
    }
    entries
}
