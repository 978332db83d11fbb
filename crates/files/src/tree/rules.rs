//! Which files are skipped, and which never open.

use std::path::Path;
use std::sync::LazyLock;

use globset::{Glob, GlobSet, GlobSetBuilder};
use lazyctx_reply::{Error, Result};
use regex::Regex;

/// Hidden folders that hold a project's own source. Any other may hold a cache, a history or credentials.
const PROJECT_FOLDERS: [&str; 13] = [
    ".github",
    ".gitlab",
    ".gitea",
    ".forgejo",
    ".circleci",
    ".buildkite",
    ".woodpecker",
    ".ci",
    ".devcontainer",
    ".githooks",
    ".husky",
    ".changeset",
    ".storybook",
];

/// Folders that a walk does not enter.
pub fn is_skipped_folder(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    match &*name {
        "node_modules" => true,
        "target" => {
            let is_beside = |manifest: &str| folder.with_file_name(manifest).exists();
            folder.join("CACHEDIR.TAG").exists()
                || ["Cargo.toml", "pom.xml", "build.sbt", "project.clj", "deps.edn", "dbt_project.yml"]
                    .into_iter()
                    .any(is_beside)
        }
        name => name.starts_with('.') && !PROJECT_FOLDERS.contains(&name),
    }
}

/// `app.log` and its rotations, such as `app.log.1`, `app.log.2.gz` and `app.log-20260105`.
pub fn is_log_name(name: &str) -> bool {
    let name = without_compression(name).trim_end_matches(".old");
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || matches!(c, '.' | '-' | '_' | 'T' | ':'));
    name.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("log"))
}

pub fn without_compression(name: &str) -> &str {
    [".gz", ".zst", ".xz", ".bz2"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name)
}

/// What a log's path has in common with those of its rotations. A number that is no date may name another worker.
pub fn without_rotation(path: &str) -> String {
    static MARKS: LazyLock<Regex> = LazyLock::new(|| {
        let date = r"[-._]?20[0-9]{2}[-._]?[01][0-9][-._]?[0-3][0-9](?:[-._T][0-9]+)*";
        Regex::new(&format!(r"{date}|(?:\.[0-9]{{1,3}}|\.old)+$")).expect("the pattern is valid")
    });
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    format!("{folder}/{}", MARKS.replace_all(without_compression(name), ""))
}

/// Recognises credential files by their names.
#[derive(Debug, Clone, Default)]
pub struct Credentials {
    allowed: GlobSet,
}

impl Credentials {
    /// `allowed` holds globs of file names or whole real paths that may open after all.
    pub fn new(allowed: &[String]) -> Result<Self> {
        let wrong = |error| Error::invalid(format!("allow_credentials in the config is wrong: {error}"), "Correct it.");
        let mut builder = GlobSetBuilder::new();
        for glob in allowed {
            builder.add(Glob::new(glob).map_err(wrong)?);
        }
        Ok(Self { allowed: builder.build().map_err(wrong)? })
    }

    pub fn forbids(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default();
        let bytes = name.as_encoded_bytes();
        // This runs for every file of every walk, so the commonest names are checked first.
        let is_common = [&b".txt"[..], b".log", b".md"].iter().any(|extension| bytes.ends_with(extension));
        if is_common && bytes.first().is_some_and(|first| !b".iI".contains(first)) {
            return false;
        }
        let folder = path.parent().and_then(Path::file_name).unwrap_or_default();
        is_credential(&folder.to_string_lossy(), &name.to_string_lossy().to_ascii_lowercase())
            && !self.allowed.is_match(name)
            && !self.allowed.is_match(path)
    }
}

fn is_credential(folder: &str, name: &str) -> bool {
    let name = name.trim_end_matches(".gz").trim_end_matches(".zst");
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_ssh_key = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"].iter().any(|key| name.starts_with(key));
    name.starts_with(".env")
        || (is_ssh_key && extension != "pub")
        || matches!(extension, "env" | "pem" | "key" | "p12" | "pfx" | "ppk" | "jks" | "keystore" | "kdbx")
        || matches!(
            name,
            ".netrc"
                | "_netrc"
                | ".npmrc"
                | ".pypirc"
                | ".pgpass"
                | ".htpasswd"
                | ".git-credentials"
                | "credentials"
                | "credentials.json"
                | ".credentials.json"
                | "credentials.toml"
        )
        || matches!((folder, name), (".docker", "config.json") | (".kube", "config") | (".codex", "auth.json"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotations_count_as_logs() {
        for name in ["a.log", "A.LOG", "a.log.1", "a.log.2.gz", "a.log-20260105", "a.log.2026-01-05.zst"] {
            assert!(is_log_name(name), "{name}");
        }
        for name in ["catalog", "a.logic", "changelog.md", "a.log.rs"] {
            assert!(!is_log_name(name), "{name}");
        }
    }
}
