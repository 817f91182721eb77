//! The steps. Each is one file, which holds its options, what it learns, and the operations that it lowers to.

mod features;
mod levels;
mod ranks;

use schemars::SchemaGenerator;
use serde_json::Value as Json;

pub use self::include::Include;
use crate::error::{Error, Result, did_you_mean};
use crate::plan::Table;
use crate::recipe::options;

pub trait Step: Send + Sync {
    /// Changes the table's columns. It is called before the step's statistics are known and again after.
    fn plan(&self, table: &mut Table) -> Result<()>;

    /// Whether the fit's own rows get values that depend on their positions.
    fn needs_positions(&self) -> bool {
        false
    }

    /// Whether its options show that it makes this column, to tell a user that steps are out of order.
    fn makes(&self, _column: &str) -> bool {
        false
    }

    /// The name of the table that it joins.
    fn table(&self) -> Option<&str> {
        None
    }

    fn keys() -> Keys
    where
        Self: Sized,
    {
        Keys::ColumnsAndOptions
    }
}

/// What the keys under a step's name are.
#[derive(Clone, Copy, PartialEq)]
pub enum Keys {
    /// A name or a list may stand in their place, for `columns`.
    ColumnsAndOptions,
    Options,
    /// The names of columns.
    Columns,
}

macro_rules! registry {
    ($($name:ident::$step:ident,)*) => {
        $(mod $name;)*

        /// The name of every step.
        pub const NAMES: &[&str] = &[$(stringify!($name)),*];

        /// The schema of each step's options, in the order of [`NAMES`].
        pub fn schemas(generator: &mut SchemaGenerator) -> Vec<Json> {
            vec![$(generator.subschema_for::<$name::$step>().to_value()),*]
        }

        pub fn keys(name: &str) -> Keys {
            match name {
                $(stringify!($name) => <$name::$step>::keys(),)*
                _ => Keys::ColumnsAndOptions,
            }
        }

        pub fn parse(name: &str, options: &Json) -> Result<Box<dyn Step>> {
            match name {
                $(stringify!($name) => Ok(Box::new(options::parse::<$name::$step>(options)?)),)*
                _ => Err(unknown(name)),
            }
        }
    };
}

registry! {
    select::Select,
    drop::Drop,
    rename::Rename,
    cast::Cast,
    filter::Filter,
    derive::Derive,
    require::Require,
    drop_missing::DropMissing,
    drop_columns::DropColumns,
    flag_missing::FlagMissing,
    impute::Impute,
    log::Log,
    power::Power,
    clip::Clip,
    scale::Scale,
    quantile::Quantile,
    bin::Bin,
    cyclic::Cyclic,
    lump::Lump,
    one_hot::OneHot,
    ordinal::Ordinal,
    frequency::Frequency,
    hash::Hash,
    window::Window,
    fill::Fill,
    complete::Complete,
    aggregate::Aggregate,
    join::Join,
    asof_join::AsofJoin,
    target_encode::TargetEncode,
    call::Call,
    include::Include,
}

fn unknown(name: &str) -> Error {
    let hint = did_you_mean(name, NAMES.iter().copied());
    Error::recipe(format!("`{name}` isn't a step.{hint} The steps are: {}.", NAMES.join(", ")))
}

/// Whether `column` could be what a step with this `suffix` adds.
fn has_suffix(column: &str, suffix: &Option<String>) -> bool {
    suffix.as_ref().is_some_and(|suffix| column.ends_with(suffix))
}
