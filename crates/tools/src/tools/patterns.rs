//! Globs: which paths a pattern takes, and which it excludes.

use globset::{Glob, GlobBuilder, GlobMatcher, GlobSet};
use lazyctx_document::Target;
use lazyctx_files::File;
use lazyctx_files::tree::{self, Holds, Located, Node};
use lazyctx_reply::{Error, ErrorKind, Result, text};

use super::Call;
use super::scope::Scope;

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// A glob that also matches its own text, since a file's name may have brackets in it.
struct PathMatcher<'a> {
    glob: GlobMatcher,
    typed: String,
    /// The pattern, if it has no `/` and so matches names at any depth.
    name: Option<&'a str>,
}

impl PathMatcher<'_> {
    fn is_match(&self, path: &str) -> bool {
        self.glob.is_match(&*tree::composed(path))
            || path == self.typed
            || self.name.is_some_and(|name| path.rsplit('/').next() == Some(name))
    }
}

/// What a pattern takes, and each part of it that starts with `!`.
fn split_exclusions(pattern: &str) -> (&str, Vec<&str>) {
    let (taken, excluded) = match pattern.strip_prefix('!') {
        Some(excluded) => ("", Some(excluded)),
        None => {
            pattern.split_once(" !").map_or((pattern, None), |(taken, excluded)| (taken.trim_end(), Some(excluded)))
        }
    };
    (taken, excluded.into_iter().flat_map(|all| all.split(" !")).map(str::trim).collect())
}

fn compile(pattern: &str) -> Result<Glob> {
    GlobBuilder::new(&tree::composed(pattern)).literal_separator(true).build().map_err(|error| {
        let cause = format!("the glob is not valid: {}", error.kind());
        Error::invalid(cause, "Use *, ?, ** and {a,b}, and write [[] for a bracket.")
    })
}

impl Call<'_> {
    /// A path is a glob when it has wildcards or exclusions, and nothing has that very name.
    pub fn is_glob(&self, path: &str) -> bool {
        if (!path.contains(WILDCARDS) && split_exclusions(path).1.is_empty())
            || matches!(self.split_name(path), Ok(Some(_)))
        {
            return false;
        }
        match self.tree.locate(path) {
            Ok(Located { node: Node::File { part: Some(part), .. }, .. }) => part.contains(WILDCARDS),
            Ok(_) => false,
            Err(error) => matches!(error.kind, ErrorKind::NotFound | ErrorKind::Denied),
        }
    }

    /// The documents whose paths match. An exclusion is a file or a folder at any depth, or a whole path.
    pub fn glob(&self, pattern: &str) -> Result<Scope> {
        let pattern = if cfg!(windows) { pattern.replace('\\', "/") } else { pattern.to_owned() };
        let (taken, exclusions) = split_exclusions(&pattern);
        if exclusions.is_empty() || self.tree.locate(&pattern).is_ok() {
            return self.matching(&pattern);
        }
        let mut scope = self.scope(Some(taken), |_| true)?;
        for exclusion in
            exclusions.into_iter().map(|exclusion| exclusion.trim_start_matches("./").trim_end_matches('/'))
        {
            let inside = |start: &str| {
                let own = format!("{start}{}", exclusion.trim_start_matches("**/").trim_end_matches("/**"));
                let globs = GlobSet::new([compile(&own)?, compile(&format!("{own}/**"))?]);
                globs
                    .map_err(|error| Error::invalid(format!("the glob is not valid: {}", error.kind()), "Simplify it."))
            };
            let (whole, anywhere) = (inside("")?, inside("**/")?);
            // The root's own name, and the folders above it, are no part of what is excluded at any depth.
            let is_whole = |path: &str| exclusion.contains('/') && !exclusion.starts_with("**") && whole.is_match(path);
            scope
                .targets
                .retain(|target| !anywhere.is_match(&*tree::composed(target.file.key())) && !is_whole(&target.path()));
        }
        Ok(scope)
    }

    /// A pattern with no `/` matches names at any depth.
    fn matching(&self, pattern: &str) -> Result<Scope> {
        let (base, rest) = self.split_glob(pattern)?;
        let anywhere = if pattern.contains('/') { "" } else { "**/" };
        let full = tree::child(&globset::escape(base.path()), &format!("{anywhere}{rest}"));
        let glob = compile(&full)?;
        let name = (!pattern.contains('/')).then_some(rest);
        let matcher = PathMatcher { glob: glob.compile_matcher(), typed: tree::child(base.path(), rest), name };
        let mut scope = Scope::from(self.tree.list(&base, |_| true, &self.walk_deadline));
        scope.skipped.retain(|skipped| matcher.is_match(&skipped.path));
        for target in std::mem::take(&mut scope.targets) {
            let is_in_root = base.path().is_empty() && target.file.mount.rules.is_root;
            let is_match = |file: &File| matcher.is_match(&file.path) || (is_in_root && matcher.is_match(file.key()));
            // A zip has no text of its own, so `*.zip` means what is in it.
            let is_in_zip = target.file.containers().any(|(outer, packing)| {
                !packing.is_document && is_match(outer) && rest.to_lowercase().ends_with(".zip")
            });
            if target.file.mount.rules.holds == Holds::Manuals
                || (matches!(base, Node::File { .. }) && target.file.path == base.path())
            {
                let parts = self.try_open(&target).map(|document| document.structure.parts).unwrap_or_default();
                let parts = parts.into_iter().map(|part| Target { part: Some(part.name), ..target.clone() });
                scope.targets.extend(parts.filter(|part| matcher.is_match(&part.path())));
            } else if is_match(&target.file) || is_in_zip {
                scope.targets.push(target);
            }
        }
        Ok(scope)
    }

    /// The deepest folder that the pattern names outright, and the rest of the pattern.
    fn split_glob<'p>(&self, pattern: &'p str) -> Result<(Node, &'p str)> {
        for (slash, _) in pattern.rmatch_indices('/') {
            let base = text::head(pattern, slash.max(1));
            let rest = text::rest(pattern, slash + 1);
            match self.tree.locate(base) {
                Ok(Located { node: Node::File { part: Some(_), .. }, .. }) => {}
                Ok(Located { node, .. }) => return Ok((node, if rest.is_empty() { "**" } else { rest })),
                // A zip that cannot be read says why.
                Err(error)
                    if matches!(error.kind, ErrorKind::Denied | ErrorKind::Unavailable | ErrorKind::Limit)
                        && !base.contains(WILDCARDS) =>
                {
                    return Err(error);
                }
                Err(_) => {}
            }
        }
        Ok((self.tree.locate("")?.node, pattern))
    }
}
