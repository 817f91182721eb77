//! Writes a fitted recipe as SQL that needs no samefit.
//!
//! Each operation becomes a [term](terms) that, like its kernel, never fails: it gives null. The plan's checks become
//! one verdict on each row, and only that raises. [`layout`] names the terms that are shared, so that the text grows
//! with the graph and no faster.

/// A term of a type. Other terms go in by name, as in `format!`. Given two texts, the first is Spark's.
macro_rules! term {
    ($sql:expr, $ty:expr, $text:literal) => {
        $sql.formula($ty, format!($text))
    };
    ($sql:expr, $ty:expr, $spark:literal, $duckdb:literal) => {
        $sql.formula($ty, $sql.dialect.pick(format!($spark), format!($duckdb)))
    };
}

mod cast;
mod catalog;
mod curve;
mod dialect;
mod forest;
mod format;
mod hash;
mod join;
mod layout;
mod levels;
mod lists;
mod nodes;
mod number;
mod pattern;
mod query;
mod reshape;
mod scope;
mod stages;
mod terms;
mod text;
mod time;
mod window;

use std::str::FromStr;

use serde::Deserialize;

use self::dialect::Dialect;
use crate::error::{Error, Result, did_you_mean};
use crate::fitted::Fitted;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Target {
    #[default]
    SparkSql,
    DuckDbSql,
    /// A `CREATE FUNCTION` statement for each column.
    UnityCatalog,
}

impl Target {
    pub const NAMES: [&str; 3] = ["spark-sql", "duckdb-sql", "unity-catalog"];
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let mut targets = Self::NAMES.into_iter().zip([Self::SparkSql, Self::DuckDbSql, Self::UnityCatalog]);
        targets.find_map(|(known, target)| (known == name).then_some(target)).ok_or_else(|| {
            let (hint, names) = (did_you_mean(name, Self::NAMES), Self::NAMES.join(", "));
            Error::recipe(format!("There is no export to `{name}`.{hint} The targets are {names}."))
        })
    }
}

impl TryFrom<String> for Target {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

/// What to write, and for which tables.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Export {
    pub to: Target,
    /// The table to read, which is `input` by default.
    pub from: Option<String>,
    /// For a table that a step joins, its name in the database, if that differs.
    pub tables: Vec<(String, String)>,
    pub as_of: Option<String>,
    /// Whether the table may start later than the fit's did.
    pub no_history: bool,
    /// Columns of the fit that the table lacks, such as the label.
    pub without: Vec<String>,
    /// Columns that the fit lacked, to pass through.
    pub keep: Vec<String>,
    /// Whether to give the rows that go to quarantine, in place of the output.
    pub rejects: bool,
    /// How the names of functions begin, perhaps after a catalog and a schema. `samefit_` by default.
    pub prefix: Option<String>,
}

impl Export {
    fn table(&self) -> &str {
        self.from.as_deref().unwrap_or("input")
    }
}

impl Fitted {
    /// SQL that gives what a transform of new rows does. Fails, by name, on what it couldn't express exactly.
    pub fn export(&self, export: &Export) -> Result<String> {
        let scope = scope::Scope::new(self, export)?;
        match export.to {
            Target::UnityCatalog => catalog::functions(&scope),
            _ if export.prefix.is_some() => {
                Err(Error::recipe("`prefix` names functions, so it needs `unity-catalog`."))
            }
            Target::SparkSql => query::query(&scope, Dialect::Spark),
            Target::DuckDbSql => query::query(&scope, Dialect::DuckDb),
        }
    }
}
