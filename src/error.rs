//! The one error type. Its kinds are part of the reply grammar.

use std::fmt;
use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, worded as the cause and then what to do.
#[derive(Debug, Clone, thiserror::Error)]
#[error("error({kind}): {message}{}{more}", if more.is_empty() { "" } else { "\n" })]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// Lines that follow the message, such as a tool's manual.
    pub more: String,
    /// The work stopped at the time limit, and the same call will take it further.
    pub is_out_of_time: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    InvalidArgument,
    NotFound,
    Denied,
    Limit,
    Unavailable,
    NeedsAuth,
    Internal,
}

impl Error {
    fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        // Messages quote users' text, which must not be able to start a line of its own.
        let message = crate::text::one_line(&message.into()).into_owned();
        Self { kind, message, more: String::new(), is_out_of_time: false }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub fn denied(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Denied, message)
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub fn needs_auth(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::NeedsAuth, message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    /// The message's last sentence says what to do.
    pub fn cause_and_fix(&self) -> (&str, &str) {
        self.message.rsplit_once(". ").unwrap_or((&self.message, "Retry."))
    }

    /// A failure to read `path`, as the user knows it.
    pub fn reading(path: &str, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => {
                Self::not_found(format!("{path} no longer exists. Browse its folder to see what is there now."))
            }
            io::ErrorKind::PermissionDenied => Self::denied(format!(
                "{path} cannot be read: permission denied. Retrying helps only after its permissions change."
            )),
            io::ErrorKind::FileTooLarge => Self::limit(format!("{path} {error}")),
            io::ErrorKind::Interrupted => Self {
                is_out_of_time: true,
                ..Self::unavailable(format!("{path} is still being prepared. Retry: each try gets further."))
            },
            _ => Self::unavailable(format!("{path} cannot be read: {error}. Check the file, then retry.")),
        }
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InvalidArgument => "invalid_argument",
            Self::NotFound => "not_found",
            Self::Denied => "denied",
            Self::Limit => "limit",
            Self::Unavailable => "unavailable",
            Self::NeedsAuth => "needs_auth",
            Self::Internal => "internal",
        })
    }
}
