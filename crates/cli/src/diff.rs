//! `samefit diff`

use samefit_core::Result;
use samefit_migrate::diff::{Options, Side, diff};

use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(after_help = "\
The exit code is 1 if they differ.

Example:
  samefit diff spark.parquet sklearn.csv --key order_id
  samefit diff march.json april.json")]
pub struct Args {
    /// A table or a fitted file
    a: String,
    /// Another of the same kind
    b: String,
    /// Match rows by this column, not by position. Repeat it for each
    #[arg(long, value_name = "COLUMN")]
    key: Vec<String>,
    /// How far two floats may differ: as a share of the larger or, below 1, by this much
    #[arg(long, default_value_t = Options::TOLERANCE)]
    tolerance: f64,
    /// How many cells, keys or learned values to show
    #[arg(long, value_name = "N", default_value_t = Options::SHOWN)]
    show: usize,
}

/// Whether they differ.
pub fn run(args: &Args, terminal: &Terminal) -> Result<bool> {
    let (options, settings) =
        (Options { key: args.key.clone(), tolerance: args.tolerance, show: args.show }, &terminal.settings);
    let difference = diff(&Side::open(&args.a, settings)?, &Side::open(&args.b, settings)?, &options, settings)?;
    terminal.result(&difference);
    Ok(!difference.is_same())
}
