//! Reading a binary format in a child process. Such parsers are large, and their input may be anything.

use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::time::Duration;

use lazyctx_document::Output;
use lazyctx_files::File;
use lazyctx_process::worker::{self, Ending, Input};
use lazyctx_reply::{OrLog, text};

use crate::format;
use crate::line::Line;

/// The hidden subcommand that runs [`child`].
pub const COMMAND: &str = "__extract";
pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(60);
/// The child keeps its own limit. One that takes this long was hardly run, which says nothing of its file.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
pub(crate) const LARGEST_FILE: u64 = 1_000_000_000;
const LARGEST_TEXT: u64 = 1_000_000_000;

/// Notes for the reader, or why nothing could be read. Each is worded to follow the file's name.
pub(crate) type Report = Result<Vec<String>, String>;

/// A file that cannot be read gets a view too, which says why, so that it is tried only once.
pub(crate) fn in_child(format: &str, file: &File, output: &mut Output) -> io::Result<()> {
    let (handle, state) = file.open()?;
    output.is_costly = true;
    if state.size > LARGEST_FILE {
        output.refuse(format!("is over {}, which is too large", text::size(LARGEST_FILE)));
        return Ok(());
    }
    let deadline = output.time_for_whole().within(LONGEST_WAIT);
    let ending =
        worker::run::<Report>(&[COMMAND, format], Input::File(handle), &deadline, |lines| take_lines(lines, output))?;
    output.check()?;
    let trouble = match ending {
        Ending::Reported(Ok(notes)) => {
            for note in notes {
                output.note(note);
            }
            return Ok(());
        }
        Ending::Reported(Err(trouble)) => trouble,
        Ending::OutOfTime => return Err(io::ErrorKind::TimedOut.into()),
        Ending::Crashed => "is damaged, or takes over 2 GiB to read".to_owned(),
    };
    if output.has_text() {
        output.note(format!("this is only its start, since it {trouble}"));
    } else {
        output.refuse(trouble);
    }
    Ok(())
}

/// Stopping early closes the pipe, and so ends the child without a report.
fn take_lines(child: impl io::Read, output: &mut Output) {
    let mut written = 0;
    for json in BufReader::new(child).lines().map_while(|json| json.or_log("reading from a parser")) {
        let Some(line) = serde_json::from_str::<Line>(&json).or_log("decoding a parser's line") else { return };
        written += line.text().len() as u64;
        if written > LARGEST_TEXT {
            return;
        }
        line.write(output);
    }
}

/// The child's side: writes the lines of the file on stdin to stdout.
pub fn child(format: &str) {
    worker::give_up_after(TIME_LIMIT, Report::Err(format!("takes over {} s to read", TIME_LIMIT.as_secs())));
    worker::serve(|| {
        let mut lines = Writer(Box::new(BufWriter::new(io::stdout().lock())));
        let input = worker::input_file().map_err(damaged)?;
        let read = format::extractor(format).ok_or("is of no known format")?;
        read(input, &mut lines)
    });
}

/// The child's output: each [`Line`] as a line of JSON.
pub(crate) struct Writer(pub Box<dyn Write>);

impl Writer {
    pub fn text(&mut self, text: &str) {
        self.write(Line::Text(text.to_owned()));
    }

    /// A line with nothing to show is left out.
    pub fn write(&mut self, line: Line) {
        let Some(line) = line.tidied() else { return };
        // The parent has closed the pipe, so there is nobody to report the error to.
        if serde_json::to_writer(&mut self.0, &line).is_err() || writeln!(self.0).is_err() {
            std::process::exit(worker::GAVE_UP);
        }
    }
}

pub(crate) fn damaged(error: impl std::fmt::Display) -> String {
    format!("is damaged ({})", text::shorten(&text::squeeze(&error.to_string()), 100))
}
