//! The ways in: the command line, MCP, the library, and clients' hooks and settings.

pub mod api;
pub mod cli;
pub mod hooks;
pub mod mcp;
pub mod setup;
