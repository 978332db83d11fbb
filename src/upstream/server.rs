//! One other server: how it is launched, how it last fared, and when it may be tried again.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::connection::Connection;
use super::entries::{Entry, Launch};
use super::remote;
use super::shelf::Shelf;
use crate::config::{Config, Homes, Limits};
use crate::disk::Stamp;
use crate::error::{Error, ErrorKind, Result};

const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);

pub struct Upstream {
    pub name: String,
    pub limits: Limits,
    pub(super) launch: Result<Launch>,
    pub(super) shelf: Shelf,
    pub(super) tokens: remote::Tokens,
    /// Held while it starts, so that calls which come together share one connection.
    pub(super) turn: tokio::sync::Mutex<()>,
    health: Mutex<Health>,
    pub(super) is_syncing: AtomicBool,
}

#[derive(Default)]
pub(super) struct Health {
    pub(super) session: Option<Session>,
    pub(super) failure: Option<Error>,
    failures: u32,
    /// Not before this time, unless the user has signed in since.
    retry: Option<(Instant, Option<Stamp>)>,
}

/// A connection, and the tools that the server lists on it.
#[derive(Clone)]
pub struct Session {
    pub(super) connection: Arc<Connection>,
    pub(super) catalogue: Arc<Value>,
}

impl Session {
    pub fn tools(&self) -> &[Value] {
        self.catalogue["tools"].as_array().map_or(&[], Vec::as_slice)
    }
}

pub enum State {
    Ready,
    NotStarted,
    Syncing,
    Failed(Error),
}

impl Upstream {
    pub(super) fn new(Entry { name, launch }: Entry, config: &Config, homes: &Homes) -> Self {
        let (source, url) = match &launch {
            Ok(Launch::Program(program)) => (format!("{program:?}"), ""),
            Ok(Launch::Remote(remote)) => (format!("{} {:?}", remote.url, remote.headers), remote.url.as_str()),
            Err(_) => (String::new(), ""),
        };
        let rules = &config.gateway;
        let identity = format!("{name} {source} {:?}", [&rules.allow, &rules.deny, &rules.read_only, &rules.distrust]);
        Self {
            limits: rules.limits_of(&name),
            shelf: Shelf::new(&homes.cache, &identity),
            tokens: remote::Tokens::new(&homes.store.join("logins"), url),
            name,
            launch,
            turn: tokio::sync::Mutex::default(),
            health: Mutex::default(),
            is_syncing: AtomicBool::new(false),
        }
    }

    /// The file of its tools' definitions. It does not exist before the first sync.
    pub fn manuals(&self) -> PathBuf {
        self.shelf.manuals()
    }

    /// Its tools as they were last listed.
    pub fn known_tools(&self) -> Vec<Value> {
        self.shelf
            .catalogue()
            .and_then(|mut catalogue| serde_json::from_value(catalogue["tools"].take()).ok())
            .unwrap_or_default()
    }

    pub fn state(&self) -> State {
        let health = self.health();
        if health.session.as_ref().is_some_and(|session| session.connection.is_alive()) {
            return State::Ready;
        }
        let has_signed_in = health.retry.is_some_and(|(_, version)| version != self.tokens.version());
        let own = health.failure.clone().filter(|_| !has_signed_in);
        match self.launch.clone().err().or(own).or_else(|| self.shelf.failure()) {
            Some(error) => State::Failed(error),
            None if self.is_syncing.load(Ordering::Relaxed) => State::Syncing,
            None => State::NotStarted,
        }
    }

    pub(super) fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The first retry is free. After that the wait doubles, and signing in ends it.
    pub(super) fn note(&self, outcome: &Result<Session>) {
        let kept = outcome
            .as_ref()
            .inspect_err(|error| self.shelf.keep_failure(error))
            .map(|session| self.shelf.keep(&session.catalogue));
        let mut health = self.health();
        (health.failure, health.failures, health.retry) = match kept {
            Ok(kept) => {
                let unkept = |error| {
                    Error::unavailable(format!(
                        "{}'s manuals cannot be written to the cache: {error}. Its tools can still be called.",
                        self.name
                    ))
                };
                (kept.err().map(unkept), 0, None)
            }
            Err(error) => {
                let wait = if error.kind == ErrorKind::NeedsAuth {
                    LONGEST_BACK_OFF
                } else {
                    Duration::from_secs((1 << health.failures.min(6)) / 2)
                };
                (
                    Some(error.clone()),
                    health.failures + 1,
                    Some((Instant::now() + wait.min(LONGEST_BACK_OFF), self.tokens.version())),
                )
            }
        };
    }

    pub(super) fn check_back_off(&self) -> Result<()> {
        let health = self.health();
        match (&health.failure, health.retry) {
            (_, Some((_, version))) if version != self.tokens.version() => self.tokens.renew(),
            (Some(error), Some((at, _))) if Instant::now() < at => return Err(error.clone()),
            _ => {}
        }
        Ok(())
    }
}
