//! Cuts an mbox into its messages. Not every program escapes a line of a body that starts with `From `.

use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::sync::LazyLock;

use lazyctx_document::text::read_line;
use regex::bytes::Regex;

const MAX_MESSAGE_BYTES: u64 = 200_000_000;

/// A file that does not start with a separator is one message.
pub struct Mailbox<'a> {
    input: &'a mut dyn BufRead,
    /// The first line of the next message.
    ahead: Vec<u8>,
    has_separators: bool,
    /// How many messages and bytes have been read, and where the last message and the next start, with their separators.
    count: usize,
    offset: u64,
    starts: [u64; 2],
}

impl<'a> Mailbox<'a> {
    pub fn new(input: &'a mut dyn BufRead) -> io::Result<Self> {
        let mut ahead = Vec::new();
        let offset = read_line(input, &mut ahead)? as u64;
        let has_separators = ahead.starts_with(b"From ");
        if has_separators {
            ahead.clear();
        }
        Ok(Self { input, ahead, has_separators, count: 0, offset, starts: [0; 2] })
    }

    /// Where the last message was in the input.
    pub fn last_range(&self) -> Range<u64> {
        self.starts[0]..self.starts[1]
    }

    /// The folder of the last message's attachments: its number, in a file of many.
    pub fn folder(&self) -> String {
        if self.has_separators { self.count.to_string() } else { String::new() }
    }

    pub fn next_message(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut message = std::mem::take(&mut self.ahead);
        self.count += 1;
        if !self.has_separators {
            self.offset += self.input.take(MAX_MESSAGE_BYTES).read_to_end(&mut message)? as u64;
            self.starts = [0, self.offset];
            return Ok((self.count == 1).then_some(message));
        }
        let mut last_start = 0;
        loop {
            let start = message.len();
            let length = read_line(self.input, &mut message)?;
            self.offset += length as u64;
            if length == 0 {
                self.starts = [self.starts[1], self.offset];
                return Ok((!message.is_empty()).then_some(message));
            }
            if opens_message(&message[last_start..]) {
                self.starts = [self.starts[1], self.offset - (message.len() - last_start) as u64];
                self.ahead = message.split_off(start);
                message.truncate(last_start);
                return Ok(Some(message));
            }
            let quotes = message[start..].iter().take_while(|byte| **byte == b'>').count();
            if quotes > 0 && message[start + quotes..].starts_with(b"From ") {
                message.remove(start);
                // It is no separator, so the next line must not be read together with it.
                last_start = message.len();
            } else {
                last_start = start;
            }
        }
    }
}

/// Whether two lines are a separator, which has a time or an address, and then a header.
fn opens_message(lines: &[u8]) -> bool {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)^From (?:.*[0-9]:[0-9]{2}.*[0-9]{4}.*|\S*[@-]\S*(?: .*[0-9].*)?\r?)\n[A-Za-z][A-Za-z0-9-]*:")
            .expect("the pattern is valid")
    });
    lines.starts_with(b"From ") && OPENING.is_match(lines)
}
