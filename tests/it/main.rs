//! Tests of the real binary, over stdio and from the command line. One binary keeps linking quick.

#![allow(clippy::disallowed_methods, reason = "the threads of a mock are not the product's")]

mod adoption;
mod answers;
mod asking;
mod builds;
mod cli;
mod code;
mod compact;
mod compact_apis;
mod containers;
mod course;
mod dates;
mod desktop;
mod docs;
mod evidence;
mod exports;
mod finding;
mod formats;
mod forwarding;
mod freshness;
mod gateway;
mod hidden;
mod histories;
mod hooks;
mod http;
mod incidents;
mod input;
mod logs;
mod measure;
mod mock;
mod model;
mod office;
mod other_documents;
#[cfg(unix)]
mod ownership;
mod paging;
mod paths;
mod pdf;
mod platforms;
mod processes;
mod project;
mod protocol;
mod reading;
mod remote;
mod renderings;
#[cfg(target_os = "linux")]
mod scale;
mod secrets;
mod setup;
mod skills;
mod skills_and_tools;
mod sql;
mod store;
#[cfg(target_os = "linux")]
mod strain;
mod structure;
mod support;
mod talk;
mod terminals;
mod upkeep;
mod upstreams;
#[cfg(windows)]
mod windows;
mod wrap;
