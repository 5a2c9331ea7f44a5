//! The files of a worktree, as git sees them. Paths are relative to its root.

use std::path::{Path, PathBuf};

use super::walk::{Tracked, Walk};
use super::{Checkout, git, git_dir_of, ignore, nul_separated};
use crate::{Result, paths};

/// Tracked and untracked files that are not ignored, sorted. A submodule or nested repository is one entry.
pub(crate) fn visible(root: &Path) -> Result<Vec<PathBuf>> {
    let mut files =
        only_tracked(root).map_or_else(|| list(root, &["--cached", "--others", "--exclude-standard"]), Ok)?;
    files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    files.dedup_by(|a, b| a.as_os_str() == b.as_os_str());
    Ok(files)
}

/// The tracked files, if it can be shown without starting git that all others are ignored.
fn only_tracked(root: &Path) -> Option<Vec<PathBuf>> {
    let index = index(&git_dir_of(root)?).filter(|index| !index.is_sparse())?;
    let tracked = Tracked::all(&index);
    let walk = Walk::over(root, &tracked, &mut |_, _| Ok(())).ok()?;
    (!walk.misses_one && ignore::not_plainly_ignored(root, &walk).is_empty())
        .then(|| tracked.iter().map(|it| paths::from_bytes(it.name).into()).collect())
}

pub(crate) fn list(root: &Path, options: &[impl AsRef<std::ffi::OsStr>]) -> Result<Vec<PathBuf>> {
    let listing = git(root).args(["--literal-pathspecs", "ls-files", "-z"]).args(options).stdout()?;
    Ok(nul_separated(&listing).map(|name| paths::from_bytes(name).into()).collect())
}

/// Whether git tracks `path`, or anything under it.
pub(crate) fn is_tracked(root: &Path, path: &Path) -> Result<bool> {
    Ok(!list(root, &["--cached".as_ref(), "--".as_ref(), path.as_os_str()])?.is_empty())
}

/// Those of `candidates` that git ignores. They need not exist.
pub(crate) fn ignored(root: &Path, candidates: &[PathBuf]) -> Result<Vec<PathBuf>> {
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    // With `./`, since a leading colon would be taken for pathspec magic.
    let input: Vec<u8> =
        candidates.iter().flat_map(|path| [b"./", path.as_os_str().as_encoded_bytes(), b"\0"].concat()).collect();
    let output = git(root).args(["check-ignore", "-z", "--stdin"]).input(input).output()?;
    if !matches!(output.status.code(), Some(0 | 1)) {
        return Err(crate::Error::new(crate::ErrorCode::ToolFailed, crate::text::tail(&output.stderr, 5)));
    }
    Ok(nul_separated(&output.stdout)
        .map(|name| paths::from_bytes(name.strip_prefix(b"./").unwrap_or(name)).into())
        .collect())
}

/// The index, read in process. `None` for any that git has to be asked about instead.
pub(crate) fn index(git_dir: &Path) -> Option<gix_index::File> {
    let options = gix_index::decode::Options { thread_limit: Some(1), ..Default::default() };
    // An index does not say which hash it uses, and only a repository that is not SHA-1 names its format.
    let config = std::fs::read(super::checkout::common_dir(git_dir).join("config")).ok()?;
    let is_sha1 = !String::from_utf8_lossy(&config).to_lowercase().contains("objectformat");
    is_sha1.then(|| gix_index::File::at(git_dir.join("index"), gix_hash::Kind::Sha1, true, options).ok())?
}

/// The tracked files whose names pass `keep`, without starting git where that can be avoided.
pub(crate) fn tracked(checkout: &Checkout, keep: impl Fn(&[u8]) -> bool) -> Result<Vec<PathBuf>> {
    let Some(index) = index(&checkout.git_dir) else {
        let mut files = list(&checkout.root, &["--cached"])?;
        files.retain(|path| keep(path.as_os_str().as_encoded_bytes()));
        return Ok(files);
    };
    let names = index.entries().iter().map(|entry| entry.path(&index));
    Ok(names.filter(|name| keep(name)).map(|name| paths::from_bytes(name).into()).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PATTERNS: [&str; 10] = ["*", "a", "a/", "/b", "!a", "!b/", "A", "a/b", "**/b", "{a,b}"];

    proptest! {
        #![proptest_config(crate::seeded(150))]
        #[test]
        fn the_listing_is_the_one_that_git_gives(
            tracked in prop::collection::vec("[ab](/[ab]){0,2}", 0..3),
            rules in prop::collection::vec(("([ab]/){0,2}", prop::sample::subsequence(&PATTERNS[..], 1..3)), 1..3),
            deleted in "[a-f]",
            untracked in prop::collection::vec("[ab](/[ab]){0,2}", 1..3),
        ) {
            let dir = tempfile::tempdir().unwrap();
            let root = dir.path();
            // A name that is taken by a file or a directory is left as it is.
            let write = |name: &str, content: &str| {
                let _ = fs_err::create_dir_all(root.join(name).parent().unwrap());
                let _ = fs_err::write(root.join(name), content);
            };
            tracked.iter().for_each(|name| write(name, ""));
            rules.iter().for_each(|(dir, lines)| write(&format!("{dir}.gitignore"), &lines.join("\n")));
            git(root).args(["init", "--template="]).run().unwrap();
            git(root).args(["add", "--force", "."]).run().unwrap();
            let _ = fs_err::remove_file(root.join(deleted));
            untracked.iter().for_each(|name| write(name, ""));
            let mut by_git = list(root, &["--cached", "--others", "--exclude-standard"]).unwrap();
            by_git.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
            prop_assert_eq!(visible(root).unwrap(), by_git);
        }
    }
}
