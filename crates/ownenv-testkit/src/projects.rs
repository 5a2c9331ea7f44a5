//! Small projects, each with one test and an edit that breaks it.

use crate::{Dir, Files};

/// The manifest of [`PYTHON`]. pytest is in the extra `dev`.
pub const PYPROJECT: &str = r#"[project]
name = "shop"
version = "1"
description = "A shop"
requires-python = ">=3.9"
dependencies = []
[project.optional-dependencies]
dev = ["pytest"]
[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"
"#;

/// A package in a `src` layout, tested with pytest.
pub const PYTHON: Files = &[
    ("pyproject.toml", PYPROJECT),
    ("src/shop/__init__.py", ""),
    ("src/shop/tax.py", "RATE = 20\n"),
    ("tests/test_tax.py", "from shop.tax import RATE\n\n\ndef test_rate():\n    assert RATE == 20\n"),
];
/// The edit that fails the test of [`PYTHON`].
pub const PYTHON_BUG: Files = &[("src/shop/tax.py", "RATE = 2000\n")];

/// A workspace whose only dependency is its own package.
pub const NODE: Files = &[
    (
        "package.json",
        r#"{"name": "shop", "private": true, "workspaces": ["packages/*"], "dependencies": {"@shop/tax": "*"},
            "scripts": {"test": "node --test tax.test.js"}}"#,
    ),
    ("packages/tax/package.json", r#"{"name": "@shop/tax", "version": "1.0.0"}"#),
    ("packages/tax/index.js", "exports.rate = 20;\n"),
    (
        "tax.test.js",
        r#"require("node:test")("rate", () => require("node:assert").equal(require("@shop/tax").rate, 20));"#,
    ),
];
/// The edit that fails the test of [`NODE`].
pub const NODE_BUG: Files = &[("packages/tax/index.js", "exports.rate = 2000;\n")];

/// A crate without dependencies, with the tests `rate` and `other`.
pub const RUST: Files = &[
    ("Cargo.toml", "[package]\nname = \"shop\"\nversion = \"1.0.0\"\nedition = \"2021\"\n"),
    ("src/lib.rs", "pub mod tax;\n#[test]\nfn rate() {\n    assert_eq!(tax::RATE, 20);\n}\n#[test]\nfn other() {}\n"),
    ("src/tax.rs", "pub const RATE: u32 = 20;\n"),
];
/// The edit that fails the test `rate` of [`RUST`].
pub const RUST_BUG: Files = &[("src/tax.rs", "pub const RATE: u32 = 2000;\n")];

/// How a user provisions [`PYTHON`] by hand.
pub const UV_SYNC: &str = "uv sync -q --all-extras";

impl Dir {
    /// Provisions this checkout by hand, and commits the lock file.
    #[track_caller]
    pub fn provisioned(self, by: &str) -> Self {
        self.must(by);
        self.commit(&[]);
        self
    }

    /// A worktree with no environment, whose one test must fail.
    pub fn broken(&self, bug: Files) -> Self {
        let worktree = self.worktree("work");
        worktree.commit(bug);
        worktree
    }

    /// The trap: without ownenv, this line passes.
    #[track_caller]
    pub fn is_falsely_green(&self, line: &str) -> &Self {
        self.sh(line).exited(0);
        self
    }

    /// Proven green, and proven red once its own sources are broken.
    #[track_caller]
    pub fn follows_its_sources(&self, bug: Files, red: i32) {
        self.ownenv("run").proven(0);
        assert_eq!(self.git("status --porcelain"), "");
        self.write(bug).ownenv("run").proven(red);
    }
}
