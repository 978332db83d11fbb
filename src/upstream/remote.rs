//! Servers over Streamable HTTP, and the tokens for them.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use reqwest::StatusCode;
use rmcp::RoleClient;
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport as Transport;
use rmcp::transport::auth::{
    AuthClient, AuthError, AuthorizationManager, CredentialRefreshGuard, CredentialStore, OAuthClientConfig,
    StoredCredentials,
};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig as Config;

use super::Upstream;
use super::connection::{LARGEST_MESSAGE, explain};
use super::entries::Remote;
use crate::disk;
use crate::error::{Error, Result};

/// After this many refreshes in a row that gave no token, only signing in will help.
const MOST_REFRESHES: u32 = 3;

pub(super) fn needs_login(name: &str) -> Error {
    Error::needs_auth(format!(
        "{name} needs sign-in. Ask the user to run `lazyctx login {name}`, with the same --servers; retrying before that will not help."
    ))
}

/// The outer error is from before any request was sent.
pub(super) async fn connect<S: rmcp::Service<RoleClient>>(
    upstream: &Upstream,
    server: &Remote,
    listener: S,
    mode: ClientLifecycleMode,
) -> Result<Result<RunningService<RoleClient, S>, ClientInitializeError>> {
    let ((client, config), name) = (client(&upstream.name, server)?, &upstream.name);
    if !upstream.tokens.file.exists() {
        return Ok(listener.serve_with_lifecycle(Transport::with_client(client, config), mode).await);
    }
    let unreachable = |error| {
        Error::unavailable(format!("{name}'s sign-in service cannot be reached: {}. Retry later.", explain(&error)))
    };
    let mut manager = AuthorizationManager::new(&server.url).await.map_err(unreachable)?;
    manager.set_credential_store(upstream.tokens.clone());
    if upstream.tokens.are_spent() || !manager.initialize_from_store().await.map_err(unreachable)? {
        return Err(needs_login(name));
    }
    if let (Some(id), Some(secret)) = (&server.oauth.client_id, &server.oauth.client_secret) {
        manager
            .configure_client(OAuthClientConfig::new(id, &server.url).with_client_secret(secret))
            .map_err(unreachable)?;
    }
    let started =
        listener.serve_with_lifecycle(Transport::with_client(AuthClient::new(client, manager), config), mode).await;
    if started.is_err() && upstream.tokens.are_spent() { Err(needs_login(name)) } else { Ok(started) }
}

pub(super) fn client(name: &str, server: &Remote) -> Result<(reqwest::Client, Config)> {
    let wrong = |cause: String| {
        Error::unavailable(format!("{name} cannot be reached: {cause}. The user can correct its entry."))
    };
    reqwest::Url::parse(&server.url).map_err(|error| wrong(format!("its url is wrong ({error})")))?;
    let header = |(key, value): (&String, &String)| {
        key.parse().ok().zip(value.parse().ok()).ok_or_else(|| wrong(format!("its header {key} is not valid")))
    };
    let config = Config::with_uri(server.url.as_str())
        .custom_headers(server.headers.iter().map(header).collect::<Result<_>>()?)
        .max_json_response_size(LARGEST_MESSAGE)
        .max_sse_event_size(LARGEST_MESSAGE)
        // That would send a call a second time.
        .reinit_on_expired_session(false);
    // Headers hold secrets, so they follow no redirect to another host.
    let redirects = reqwest::redirect::Policy::custom(|attempt| {
        let is_ours =
            attempt.previous().len() < 5 && attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
        if is_ours && matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT) {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    let client = crate::http::client().pool_max_idle_per_host(0).redirect(redirects).build();
    Ok((client.map_err(|error| wrong(explain(&error)))?, config))
}

/// One server's tokens, in a file for the owner alone that every process shares.
#[derive(Clone)]
pub(super) struct Tokens {
    /// Its name marks it as a credential file, which no tool opens.
    pub file: PathBuf,
    /// The refreshes since one last worked.
    refreshes: Arc<AtomicU32>,
}

impl Tokens {
    pub fn new(logins: &std::path::Path, url: &str) -> Self {
        Self { file: logins.join(disk::digest(url.as_bytes(), 16)).join("credentials"), refreshes: Arc::default() }
    }

    /// Changes when the user signs in.
    pub fn version(&self) -> Option<disk::Stamp> {
        self.file.metadata().ok().map(|metadata| disk::Stamp::of(&metadata))
    }

    pub fn renew(&self) {
        self.refreshes.store(0, Ordering::Relaxed);
    }

    fn are_spent(&self) -> bool {
        self.refreshes.load(Ordering::Relaxed) >= MOST_REFRESHES
    }
}

fn store_error(error: impl ToString) -> AuthError {
    AuthError::CredentialStoreError(error.to_string())
}

#[async_trait::async_trait]
impl CredentialStore for Tokens {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(std::fs::read(&self.file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.renew();
        let bytes = serde_json::to_vec(&credentials).map_err(store_error)?;
        disk::write_durably(&self.file, &bytes, self.file.parent().unwrap_or(&self.file)).map_err(store_error)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        std::fs::remove_file(&self.file).map_err(store_error)
    }

    async fn on_refresh_token_rejected(&self, _: &StoredCredentials) -> Result<(), AuthError> {
        self.clear().await
    }

    /// A refresh token may work only once, so processes take turns.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        if self.are_spent() {
            return Err(AuthError::AuthorizationRequired);
        }
        let failures = self.refreshes.fetch_add(1, Ordering::Relaxed);
        tokio::time::sleep(Duration::from_millis(500) * failures).await;
        let lock = self.file.with_file_name("lock");
        let held = tokio::task::spawn_blocking(move || disk::lock(&lock)).await.map_err(store_error)?;
        Ok(Some(CredentialRefreshGuard::new(held.map_err(store_error)?)))
    }
}
