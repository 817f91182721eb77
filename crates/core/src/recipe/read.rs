//! The recipe's `read` options, and what a text file's reader worked out by itself.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::types::{Type, Value};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Read {
    /// Values that mean missing, in every input: a list for all columns, or a list for each column.
    pub missing: Option<Markers>,
    /// Spellings such as `NA` or `null` that are real values in a file: a list for all columns, or one for each column.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_missing: Option<Markers>,
    /// The type to read each named column of a file as.
    pub types: IndexMap<String, Type>,
    /// The character between fields, or `tab`. Left out, it is found among `,`, `;`, tab and `|`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delimiter: Option<Symbol>,
    /// The character around a field that holds delimiters or line breaks, or `none`. The default is `"`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quote: Option<Symbol>,
    /// The character before a quote inside a quoted field, such as Spark's backslash. By default the quote is doubled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub escape: Option<Symbol>,
    /// The decimal mark, `.` or `,`. The other one may then group thousands. Left out, the numbers tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal: Option<Decimal>,
    /// The order in dates such as `03/04/2024`: `dmy`, `mdy` or `ymd`. Left out, each column's dates tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date_order: Option<DateOrder>,
    /// The text's encoding, such as `windows-1252`, `gbk` or `shift_jis`. The default is UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// Whether the table's first row names the columns. With `names`, `true` replaces that row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<bool>,
    /// The columns' names, in order, for a file with no header.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub names: Option<Vec<String>>,
    /// Lines that start with this text are passed over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// How many lines lie above the table. Left out, a title is recognised and passed over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip: Option<usize>,
    /// How many rows at the end, such as totals, aren't data. Empty ones don't count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip_footer: Option<usize>,
    /// Whether a row may end early, so that its last values are missing. By default that is an error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub short_rows: Option<bool>,
    /// The sheet of a workbook: its name, or its position from 1. Needed if more than one holds a table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<Sheet>,
}

/// One ASCII character of a file's punctuation, or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Symbol(pub Option<u8>);

impl TryFrom<String> for Symbol {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.as_bytes() {
            b"" | b"none" => Ok(Self(None)),
            b"tab" | b"\\t" => Ok(Self(Some(b'\t'))),
            &[byte] if !byte.is_ascii_alphanumeric() && !b"\0\r\n".contains(&byte) => Ok(Self(Some(byte))),
            _ => Err(format!("expected one ASCII character that is no letter or digit, `tab` or `none`, not `{text}`")),
        }
    }
}

impl From<Symbol> for String {
    fn from(symbol: Symbol) -> Self {
        symbol.0.map_or("none".into(), |byte| char::from(byte).into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Decimal {
    #[serde(rename = ".", alias = "point")]
    Point,
    #[serde(rename = ",", alias = "comma")]
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    #[serde(alias = "DMY", alias = "day_first")]
    Dmy,
    #[serde(alias = "MDY", alias = "month_first")]
    Mdy,
    #[serde(alias = "YMD", alias = "year_first")]
    Ymd,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a sheet's name, or its position from 1")]
pub enum Sheet {
    Position(usize),
    Name(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a list of values, or a list for each column")]
pub enum Markers {
    All(Vec<Value>),
    ByColumn(IndexMap<String, Vec<Value>>),
}

impl Markers {
    /// The values that are listed for this column.
    pub fn of(&self, column: &str) -> &[Value] {
        match self {
            Self::All(values) => values,
            Self::ByColumn(columns) => columns.get(column).map_or(&[], Vec::as_slice),
        }
    }
}

impl Read {
    /// The values that mean missing in this column.
    pub fn markers(&self, column: &str) -> &[Value] {
        self.missing.as_ref().map_or(&[], |markers| markers.of(column))
    }
}

/// Choices made from the contents of the fit's text file. They settle what a later file leaves open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Inferred {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delimiter: Option<Symbol>,
    /// Holds for later files with the same delimiter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal: Option<Decimal>,
    /// The file started with data, and its columns were numbered.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub headerless: bool,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub date_orders: IndexMap<String, DateOrder>,
    /// The columns of capital-letter codes, in which `NA` is a value. `None` if the fit read no text file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub codes: Option<Vec<String>>,
}
