//! Cutting and wording text. Slicing a `str` directly is a lint error, so every cut comes here.

use std::borrow::Cow;

/// The part of `text` between two byte offsets, each moved back to a character boundary.
#[inline]
pub fn slice(text: &str, start: usize, end: usize) -> &str {
    if let Some(exact) = text.get(start..end.min(text.len())) {
        return exact;
    }
    let end = text.floor_char_boundary(end);
    text.get(text.floor_char_boundary(start)..end).unwrap_or_default()
}

/// At most `bytes` bytes from the start.
#[inline]
pub fn head(text: &str, bytes: usize) -> &str {
    slice(text, 0, bytes)
}

/// Everything from a byte offset on.
#[inline]
pub fn rest(text: &str, start: usize) -> &str {
    slice(text, start, text.len())
}

/// Where `part`, which must be a slice of `whole`, starts in it.
pub fn offset_of(part: &str, whole: &str) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

/// The word that starts at a byte offset.
pub fn word_at(text: &str, offset: usize) -> &str {
    let rest = rest(text, offset);
    head(rest, rest.find(|c: char| !c.is_alphanumeric() || c.len_utf8() > 2).unwrap_or(rest.len()))
}

/// The byte offset of a character, counted from 0; `None` past the last one.
pub fn offset_of_char(text: &str, index: usize) -> Option<usize> {
    text.char_indices().nth(index).map(|(offset, _)| offset)
}

/// `text` in about `bytes` bytes, cut between words where there are any, with the cut marked.
pub fn shorten(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let kept = head(text, bytes);
    let kept = match kept.rfind(' ') {
        Some(space) if space > bytes * 2 / 3 => head(kept, space),
        _ => kept,
    };
    format!("{}…", kept.trim_end()).into()
}

/// The start of `text` in `start` bytes and its end in `end`, for an error, whose cause is often its last words.
pub fn shorten_middle(text: &str, start: usize, end: usize) -> Cow<'_, str> {
    if text.len() <= start + end + end / 2 {
        return text.into();
    }
    let last = rest(text, text.len() - end);
    let last = last.split_once(' ').filter(|(cut, _)| cut.len() < end / 3).map_or(last, |(_, words)| words);
    format!("{} {last}", shorten(text, start)).into()
}

/// Replaces everything that some reader takes for a line break with a space.
pub fn one_line(text: &str) -> Cow<'_, str> {
    let is_break = |c| matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    if text.contains(is_break) { text.replace(is_break, " ").into() } else { text.into() }
}

/// Cuts `text` after each of `marks`. The pieces are trimmed, and none is empty.
pub fn split_after<'a>(text: &'a str, marks: &[&str]) -> Vec<&'a str> {
    let mut ends: Vec<usize> =
        marks.iter().flat_map(|mark| text.match_indices(mark).map(|(at, _)| at + mark.len())).collect();
    ends.extend([0, text.len()]);
    ends.sort_unstable();
    ends.windows(2).map(|pair| slice(text, pair[0], pair[1]).trim()).filter(|piece| !piece.is_empty()).collect()
}

/// Collapses every run of white space to one space.
pub fn squeeze(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A user's text, short enough to repeat in a message.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", shorten(text, 120))
}

/// `1 line`, `2 lines`, `3 matches`.
pub fn plural(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count if noun.ends_with("ch") => format!("{count} {noun}es"),
        count => format!("{count} {noun}s"),
    }
}

/// A size in decimal units.
pub fn size(bytes: u64) -> String {
    for (unit, name) in [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")] {
        let amount = bytes as f64 / unit;
        if amount >= 1.0 {
            return format!("{amount:.*} {name}", usize::from(amount < 10.0));
        }
    }
    format!("{bytes} B")
}

/// `40 s ago`, `3 min ago`, `5 h ago`, `2 days ago`.
pub fn age(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..120 => format!("{seconds} s ago"),
        seconds @ ..7200 => format!("{} min ago", seconds / 60),
        seconds @ ..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    }
}

/// The first `most` names, then how many more there are.
pub fn some_of<S: AsRef<str>>(names: &[S], most: usize) -> String {
    let shown: Vec<&str> = names.iter().take(most).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The name or path that was most likely meant by `wanted`, if any is near.
pub fn nearest<S: AsRef<str>>(wanted: &str, candidates: impl IntoIterator<Item = S>) -> Option<String> {
    let name = lowercase_name(wanted);
    let scored = candidates.into_iter().map(|candidate| (similarity(&name, candidate.as_ref()), candidate));
    let (_, best) = scored.filter(|(score, _)| *score >= 0.6).min_by(|a, b| b.0.total_cmp(&a.0))?;
    Some(best.as_ref().to_owned())
}

fn lowercase_name(path: &str) -> String {
    head(path.rsplit('/').next().unwrap_or(path), 200).to_lowercase()
}

/// From 0 to 1. `name` is in lower case.
pub fn similarity(name: &str, candidate: &str) -> f64 {
    let other = lowercase_name(candidate);
    let score = strsim::normalized_damerau_levenshtein(name, &other);
    if name.len() >= 3 && other.contains(name) { score.max(0.7) } else { score }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_at_any_byte_rejoins_to_the_original() {
        let text = "ab漢字🙂é";
        for at in 0..=text.len() + 2 {
            assert_eq!(format!("{}{}", head(text, at), rest(text, at)), text);
            assert!(head(text, at).len() <= at);
            assert!(text.starts_with(shorten(text, at).trim_end_matches('…')));
        }
    }

    #[test]
    fn near_names_are_suggested_and_far_ones_are_not() {
        let names = ["docs/budget.txt", "docs/launch.txt"];
        assert_eq!(nearest("docs/budgte.txt", names).unwrap(), "docs/budget.txt");
        assert_eq!(nearest("launch", names).unwrap(), "docs/launch.txt");
        assert_eq!(nearest("zebra", names), None);
    }
}
