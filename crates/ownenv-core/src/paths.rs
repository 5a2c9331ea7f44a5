//! Paths: resolving them, and writing them into JSON.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The real path of something that need not exist: links are resolved as far as they lead.
pub(crate) fn resolve(path: &Path) -> PathBuf {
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
pub(crate) fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

pub(crate) fn from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The last component, or "" if there is none or it is not UTF-8.
pub(crate) fn name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// `path` as seen from `root`, if it is inside.
pub(crate) fn relative<'a>(path: &'a Path, root: &Path) -> &'a Path {
    path.strip_prefix(root).unwrap_or(path)
}

/// The entries of a directory, or none if it cannot be listed.
pub(crate) fn entries(dir: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    std::fs::read_dir(dir).into_iter().flatten().flatten()
}

/// For documents, whose paths are always strings: bytes that are not UTF-8 become U+FFFD.
pub(crate) fn lossy<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
    path.to_string_lossy().serialize(to)
}

pub(crate) fn lossy_option<S: Serializer>(path: &Option<PathBuf>, to: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(to)
}

/// For the store, which must give back the very bytes: a string if it can be, else a list of numbers.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Exact(pub(crate) PathBuf);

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
pub(crate) fn lexical(path: &Path) -> PathBuf {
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
pub(crate) fn is_same_content(one: &Path, other: &Path) -> bool {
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
