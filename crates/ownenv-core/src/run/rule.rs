//! The rule that judges what a witness saw. Pure: the facts about a path are gathered by the caller.

use std::path::Path;

use super::Verdict;
use crate::config::Globs;
use crate::{Finding, paths};

/// Files that tools look for in every directory up to the root of the file system.
const PROBED_UPWARD: &str = "pyproject.toml uv.toml .python-version .python-versions setup.cfg setup.py tox.ini \
    pytest.ini .pytest.ini pytest.toml .pytest.toml ruff.toml .ruff.toml mypy.ini .mypy.ini .flake8 .coveragerc \
    .gitignore .ignore .gitattributes .editorconfig .tool-versions package.json package-lock.json pnpm-workspace.yaml \
    yarn.lock .npmrc .yarnrc .yarnrc.yml .nvmrc .node-version tsconfig.json jsconfig.json .browserslistrc .prettierrc \
    .eslintrc .eslintrc.json Cargo.toml .cargo/config .cargo/config.toml rust-toolchain rust-toolchain.toml rustfmt.toml \
    .rustfmt.toml clippy.toml .clippy.toml go.mod go.work ownenv.toml";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Ruling {
    Harmless,
    Allowed,
    Leak,
}

pub(super) struct Rule<'a> {
    pub(super) root: &'a Path,
    pub(super) allow: &'a Globs,
    /// Whether this worktree has a file of this name where a tool would find it first.
    pub(super) has_own: &'a (dyn Fn(&str) -> bool + Sync),
}

impl Rule<'_> {
    /// Judges the use of `file`, which belongs to the checkout at `other`. `was_obeyed` says that a tool took its
    /// settings from the file, and did not just look into it.
    pub(super) fn judge(&self, other: &Path, file: &Path, was_obeyed: bool) -> Ruling {
        let relative = paths::relative(file, other);
        let is_probe = |name: &&str| {
            let dir = file.ancestors().nth(Path::new(name).components().count());
            relative.ends_with(name) && dir.is_some_and(|dir| self.root.starts_with(dir)) && (self.has_own)(name)
        };
        // To learn whether a workspace above includes this worktree, npm reads the manifests of all its members.
        let is_member = || {
            relative.ends_with("package.json")
                && relative.iter().all(|part| part != "node_modules")
                && (self.has_own)("package.json")
        };
        // tsc looks into every `@types` on the way up, and takes the nearest package of each name.
        let is_shadowed = || {
            relative.starts_with("node_modules/@types")
                && relative.ends_with("package.json")
                && relative.to_str().is_some_and(self.has_own)
        };
        let is_upward = self.root.starts_with(other)
            && (PROBED_UPWARD.split(' ').any(|name| is_probe(&name)) || is_member() || is_shadowed());
        if relative.iter().any(|part| part == ".git") || is_upward && !was_obeyed {
            Ruling::Harmless
        } else if self.allow.covers(relative) {
            Ruling::Allowed
        } else {
            Ruling::Leak
        }
    }
}

/// What a run's evidence amounts to.
#[derive(Debug, Default)]
pub(crate) struct Evidence {
    pub(crate) leaks: Vec<Finding>,
    pub(crate) allowed_reads: Vec<String>,
    /// Why there was no witness, or why its record has a gap.
    pub(crate) gap: Option<String>,
    /// A program that passes work on to a container or a daemon.
    pub(crate) handed_to: Option<String>,
    pub(crate) used_own_file: bool,
}

impl Evidence {
    /// The verdict, and the reason if it is `Unproven`. A suite that ran here may start containers for its services.
    pub(crate) fn verdict(&self, tests_ran_here: bool) -> (Verdict, Option<String>) {
        let handed_on = self.handed_to.as_ref().filter(|_| !tests_ran_here);
        let reason = (self.gap.clone())
            .or(handed_on.map(|program| {
                format!("{program} hands its work to a container or daemon, which the witness cannot see")
            }))
            .or((!self.used_own_file).then(|| "no file of this worktree was seen to be read or executed".into()));
        match reason {
            _ if !self.leaks.is_empty() => (Verdict::Leak, None),
            Some(reason) => (Verdict::Unproven, Some(reason)),
            None => (Verdict::Proven, None),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FindingCode;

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
    fn git_files_are_harmless_and_listed_ones_allowed() {
        assert_eq!(judge("/a", ".git", false), Ruling::Harmless);
        assert_eq!(judge("/a", "data/big/orders.csv", false), Ruling::Allowed);
        assert_eq!(judge("/a", "src/data/orders.csv", false), Ruling::Leak);
    }

    #[test]
    fn only_whole_evidence_proves() {
        let whole = || Evidence { used_own_file: true, ..Evidence::default() };
        let docker = || Evidence { handed_to: Some("docker".into()), ..whole() };
        let leak = Finding::new(FindingCode::ForeignRead, "/a".as_ref(), "/b".as_ref(), "");
        assert_eq!(whole().verdict(false), (Verdict::Proven, None));
        assert_eq!(docker().verdict(true).0, Verdict::Proven);
        assert_eq!(docker().verdict(false).0, Verdict::Unproven);
        assert_eq!(Evidence::default().verdict(true).0, Verdict::Unproven);
        assert_eq!(
            Evidence { gap: Some("lost".into()), ..whole() }.verdict(true),
            (Verdict::Unproven, Some("lost".into()))
        );
        assert_eq!(Evidence { leaks: vec![leak], ..Evidence::default() }.verdict(true).0, Verdict::Leak);
    }
}
