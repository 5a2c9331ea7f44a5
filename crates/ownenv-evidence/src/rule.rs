//! The rule that judges what a witness saw. Pure: the facts about a path are gathered by the caller.

use std::ffi::OsStr;
use std::path::Path;

use ownenv_base::config::Globs;
use ownenv_base::paths;
use ownenv_project::languages;

/// Files that tools look for in every directory up to the root of the file system, beside those of each language.
const SEARCHED_UPWARD: [&str; 6] =
    [".gitignore", ".ignore", ".gitattributes", ".editorconfig", ".tool-versions", "ownenv.toml"];

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Ruling {
    Harmless,
    Allowed,
    Leak,
}

pub(crate) struct Rule<'a> {
    pub(crate) root: &'a Path,
    pub(crate) allow: &'a Globs,
    /// Whether this worktree has a file of this name where a tool would find it first.
    pub(crate) has_own: &'a (dyn Fn(&str) -> bool + Sync),
}

impl Rule<'_> {
    /// Judges the use of `file`, which belongs to the checkout at `other`. `was_obeyed` says that a tool took its
    /// settings from the file, and did not just look into it.
    pub(crate) fn judge(&self, other: &Path, file: &Path, was_obeyed: bool) -> Ruling {
        let relative = paths::relative(file, other);
        let is_search = |name: &str| {
            let dir = file.ancestors().nth(Path::new(name).components().count());
            relative.ends_with(name) && dir.is_some_and(|dir| self.root.starts_with(dir)) && (self.has_own)(name)
        };
        let mut searched = languages::names(|language| language.searched_upward).chain(SEARCHED_UPWARD);
        let is_look = || languages::ALL.iter().any(|ecosystem| ecosystem.is_harmless_look(relative, self.has_own));
        let is_upward = self.root.starts_with(other) && (searched.any(is_search) || is_look());
        let is_shared = |part: &OsStr| {
            part == ".git" || languages::names(|language| language.task_caches).any(|cache| part == cache)
        };
        if relative.iter().any(is_shared) || is_upward && !was_obeyed {
            Ruling::Harmless
        } else if self.allow.covers(relative) {
            Ruling::Allowed
        } else {
            Ruling::Leak
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(root: &str, file: &str, was_obeyed: bool) -> Ruling {
        let allow = Globs::try_from(vec!["data/**".to_string()]).unwrap();
        let rule = Rule {
            root: root.as_ref(),
            allow: &allow,
            has_own: &|name| !name.starts_with("tox.") && !name.contains("jest"),
        };
        rule.judge("/shop".as_ref(), &Path::new("/shop").join(file), was_obeyed)
    }

    #[test]
    fn a_look_upward_is_harmless_only_with_all_three_conditions() {
        assert_eq!(judge("/shop/.w/a", "pyproject.toml", false), Ruling::Harmless);
        assert_eq!(judge("/shop/.w/a", ".cargo/config.toml", false), Ruling::Harmless);
        assert_eq!(judge("/shop.w/a", "pyproject.toml", false), Ruling::Leak, "not an ancestor");
        assert_eq!(judge("/shop/.w/a", "api/pyproject.toml", false), Ruling::Leak, "not on the way up");
        assert_eq!(judge("/shop/.w/a", "packages/tax/package.json", false), Ruling::Harmless);
        assert_eq!(judge("/shop/.w/a", "node_modules/tax/package.json", false), Ruling::Leak, "a dependency");
        assert_eq!(judge("/shop/.w/a", "node_modules/@types/node/package.json", false), Ruling::Harmless);
        assert_eq!(judge("/shop/.w/a", "node_modules/@types/node/index.d.ts", false), Ruling::Leak, "used");
        assert_eq!(judge("/shop/.w/a", "node_modules/@types/jest/package.json", false), Ruling::Leak, "not shadowed");
        assert_eq!(judge("/shop/.w/a", "conftest.py", false), Ruling::Leak, "not probed");
        assert_eq!(judge("/shop/.w/a", "tox.ini", false), Ruling::Leak, "none of its own");
        assert_eq!(judge("/shop/.w/a", "pyproject.toml", true), Ruling::Leak, "obeyed");
    }

    #[test]
    fn git_files_are_harmless() {
        assert_eq!(judge("/a", ".git", false), Ruling::Harmless);
    }

    #[test]
    fn listed_files_are_allowed() {
        assert_eq!(judge("/a", "data/big/orders.csv", false), Ruling::Allowed);
        assert_eq!(judge("/a", "src/data/orders.csv", false), Ruling::Leak);
    }
}
