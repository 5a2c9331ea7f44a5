//! What git's configuration says. A branch cannot change it, so it is where the forge and the base branches are set.

use std::path::PathBuf;

use super::{Repo, nul_separated};
use crate::{Error, ErrorCode, Result, paths};

pub(crate) struct Settings {
    /// In git's order, so the last value of a key wins. Section and key names are in lower case.
    entries: Vec<(String, String)>,
}

impl Settings {
    pub(crate) fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.entries.iter().filter(move |(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.entries.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// The entries whose keys start with `prefix`, without it.
    pub(crate) fn under(&self, prefix: &str) -> Vec<(String, String)> {
        self.entries
            .iter()
            .filter_map(|(name, value)| Some((name.strip_prefix(prefix)?.into(), value.clone())))
            .collect()
    }

    /// The middle parts of the keys `section.*.key`.
    pub(crate) fn subsections(&self, section: &str, key: &str) -> Vec<&str> {
        let (prefix, suffix) = (format!("{section}."), format!(".{key}"));
        let mut names: Vec<_> =
            self.entries.iter().filter_map(|(name, _)| name.strip_prefix(&prefix)?.strip_suffix(&suffix)).collect();
        names.dedup();
        names
    }

    pub(crate) fn remotes(&self) -> Vec<&str> {
        self.subsections("remote", "url")
    }

    /// Where work lands, and where pull requests are read. `None` only if there is no remote at all.
    pub(crate) fn remote(&self) -> Result<Option<&str>> {
        let remotes = self.remotes();
        let problem = match (self.get("ownenv.remote"), &remotes[..]) {
            (Some(name), _) if remotes.contains(&name) => return Ok(Some(name)),
            (Some(name), _) => format!("ownenv.remote is {name:?}, and there is no such remote"),
            (None, []) => return Ok(None),
            (None, [only]) => return Ok(Some(only)),
            (None, _) => match ["upstream", "origin"].into_iter().find(|name| remotes.contains(name)) {
                Some(name) => return Ok(Some(name)),
                None => "there are several remotes, and none is called upstream or origin".into(),
            },
        };
        let remedy = match remotes.first() {
            Some(name) => format!("git config ownenv.remote {}", crate::text::quote(name)),
            None => "git config --unset ownenv.remote".into(),
        };
        Err(Error::new(ErrorCode::Config, problem).fix(remedy))
    }
}

impl Repo {
    pub(crate) fn settings(&self) -> Result<&Settings> {
        let read = || {
            let listing = self.git().args(["config", "--list", "-z"]).stdout()?;
            let entry = |entry: &[u8]| {
                let entry = String::from_utf8_lossy(entry);
                let (name, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
                (name.into(), value.into())
            };
            Ok(Settings { entries: nul_separated(&listing).map(entry).collect() })
        };
        self.settings.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    /// The base branches that are configured, or that this clone has noted as a remote's default.
    pub(crate) fn stated_bases(&self, remote: Option<&str>) -> Result<Vec<String>> {
        let mut bases: Vec<_> = self.settings()?.all("ownenv.basebranch").map(String::from).collect();
        if let Some(prefix) = remote.filter(|_| bases.is_empty()).map(|remote| format!("refs/remotes/{remote}/")) {
            let head = self.refs()?.get(&format!("{prefix}HEAD"));
            bases.extend(head.and_then(|head| head.target.as_ref()?.strip_prefix(&prefix)).map(String::from));
        }
        Ok(bases)
    }

    /// The branches that work lands on.
    pub(crate) fn base_branches(&self) -> Result<Vec<String>> {
        let remote = self.settings()?.remote().ok().flatten();
        // git notes the default only of the remote that was cloned, and a fork has its upstream's.
        let asked = self.remote_default.get().cloned().into_iter().collect();
        let known = [self.stated_bases(remote)?, asked, self.stated_bases(Some("origin"))?];
        if let Some(bases) = known.into_iter().find(|bases| !bases.is_empty()) {
            return Ok(bases);
        }
        let (refs, prefix) = (self.refs()?, remote.map(|remote| format!("refs/remotes/{remote}/")));
        let exists = |name: &&str| {
            prefix
                .iter()
                .map(String::as_str)
                .chain(["refs/heads/"])
                .any(|prefix| refs.contains_key(&format!("{prefix}{name}")))
        };
        Ok(["main", "master"].into_iter().find(exists).map(String::from).into_iter().collect())
    }

    pub(crate) fn is_base_branch(&self, branch: &str) -> Result<bool> {
        Ok(self.base_branches()?.iter().any(|base| base == branch))
    }

    /// The base branches' commits as far as this clone knows: its own, and the remote's as last fetched.
    pub(crate) fn base_tips(&self) -> Result<Vec<String>> {
        let remote = self.settings()?.remote().ok().flatten();
        let mut tips = Vec::new();
        for base in self.base_branches()? {
            for name in remote
                .map(|remote| format!("refs/remotes/{remote}/{base}"))
                .into_iter()
                .chain([format!("refs/heads/{base}")])
            {
                tips.extend(self.tip(&name)?.map(String::from).filter(|tip| !tips.contains(tip)));
            }
        }
        Ok(tips)
    }

    /// Where `new` puts worktrees: `ownenv.root`, or `<repo>.worktrees` beside the repository.
    pub(crate) fn worktrees_dir(&self) -> Result<PathBuf> {
        let home: &std::path::Path = match self.primary() {
            Some(primary) => &primary.root,
            // The layout of a bare clone in `.bare` or `.git`, with its worktrees around it.
            None if paths::name(&self.common_dir).starts_with('.') => {
                self.common_dir.parent().unwrap_or(&self.common_dir)
            }
            None => &self.common_dir,
        };
        if let Some(root) = self.settings()?.get("ownenv.root") {
            let expanded = root.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
            return Ok(paths::resolve(&expanded.unwrap_or_else(|| home.join(root))));
        }
        let mut name =
            if home.extension().is_some_and(|end| end == "git") { home.with_extension("") } else { home.to_path_buf() }
                .into_os_string();
        name.push(".worktrees");
        Ok(name.into())
    }
}
