//! The `samefit` command: arguments in, terminal output out.

mod args;
mod diff;
mod export;
mod import;
mod inspect;
mod jobs;
mod serve;
mod store;
mod terminal;

use std::ffi::OsString;

use clap::Parser;
use samefit_core::ErrorKind;

use crate::args::Args;
pub use crate::inspect::saved_profile;
use crate::terminal::Terminal;

const FAILED: u8 = 2;
const INTERRUPTED: u8 = 130;

/// Runs the command, whose own name is the first argument, and returns its exit code.
pub fn main(args: impl IntoIterator<Item = OsString>) -> u8 {
    let args = match Args::try_parse_from(args) {
        Ok(args) => args,
        Err(usage) => {
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    samefit_io::use_store(args.common.store.as_deref());
    // A server stops in its own time.
    if !matches!(args.command, args::Command::Serve(_)) {
        terminal::stop_on_interrupt();
    }
    let terminal = Terminal::new(&args.common);
    let error = match jobs::run(&args.command, &terminal) {
        Ok(has_finding) => return has_finding.into(),
        Err(error) => error,
    };
    terminal.fail(&error);
    if error.kind == ErrorKind::Interrupted { INTERRUPTED } else { FAILED }
}
