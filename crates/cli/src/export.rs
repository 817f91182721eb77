//! `samefit export`

use std::fmt;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use samefit_core::{Export, Result, Target};
use serde::Serialize;

use crate::args::named_table;
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  samefit export fitted.json --to spark-sql --from sales.orders -o features.sql
  samefit export fitted.json --to unity-catalog --prefix main.features.churn_")]
pub struct Args {
    fitted: String,
    /// One query, or a function for each column
    #[arg(long, value_parser = PossibleValuesParser::new(Target::NAMES).try_map(Target::try_from))]
    to: Target,
    /// The table that the query reads [default: input]
    #[arg(long, value_name = "TABLE")]
    from: Option<String>,
    /// Where to write the SQL [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<String>,
    /// A column of the fit that the table lacks, such as the label. Repeat it for each
    #[arg(long, value_name = "COLUMN")]
    without: Vec<String>,
    /// A column that the fit lacked, to pass through. Repeat it for each
    #[arg(long, value_name = "COLUMN")]
    keep: Vec<String>,
    /// Give the rows that go to quarantine, with the reason for each, in place of the output
    #[arg(long)]
    rejects: bool,
    /// What the database calls a table that a step joins [default: the step's name for it]
    #[arg(long, value_name = "NAME=TABLE", value_parser = named_table)]
    table: Vec<(String, String)>,
    /// The time that `aggregate` and `complete` are as of
    #[arg(long, value_name = "TIME")]
    as_of: Option<String>,
    /// No rows came before the table's, although it starts later than the fit's did
    #[arg(long)]
    no_history: bool,
    /// How the functions' names begin, after any catalog and schema [default: samefit_]
    #[arg(long)]
    prefix: Option<String>,
}

#[derive(Serialize)]
struct Exported {
    sql: String,
}

impl fmt::Display for Exported {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.sql)
    }
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<()> {
    let export = Export {
        to: args.to,
        from: args.from.clone(),
        tables: args.table.clone(),
        as_of: args.as_of.clone(),
        no_history: args.no_history,
        without: args.without.clone(),
        keep: args.keep.clone(),
        rejects: args.rejects,
        prefix: args.prefix.clone(),
    };
    let sql = samefit_io::load_fitted(&args.fitted)?.export(&export)?;
    match &args.output {
        Some(location) => samefit_io::write_text(location, &sql, &[&args.fitted])?,
        None => terminal.code(&Exported { sql }),
    }
    Ok(())
}
