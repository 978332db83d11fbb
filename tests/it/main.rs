//! Tests of the real binary, over stdio and from the command line. One binary keeps linking quick.

mod cli;
mod finding;
mod formats;
mod freshness;
mod input;
mod logs;
mod paging;
mod paths;
mod processes;
mod protocol;
mod secrets;
mod skills_and_tools;
mod store;
mod support;
mod talk;
mod terminals;
