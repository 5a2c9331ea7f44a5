//! What `new` and `sync` may be asked to install beside the usual.

use ownenv_git::Record;

/// A worktree remembers these. Every later `sync` of it, and the baseline of its `diff`, installs them too.
#[derive(Debug, Default, Clone)]
#[non_exhaustive]
pub struct Additions {
    /// Every extra.
    pub all_extras: bool,
    /// Every dependency group.
    pub all_groups: bool,
    /// Python packages that no manifest declares, as pip takes them.
    pub packages: Vec<String>,
}

impl Additions {
    pub(super) fn note_in(&self, record: &mut Record) {
        record.all_extras |= self.all_extras;
        record.all_groups |= self.all_groups;
        for package in &self.packages {
            if !record.packages.contains(package) {
                record.packages.push(package.clone());
            }
        }
    }
}
