//! The formats that nobody reads raw, a file each. A format recognises a file by its content, and writes it out as
//! lines and structure. It knows nothing of search or the store.

// The formats. Each registers itself, so its line here is all that it needs.
mod calendar;
mod cast;
mod chatgpt;
mod claude_ai;
mod claude_code;
mod codex;
mod cursor;
mod discord;
mod gemini;
mod gemini_object;
mod html;
mod mail;
pub mod manuals;
mod message_array;
mod messages;
mod messenger;
mod mht;
mod minified;
pub mod office;
mod openhands;
mod outlook;
mod rtf;
mod script;
mod slack;
mod subtitles;
mod swe_agent;
mod telegram;
mod whisper;
mod zip_archive;
mod zip_names;

// What they share.
mod call_arguments;
pub mod chat;
mod classify;
mod codex_output;
mod codex_scripts;
mod conversations;
pub mod extract;
mod format;
mod formula;
#[cfg(test)]
mod fuzz;
mod html_lines;
mod html_looks;
mod html_math;
mod json_records;
mod letter;
mod line;
mod mailbox;
mod own_calls;
mod paragraph;
pub mod picture;
mod posts;
mod sample;
mod screen;
mod symbols;
#[cfg(test)]
mod tests;
mod typography;

pub use self::format::{CLASSIFIER, packings};
use self::format::{Format, Precedence, Render};
use self::sample::Sample;
