//! Reads JSON a record at a time, for the formats that are made of it.

use std::io::{self, BufRead};

use encoding_rs::Encoding;
use lazyctx_document::Output;
use lazyctx_document::text::json_stream::Stream;
use lazyctx_document::text::{clean, read_line};
use lazyctx_reply::json;
use serde_json::Value;

/// Renders each element of a top-level array, or of the arrays under `keys` in a top-level object,
/// one at a time. `render` gets the key too, and returns false for an element that it does not know.
pub fn elements(
    input: &mut dyn BufRead,
    keys: &[&str],
    output: &mut Output,
    mut render: impl FnMut(&str, &Value, &mut Output) -> bool,
) -> io::Result<()> {
    let mut stream = Stream::new(input);
    let mut read = |key: &str, stream: &mut Stream| element(stream, key, keys, output, &mut render);
    if stream.peek()? == Some(b'[') {
        return stream.elements(|stream| read("", stream));
    }
    stream.fields(|key, stream| {
        if stream.peek()? == Some(b'[') { stream.elements(|stream| read(key, stream)) } else { read(key, stream) }
    })
}

/// Renders each element of the array that comes next.
pub fn each_element(
    stream: &mut Stream,
    output: &mut Output,
    render: &mut dyn FnMut(&Value, &mut Output) -> bool,
) -> io::Result<()> {
    stream.elements(|stream| element(stream, "", &[], output, &mut |_, element, output| render(element, output)))
}

fn element(
    stream: &mut Stream,
    key: &str,
    keys: &[&str],
    output: &mut Output,
    render: &mut impl FnMut(&str, &Value, &mut Output) -> bool,
) -> io::Result<()> {
    stream.peek()?;
    output.at_source(stream.line);
    let element = stream.value()?;
    if (keys.contains(&key) || key.is_empty()) && !element.is_some_and(|element| render(key, &element, output)) {
        output.skip_record();
    }
    output.check()
}

/// Renders JSON Lines that start at `offset` in their file. A bad record costs only itself.
pub fn lines(
    input: &mut dyn BufRead,
    mut offset: u64,
    encoding: &'static Encoding,
    render: fn(&Value, &mut Output) -> bool,
    output: &mut Output,
) -> io::Result<()> {
    let mut bytes = Vec::new();
    let start = offset;
    loop {
        output.check()?;
        if offset - start > 1 << 20 && output.can_resume && output.is_out_of_time() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        bytes.clear();
        let length = read_line(input, &mut bytes)?;
        if length == 0 {
            return Ok(());
        }
        let line = clean::decode(&bytes, encoding);
        let record = json::parse(&line);
        let ends_line = bytes.ends_with(b"\n");
        let is_blank = line.trim().is_empty();
        if record.is_err() && !ends_line && !is_blank {
            output.skip_torn_end();
            return Ok(());
        }
        offset += length as u64;
        output.consume(offset, ends_line);
        if !is_blank && !record.is_ok_and(|record| render(&record, output)) {
            output.skip_record();
        }
    }
}
