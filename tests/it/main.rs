//! Tests of the real binary, over stdio and from the command line. One binary keeps linking quick.

mod cli;
mod compact;
mod finding;
mod formats;
mod freshness;
mod gateway;
mod hooks;
mod input;
mod logs;
mod mock;
mod model;
mod paging;
mod paths;
mod processes;
mod project;
mod protocol;
mod remote;
mod secrets;
mod skills;
mod skills_and_tools;
mod store;
mod support;
mod talk;
mod terminals;
mod wrap;
