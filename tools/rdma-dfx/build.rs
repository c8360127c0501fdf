// SPDX-License-Identifier: GPL-2.0

//! Writes the manual pages and the completions into `$RDMA_DFX_SHARE`, if that is set.

use std::{
    env, fs,
    io::{self, Write},
    path::PathBuf,
};

use clap::{Command, CommandFactory};
use clap_complete::Shell;

#[allow(dead_code, reason = "only the definitions are needed here")]
#[path = "src/commands/cli.rs"]
mod cli;

/// Where a page's text leaves room for what the command line defines.
const OPTIONS: &str = ".\\\" The options go here.\n";

/// A command's manual page: its text from `man/`, around its options.
fn write_page(command: &Command, name: &str, out: &mut fs::File) -> io::Result<()> {
    let text = fs::read_to_string(format!("man/{name}.roff"))?;
    let unmarked = || io::Error::other(format!("man/{name}.roff has no line {OPTIONS}"));
    let (description, rest) = text.split_once(OPTIONS).ok_or_else(unmarked)?;
    let page = clap_mangen::Man::new(command.clone()).section("8");
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    out.write_all(description.as_bytes())?;
    page.render_options_section(out)?;
    if command.has_subcommands() {
        page.render_subcommands_section(out)?;
    }
    out.write_all(rest.as_bytes())
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=src/commands/cli.rs");
    println!("cargo::rerun-if-changed=man");
    println!("cargo::rerun-if-env-changed=RDMA_DFX_SHARE");
    let Some(share) = env::var_os("RDMA_DFX_SHARE").map(PathBuf::from) else {
        return Ok(());
    };
    let create = |path: &str| {
        let path = share.join(path);
        fs::create_dir_all(path.parent().unwrap_or(&share))?;
        fs::File::create(path)
    };
    let mut top = cli::Cli::command();
    top.build();
    for command in [&top].into_iter().chain(top.get_subcommands()) {
        let name = command.get_display_name().unwrap_or(command.get_name());
        write_page(command, name, &mut create(&format!("man/man8/{name}.8"))?)?;
    }
    for (shell, path) in [
        (Shell::Bash, "bash-completion/completions/rdma-dfx"),
        (Shell::Fish, "fish/vendor_completions.d/rdma-dfx.fish"),
        (Shell::Zsh, "zsh/vendor-completions/_rdma-dfx"),
    ] {
        clap_complete::generate(shell, &mut top, "rdma-dfx", &mut create(path)?);
    }
    Ok(())
}
