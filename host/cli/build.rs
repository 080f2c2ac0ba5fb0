//! `cargo xtask dist` sets `WEXEC_EMBED` to a folder of gzipped agents, which the binary includes.

fn main() {
    println!("cargo::rerun-if-env-changed=WEXEC_EMBED");
    println!("cargo::rustc-check-cfg=cfg(embedded_agents)");
    if std::env::var_os("WEXEC_EMBED").is_some() {
        println!("cargo::rustc-cfg=embedded_agents");
    }
}
