//! Which lines a program printed in red. The codes are dropped from the text, but red marks a failure.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// Past this many stretches of red lines, those in the middle are forgotten.
const MAX_STRETCHES: usize = 20_000;

/// The colour in force.
#[derive(Debug, Clone, Copy, Default)]
pub struct Pen {
    is_red: bool,
}

impl Pen {
    /// Follows a "select graphic rendition" code.
    pub fn select(&mut self, parameters: &vte::Params) {
        let mut numbers = parameters.iter().flatten().copied();
        while let Some(number) = numbers.next() {
            match number {
                31 | 91 => self.is_red = true,
                0 | 30..=37 | 39 | 90..=97 => self.is_red = false,
                // A colour from the palette of 256, or by its parts. 48 and 58 are those of the background and underline.
                38 | 48 | 58 => {
                    let is_red = match numbers.next() {
                        Some(5) => matches!(numbers.next(), Some(1 | 9 | 88 | 124 | 160 | 196 | 197 | 203)),
                        _ => {
                            let [red, green, blue] = [(); 3].map(|()| u32::from(numbers.next().unwrap_or(0)));
                            red > 2 * green.max(blue)
                        }
                    };
                    self.is_red = if number == 38 { is_red } else { self.is_red };
                }
                _ => {}
            }
        }
    }
}

/// How much of one line is red.
#[derive(Debug, Clone, Copy, Default)]
pub struct Ink {
    characters: usize,
    red: usize,
    starts_red: bool,
}

impl Ink {
    pub fn add(&mut self, c: char, pen: Pen) {
        if !c.is_whitespace() {
            self.starts_red |= self.characters == 0 && pen.is_red;
            self.characters += 1;
            self.red += usize::from(pen.is_red);
        }
    }

    /// A red word inside a line is often only highlighting.
    pub fn is_red(self) -> bool {
        self.starts_red || self.red * 3 > self.characters
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RedLines(Vec<RangeInclusive<u64>>);

impl RedLines {
    /// Lines are added in order.
    pub fn add(&mut self, line: u64) {
        match self.0.last_mut() {
            Some(last) if last.end() + 1 >= line => *last = *last.start()..=line,
            _ => self.0.push(line..=line),
        }
        if self.0.len() > MAX_STRETCHES {
            self.0.drain(MAX_STRETCHES / 4..MAX_STRETCHES * 3 / 4);
        }
    }

    pub fn contains(&self, line: u64) -> bool {
        self.0.get(self.0.partition_point(|lines| *lines.end() < line)).is_some_and(|lines| lines.contains(&line))
    }

    /// Adds those of some whole lines that are red. `pen` carries the colour from one call to the next.
    pub fn scan(&mut self, bytes: &[u8], first_line: u64, pen: &mut Pen) {
        if !pen.is_red && memchr::memchr(0x1b, bytes).is_none() {
            return;
        }
        for (line, number) in bytes.split_inclusive(|byte| *byte == b'\n').zip(first_line..) {
            if pen.is_red || line.contains(&0x1b) {
                let mut printer = Printer { pen, ink: Ink::default(), has_returned: false };
                super::clean::play(line, &mut printer);
                if printer.ink.is_red() {
                    self.add(number);
                }
            }
        }
    }
}

struct Printer<'a> {
    pen: &'a mut Pen,
    ink: Ink,
    /// The next text replaces the line.
    has_returned: bool,
}

impl vte::Perform for Printer<'_> {
    fn print(&mut self, c: char) {
        if std::mem::take(&mut self.has_returned) {
            self.ink = Ink::default();
        }
        self.ink.add(c, *self.pen);
    }

    fn execute(&mut self, byte: u8) {
        self.has_returned |= byte == b'\r';
    }

    fn csi_dispatch(&mut self, parameters: &vte::Params, _: &[u8], _: bool, action: char) {
        if action == 'm' {
            self.pen.select(parameters);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn red_is_known_in_each_spelling_and_lasts_until_it_is_changed() {
        let lines = [
            ("\x1b[1;31merror\x1b[0m: the rest is plain and long", true),
            ("a long plain line with one \x1b[31mred\x1b[m word", false),
            ("\x1b[38;5;9mpalette", true),
            ("goes on\x1b[39m", true),
            ("\x1b[48;5;31mbackground\x1b[38;5;31m and blue", false),
            ("\x1b[38;2;220;50;47mparts\x1b[0m\r", true),
            ("\x1b[31m10%\r\x1b[32mdone\x1b[0m", false),
        ];
        let mut red = RedLines::default();
        red.scan(lines.map(|(line, _)| line).join("\n").as_bytes(), 1, &mut Pen::default());
        for ((line, is_red), number) in lines.into_iter().zip(1..) {
            assert_eq!(red.contains(number), is_red, "{line:?}");
        }
    }
}
