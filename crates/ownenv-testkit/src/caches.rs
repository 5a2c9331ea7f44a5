//! Caches that all sandboxes share, so that each does not download and compile the same packages again.

use std::path::PathBuf;
use std::sync::{LazyLock, Once, OnceLock};

use crate::Dir;

/// Without this, uv asks the index about the build backend at every install.
const UV_SETTINGS: &str = r#"[[index]]
url = "URL"
default = true
cache-control = { api = "max-age=86400", files = "max-age=365000000, immutable" }
"#;
const PRINT_INDEX: &str = "uv pip compile --emit-index-url --no-header --python python3.12 - </dev/null";

/// uv links whatever lies beside a package in its cache, so bytecode put there reaches every new environment. That
/// halves a first run of pytest. Should uv rearrange its cache, the tests only get slower.
const COMPILE_PYTEST: &str = r"uv pip install -q --python python3.12 --target ../seed pytest flit_core && rm -r ../seed &&
    find $UV_CACHE_DIR/archive-v0 -mindepth 2 -maxdepth 2 \
        -name _pytest -o -name pytest -o -name pluggy -o -name pygments -o -name flit_core |
    python3.12 -m compileall -q -x 'pygments/(lexers|styles)/(?!_[_m]|python|diff)' -i -";

/// Apart from the user's own caches, which the tests must not put bytecode in.
static CACHES: LazyLock<PathBuf> = LazyLock::new(|| {
    let dir = std::env::home_dir().expect("a home directory").join(".cache/ownenv-tests");
    std::fs::create_dir_all(&dir).unwrap();
    dir
});

impl Dir {
    /// This directory, with package managers that use the caches in `~/.cache/ownenv-tests`. The benchmarks do without,
    /// since they measure the tools as users have them.
    pub fn with_shared_caches(&self) -> Self {
        static COMPILED: Once = Once::new();
        static INDEX: OnceLock<String> = OnceLock::new();
        let index = INDEX.get_or_init(|| self.must(PRINT_INDEX).replace("--index-url", "").trim().into());
        self.at(&self.top).write(&[("home/.config/uv/uv.toml", &UV_SETTINGS.replace("URL", index))]);
        let dir = self
            .with("UV_CACHE_DIR", CACHES.join("uv"))
            .with("PIP_CACHE_DIR", CACHES.join("pip"))
            .with("GOCACHE", CACHES.join("go"))
            .with("GOPROXY", "off")
            .with("GOTOOLCHAIN", "local")
            .with("BUN_INSTALL_CACHE_DIR", CACHES.join("bun"))
            .with("PIXI_CACHE_DIR", CACHES.join("pixi"))
            .with("CONDA_PKGS_DIRS", CACHES.join("conda"))
            .with("PDM_CACHE_DIR", CACHES.join("pdm"))
            .with("VIRTUALENV_OVERRIDE_APP_DATA", CACHES.join("virtualenv"));
        COMPILED.call_once(|| {
            let turn = std::fs::File::open(&*CACHES).unwrap();
            turn.lock().unwrap();
            // A failure here costs only time. The tests that need these packages report it themselves.
            dir.sh(COMPILE_PYTEST);
        });
        dir
    }
}
