//! Tools' own storage. A clone of the project there is a tool's copy and no checkout, and an environment there is the
//! tool's own.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use etcetera::BaseStrategy as _;
use ownenv_base::paths;

/// Whether a directory lies in a tool's storage, such as uv's cache or Cargo's git checkouts.
///
/// It takes a tool's own mark, or the very place where the tool keeps things. A directory's name is not enough, since
/// people name theirs after tools too. Storage that holds the worktree at `own_root` as well excuses nothing.
pub fn is_tool_storage(dir: &Path, own_root: &Path) -> bool {
    let is_storage =
        |above: &Path| above.join("CACHEDIR.TAG").exists() || STORAGE.iter().any(|storage| storage == above);
    let is_installed_tool = ["pipx_metadata.json", "uv-receipt.toml"].iter().any(|mark| dir.join(mark).exists());
    is_installed_tool || dir.ancestors().skip(1).take_while(|above| !own_root.starts_with(above)).any(is_storage)
}

/// The storage of the tools that leave no `CACHEDIR.TAG` in it.
static STORAGE: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let chosen =
        ["PRE_COMMIT_HOME", "PREK_HOME", "PIPX_HOME", "HATCH_DATA_DIR"].into_iter().filter_map(std::env::var_os);
    let xdg =
        etcetera::choose_base_strategy().into_iter().flat_map(|folders| [folders.cache_dir(), folders.data_dir()]);
    let native = etcetera::base_strategy::choose_native_strategy()
        .into_iter()
        .flat_map(|folders| [folders.cache_dir(), folders.data_dir()]);
    let usual =
        xdg.chain(native).flat_map(|folder| ["pre-commit", "prek", "pipx", "hatch"].map(|tool| folder.join(tool)));
    chosen.map(PathBuf::from).chain(usual).map(|dir| paths::resolve(&dir)).collect()
});
