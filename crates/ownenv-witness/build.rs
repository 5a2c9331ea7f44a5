//! Decides once whether this build has the kernel witness.

fn main() {
    let var = |name| std::env::var(name).unwrap_or_default();
    println!("cargo::rustc-check-cfg=cfg(seccomp)");
    if var("CARGO_CFG_TARGET_OS") == "linux"
        && matches!(var("CARGO_CFG_TARGET_ARCH").as_str(), "x86_64" | "aarch64")
        && var("CARGO_FEATURE_PORTABLE").is_empty()
    {
        println!("cargo::rustc-cfg=seccomp");
    }
}
