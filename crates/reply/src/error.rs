//! The one error type. Its kinds are part of the reply grammar.

use std::{fmt, io};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Row, row, text};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and what to do. It displays as `error(KIND): PATH CAUSE. FIX`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Error {
    pub kind: ErrorKind,
    /// The document that the cause is about, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// One sentence, without its full stop.
    pub cause: String,
    /// Whole sentences: the next step, and whether a retry can help.
    pub fix: String,
    /// What follows the message, such as a tool's manual.
    #[serde(skip)]
    pub rows: Vec<Row>,
    #[serde(skip)]
    pub condition: Option<Condition>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    InvalidArgument,
    NotFound,
    Denied,
    Limit,
    Unavailable,
    NeedsAuth,
    Internal,
}

/// The cases within a kind that some caller handles specially.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    /// The work stopped at the time limit, and the same call will take it further.
    OutOfTime,
    /// Nothing has this path, nothing ever had, and no name is near it.
    UnknownPath,
}

impl Error {
    fn new(kind: ErrorKind, cause: String, fix: String) -> Self {
        Self { kind, path: None, cause, fix, rows: Vec::new(), condition: None }
    }

    pub fn invalid(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, cause.into(), fix.into())
    }

    pub fn not_found(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, cause.into(), fix.into())
    }

    pub fn denied(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(ErrorKind::Denied, cause.into(), fix.into())
    }

    pub fn limit(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, cause.into(), fix.into())
    }

    pub fn unavailable(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, cause.into(), fix.into())
    }

    pub fn needs_auth(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(ErrorKind::NeedsAuth, cause.into(), fix.into())
    }

    pub fn internal(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(ErrorKind::Internal, cause.into(), fix.into())
    }

    /// Names the document that the cause is about.
    pub fn about(self, path: &str) -> Self {
        Self { path: Some(path.to_owned()), ..self }
    }

    /// Offers a near name, if there is one, before the fix.
    pub fn suggesting(self, name: Option<String>) -> Self {
        match name {
            Some(name) => Self { fix: format!("Did you mean {name}? {}", self.fix).trim_end().to_owned(), ..self },
            None => self,
        }
    }

    /// A path that names nothing. `otherwise` is the fix when no name is near.
    pub fn missing(path: &str, near: Option<String>, otherwise: &str) -> Self {
        let error = Self::not_found("does not exist", "").about(&text::shorten(path, 200));
        match near {
            Some(_) => error.suggesting(near),
            None => Self { fix: otherwise.to_owned(), condition: Some(Condition::UnknownPath), ..error },
        }
    }

    /// A failure to read `path`, as the user knows it.
    pub fn reading(path: &str, error: &io::Error) -> Self {
        let error = match error.kind() {
            io::ErrorKind::NotFound => {
                Self::not_found("no longer exists", "Browse its folder to see what is there now.")
            }
            _ if lacks_consent(error) => Self::denied(format!("cannot be read: {NO_CONSENT}"), "Retry after that."),
            io::ErrorKind::PermissionDenied => {
                Self::denied("cannot be read: permission denied", "Retrying helps only after its permissions change.")
            }
            io::ErrorKind::FileTooLarge => Self::limit(error.to_string(), "Unpack it, and read the unpacked file."),
            // What follows a semicolon is its own advice.
            io::ErrorKind::Unsupported if error.to_string().contains("; ") => {
                Self::unavailable(error.to_string(), "Retrying will not help.")
            }
            io::ErrorKind::Unsupported => Self::unavailable(
                error.to_string(),
                "Retrying will not help. Save a copy as text, or one that has text and no password.",
            ),
            io::ErrorKind::Interrupted => Self {
                condition: Some(Condition::OutOfTime),
                ..Self::unavailable("is still being prepared", "Retry: each try gets further.")
            },
            _ => Self::unavailable(format!("cannot be read: {error}"), "Check the file, then retry."),
        };
        error.about(path)
    }

    pub fn is_out_of_time(&self) -> bool {
        self.condition == Some(Condition::OutOfTime)
    }

    /// The cause, after the path that it is about.
    pub fn what(&self) -> String {
        match &self.path {
            Some(path) => format!("{path} {}", self.cause),
            None => self.cause.clone(),
        }
    }

    /// The cause and the fix, on one line: they quote users' text, which must not start a line of its own.
    pub fn message(&self) -> String {
        text::one_line(format!("{}. {}", self.what(), self.fix).trim_end()).into_owned()
    }

    /// As rows of `--json`.
    pub fn to_json(&self) -> String {
        let first =
            json!({"type": "error", "kind": self.kind, "path": self.path, "cause": self.cause, "fix": self.fix});
        format!("{first}\n{}", row::as_json(&self.rows)).trim_end().to_owned()
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error({}): {}", self.kind, self.message())?;
        for row in &self.rows {
            write!(f, "\n{row}")?;
        }
        Ok(())
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// For a failure that costs nothing but time or tidiness, such as one to write the cache.
pub trait OrLog<T> {
    /// The value, or `None` once the error is in the debug log. `task` is what failed, such as "keeping a view".
    fn or_log(self, task: &str) -> Option<T>;
}

impl<T, E: fmt::Display> OrLog<T> for Result<T, E> {
    fn or_log(self, task: &str) -> Option<T> {
        self.inspect_err(|error| tracing::debug!(%error, "{task} failed")).ok()
    }
}

/// A problem that fails no call. `status` lists these.
#[derive(Serialize)]
pub struct Problem {
    pub what: String,
    pub fix: String,
}

impl Problem {
    pub fn new(what: String, fix: &str) -> Self {
        Self { what, fix: fix.to_owned() }
    }
}

const NO_CONSENT: &str =
    "macOS wants consent; allow the client in System Settings > Privacy & Security > Files & Folders";

/// macOS guards Documents, Desktop, Downloads and other disks with EPERM, where a file's own permissions give EACCES.
fn lacks_consent(error: &io::Error) -> bool {
    const EPERM: i32 = 1;
    cfg!(target_os = "macos") && error.raw_os_error() == Some(EPERM)
}

/// Why a folder cannot be listed, in a few words.
pub fn reason(error: &io::Error) -> String {
    if lacks_consent(error) { NO_CONSENT.into() } else { error.kind().to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_stop_in_a_name_does_not_end_the_cause() {
        let error = Error::reading("notes/Mr. Li.txt", &io::Error::other("bad sector. sorry"));
        assert_eq!(error.cause, "cannot be read: bad sector. sorry");
        assert_eq!(error.fix, "Check the file, then retry.");
        assert_eq!(error.path.as_deref(), Some("notes/Mr. Li.txt"));
    }

    #[test]
    fn a_message_is_one_line_whatever_it_quotes() {
        let error = Error::invalid("a\nnote: b is wrong", "Correct it.").suggesting(Some("c".into()));
        assert_eq!(error.to_string(), "error(invalid_argument): a note: b is wrong. Did you mean c? Correct it.");
    }
}
