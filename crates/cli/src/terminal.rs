//! Progress, reports and errors. Data and results go to standard output, and the rest to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use samefit_core::{Error, ErrorKind, Progress, Result, Settings, printable};
use serde::Serialize;

use crate::args::Common;

/// Work shorter than this shows no bar.
const PATIENCE: Duration = Duration::from_millis(500);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub struct Terminal {
    pub settings: Settings,
    /// It draws only on a terminal.
    bar: ProgressBar,
    json: bool,
    pub quiet: bool,
}

impl Terminal {
    pub fn new(options: &Common) -> Self {
        let bar = if options.quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
        let (shown, start) = (bar.clone(), Instant::now());
        let watch = move |progress: Progress| {
            if start.elapsed() > PATIENCE {
                show(&shown, progress);
            }
            check_interrupt()
        };
        let defaults = Settings::default();
        let threads = options.threads.map_or(defaults.threads, usize::from);
        let settings =
            Settings { threads, memory: options.memory, watch: Some(Arc::new(watch)), ..Settings::default() };
        Self { settings, bar, json: options.json, quiet: options.quiet }
    }

    /// Prints what the command was run to find out.
    pub fn result(&self, result: &(impl Display + Serialize)) {
        self.print(&self.render(result, inert));
    }

    /// Prints a result that another program will read, and whose every character counts.
    pub fn code(&self, code: &(impl Display + Serialize)) {
        self.print(&self.render(code, str::to_string));
    }

    fn print(&self, text: &str) {
        self.bar.finish_and_clear();
        // A closed pipe means that the reader has seen enough.
        let _ = writeln!(io::stdout(), "{}", text.trim_end());
    }

    /// Prints how the work went. As JSON it is a result, unless standard output `is_taken` by data.
    pub fn summary(&self, summary: &(impl Display + Serialize), is_taken: bool) {
        self.bar.finish_and_clear();
        if self.json && !is_taken {
            self.result(summary);
        } else if self.json || !self.quiet {
            let _ = writeln!(io::stderr(), "{}", self.render(summary, inert));
        }
    }

    pub fn fail(&self, error: &Error) {
        self.bar.finish_and_clear();
        let text = match error.others.len() {
            _ if self.json => serde_json::json!({ "error": error }).to_string(),
            0 => inert(&format!("error: {error}")),
            others => inert(&format!("error: {} problems\n{error}", others + 1)),
        };
        let _ = writeln!(io::stderr(), "{text}");
    }

    fn render(&self, report: &(impl Display + Serialize), as_text: fn(&str) -> String) -> String {
        if self.json {
            serde_json::to_string_pretty(report).expect("reports are plain data")
        } else {
            as_text(&format!("{report:#}"))
        }
    }
}

/// Names and values come from the data, and mustn't steer the terminal.
fn inert(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

pub fn stop_on_interrupt() {
    // Stopping between parts lets unfinished files be removed. Work that waits for input is given a moment.
    let _ = ctrlc::set_handler(|| {
        INTERRUPTED.store(true, Relaxed);
        std::thread::sleep(Duration::from_secs(2));
        std::process::exit(crate::INTERRUPTED.into());
    });
}

pub fn check_interrupt() -> Result<()> {
    if INTERRUPTED.load(Relaxed) {
        Err(Error::new(ErrorKind::Interrupted, "Interrupted. No file was written."))
    } else {
        Ok(())
    }
}

fn show(bar: &ProgressBar, Progress { stage, rows, total }: Progress) {
    let template =
        if total.is_some() { "{msg:12} {wide_bar} {percent:>3}%" } else { "{msg:12} {spinner} {human_pos} rows" };
    bar.set_style(ProgressStyle::with_template(template).expect("a valid template"));
    bar.update(|state| {
        state.set_len(total.unwrap_or(0));
        state.set_pos(rows);
    });
    bar.set_message(stage);
}
