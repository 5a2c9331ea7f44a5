//! Paths: resolving them, and writing them into JSON.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::Result;

/// The real path of something that need not exist: links are resolved as far as they lead.
pub fn resolve(path: &Path) -> PathBuf {
    fn within(path: &Path, links_left: u8) -> PathBuf {
        if let Ok(real) = path.canonicalize() {
            return real;
        }
        let (Some(parent), Some(last)) = (path.parent(), path.components().next_back()) else { return path.into() };
        let parent = within(parent, links_left);
        match (last, std::fs::read_link(path)) {
            (Component::ParentDir, _) => parent.parent().unwrap_or(&parent).into(),
            (_, Ok(target)) if links_left > 0 => within(&parent.join(target), links_left - 1),
            _ => parent.join(last),
        }
    }
    within(path, 4)
}

/// Whether anything has this name, a dangling link included.
pub fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// A path as git or the kernel gives it.
pub fn from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The last component, or "" if there is none or it is not UTF-8.
pub fn name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// `path` as seen from `root`, if it is inside.
pub fn relative<'a>(path: &'a Path, root: &Path) -> &'a Path {
    path.strip_prefix(root).unwrap_or(path)
}

/// The same place under another root. A path that is not under `from` stays as it is.
pub fn rebase(path: &Path, from: &Path, to: &Path) -> PathBuf {
    path.strip_prefix(from).map_or(path.into(), |rest| to.join(rest).components().collect())
}

/// [`rebase`] for each path in a word or a variable's value, such as `--data=/src/a/data:/src/a/more`.
pub fn rebase_within(text: &OsStr, from: &Path, to: &Path) -> OsString {
    let (text, from) = (text.as_bytes(), from.as_os_str().as_bytes());
    let is_in_a_name = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"._-+~".contains(byte);
    let (mut rebased, mut at) = (Vec::new(), 0);
    while at < text.len() {
        // Neither `/src/a.worktrees` nor `/old/src/a` is under `/src/a`. An option such as `-I/src/a` is.
        let starts_a_path = || {
            let before = text[..at].rsplit(|byte| !is_in_a_name(byte) && *byte != b'/').next().unwrap_or_default();
            before.iter().all(|byte| *byte == b'/') || before.starts_with(b"-") && !before.contains(&b'/')
        };
        if text[at..].starts_with(from) && !text.get(at + from.len()).is_some_and(is_in_a_name) && starts_a_path() {
            rebased.extend(to.as_os_str().as_bytes());
            at += from.len();
        } else {
            rebased.push(text[at]);
            at += 1;
        }
    }
    OsString::from_vec(rebased)
}

/// The entries of a directory. One that does not exist has none; one that cannot be listed is an error.
pub fn entries(dir: &Path) -> std::io::Result<Vec<fs_err::DirEntry>> {
    match fs_err::read_dir(dir) {
        Err(error) if is_absence(&error) => Ok(Vec::new()),
        listing => listing?.collect(),
    }
}

/// The paths of the [`entries`] of a directory.
pub fn children(dir: &Path) -> std::io::Result<Vec<PathBuf>> {
    Ok(entries(dir)?.iter().map(fs_err::DirEntry::path).collect())
}

/// Whether an error says that a path does not exist, and not just that it could not be reached.
pub fn is_absence(error: &std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// For documents, whose paths are always strings: bytes that are not UTF-8 become U+FFFD.
pub fn lossy<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
    path.to_string_lossy().serialize(to)
}

/// [`lossy`], for a path that may be null.
pub fn lossy_option<S: Serializer>(path: &Option<PathBuf>, to: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(to)
}

/// For the store, which must give back the very bytes: a string if it can be, else a list of numbers.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Exact(pub PathBuf);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelling {
    Text(String),
    Bytes(Vec<u8>),
}

impl Serialize for Exact {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let bytes = || Spelling::Bytes(self.0.as_os_str().as_bytes().into());
        self.0.to_str().map_or_else(bytes, |text| Spelling::Text(text.into())).serialize(to)
    }
}

impl<'de> Deserialize<'de> for Exact {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Self(match Spelling::deserialize(from)? {
            Spelling::Text(text) => text.into(),
            Spelling::Bytes(bytes) => OsString::from_vec(bytes).into(),
        }))
    }
}

impl std::ops::Deref for Exact {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

/// A path with its `..` worked out, as if there were no links.
pub fn lexical(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        if part == Component::ParentDir {
            _ = plain.pop()
        } else {
            plain.push(part)
        }
        plain
    })
}

/// Whether two files have the same bytes, or two links the same target.
pub fn is_same_content(one: &Path, other: &Path) -> bool {
    let hash = |path: &Path| {
        let mut hasher = blake3::Hasher::new();
        let mut file = path.symlink_metadata().ok()?.is_file().then(|| std::fs::File::open(path).ok())??;
        std::io::copy(&mut file, &mut hasher).ok().map(|_| hasher.finalize())
    };
    match (one.read_link(), other.read_link()) {
        (Ok(one), Ok(other)) => one == other,
        _ => hash(one).is_some_and(|found| hash(other) == Some(found)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_are_rebased_within_a_text() {
        let rebased = |text: &str| rebase_within(text.as_ref(), "/a/b".as_ref(), "/x".as_ref());
        assert_eq!(rebased("/a/b:/a/b/c -I/a/b sqlite:///a/b/db k='/a/b'"), "/x:/x/c -I/x sqlite:///x/db k='/x'");
        assert_eq!(rebased("/a/b.worktrees /a/bc /old/a/b"), "/a/b.worktrees /a/bc /old/a/b");
    }

    #[test]
    fn a_directory_that_cannot_be_listed_is_not_an_empty_one() {
        let dir = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink("loop", dir.path().join("loop")).unwrap();
        assert!(entries(&dir.path().join("loop")).is_err());
        assert!(entries(&dir.path().join("absent")).unwrap().is_empty());
    }
}
