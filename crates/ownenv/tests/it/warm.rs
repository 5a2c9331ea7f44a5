//! A warm start takes another checkout's compiled dependencies, and nothing of its own code.

use ownenv_testkit::{Dir, Files};
use serde_json::json;

use crate::repository;

/// A crate with a dependency, a build script and a procedural macro. Each of the last two gives a number to a test.
const FILES: Files = &[
    (
        "Cargo.toml",
        "[package]\nname = 'shop'\nversion = '1.0.0'\nedition = '2021'\n[lib]\ndoctest = false\n[dependencies]\nitoa = '1'\nrate = { path = 'rate' }\n",
    ),
    ("build.rs", "fn main() { println!(\"cargo:rustc-env=FEE=20\"); }"),
    ("rate/Cargo.toml", "[package]\nname = 'rate'\nversion = '1.0.0'\nedition = '2021'\n[lib]\nproc-macro = true\n"),
    (
        "rate/src/lib.rs",
        "#[proc_macro] pub fn rate(_: proc_macro::TokenStream) -> proc_macro::TokenStream { \"20\".parse().unwrap() }",
    ),
    (
        "src/lib.rs",
        "pub const OWN: u32 = 20;\n#[test] fn own() { assert_eq!(OWN.to_string(), \"20\") }\n#[test] fn script() { assert_eq!(env!(\"FEE\"), \"20\") }\n\
         #[test] fn expansion() { assert_eq!(itoa::Buffer::new().format(rate::rate!()), \"20\") }\n",
    ),
];

fn built() -> Dir {
    repository(FILES).provisioned("cargo test")
}

#[test]
fn a_regression_is_red_after_a_warm_start_also_in_a_build_script_and_a_macro() {
    let main = built();
    let plain = main.worktree("work");
    plain.must("sed -i 's/FEE=20/FEE=0/' build.rs && sed -i 's/\"20\"/\"0\"/' rate/src/lib.rs && sed -i 's/u32 = 20/u32 = 0/' src/lib.rs && git commit -qam Break");
    let age = "git ls-files | xargs touch -d yesterday";
    plain.is_falsely_green(&format!(
        "{age} && cp -a {}/target . && cargo test -- expansion script && rm -r target",
        main.text()
    ));
    let warm = main.new_worktree("warm --from work");
    warm.must(age);
    let ran = warm.ownenv("run").proven(101).has(json!({ "tests": { "passed": 0, "failed": 3, "skipped": 0 } }));
    assert!(!ran.err.contains("Compiling itoa"), "{ran}");
    assert_eq!(warm.must("find target -name 'libitoa*' -links +1"), "");
}

#[test]
fn a_start_is_cold_while_the_source_is_building_or_if_it_is_switched_off() {
    let main = built();
    let build = std::fs::File::open(main.path.join("target/debug/.cargo-lock")).unwrap();
    build.lock().unwrap();
    assert!(!main.new_worktree("during").has("target"));
    drop(build);
    assert!(main.new_worktree("after").has("target"));
    main.commit(&[("ownenv.toml", "sync.warm = false\n")]);
    assert!(!main.new_worktree("off").has("target"));
}
