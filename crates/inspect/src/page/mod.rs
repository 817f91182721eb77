//! What a report shows, said once for the terminal and for the browser.

mod html;
mod text;

use samefit_core::{Error, Result, Value};
use serde::{Deserialize, Serialize};

pub trait Report: Serialize {
    fn page(&self) -> Page;

    /// Whether a check failed.
    fn has_failed(&self) -> bool {
        false
    }

    fn to_text(&self) -> String {
        self.page().to_string()
    }

    fn render(&self, form: Form) -> String {
        match form {
            Form::Text => self.to_text(),
            Form::Json => serde_json::to_string(self).expect("plain data") + "\n",
            Form::Html => self.page().to_html(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Text,
    Json,
    Html,
}

impl Form {
    /// The form that a file's name asks for.
    pub fn of(location: &str) -> Result<Self> {
        match location.rsplit_once('.').unwrap_or_default().1.to_lowercase().as_str() {
            "txt" | "yaml" | "yml" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            "html" | "htm" => Ok(Self::Html),
            _ => Err(Error::file(format!(
                "A report can't be written as `{location}`. End its name in .html, .json, .txt or .yaml."
            ))),
        }
    }
}

/// Something that a user should know.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub kind: String,
    pub column: Option<String>,
    pub message: String,
    /// Where a change comes from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub segment: Option<Segment>,
}

/// The rows in which a column has one of these levels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Segment {
    pub column: String,
    pub levels: Vec<Value>,
}

impl Finding {
    pub(crate) fn of_table(kind: &str, message: String) -> Self {
        Self { kind: kind.into(), column: None, message, segment: None }
    }

    /// `what` follows the column's name.
    pub(crate) fn new(kind: &str, column: &str, what: impl std::fmt::Display) -> Self {
        Self { column: Some(column.into()), ..Self::of_table(kind, format!("`{column}` {what}")) }
    }
}

#[derive(Default, Serialize)]
pub struct Page {
    pub(crate) title: &'static str,
    pub(crate) summary: String,
    pub(crate) findings: Vec<Finding>,
    pub(crate) code: Option<String>,
    pub(crate) grids: Vec<Grid>,
    /// Only in the browser.
    pub(crate) cards: Vec<Card>,
    /// Only in the browser.
    pub(crate) patterns: Option<Series>,
    pub(crate) maps: Vec<Series>,
    pub(crate) trends: Vec<Series>,
    pub(crate) notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Grid {
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The positions of the columns that hold words, not figures.
    pub words: Vec<usize>,
    /// Whether it comes before the charts.
    pub leads: bool,
}

impl Grid {
    pub fn new(title: &str, header: &[&str], words: &[usize], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        let header = header.iter().map(|&name| name.into()).collect();
        Self { title: title.into(), header, rows: rows.into_iter().collect(), words: words.into(), leads: false }
    }
}

/// One column, in charts.
#[derive(Serialize)]
pub struct Card {
    pub name: String,
    pub badge: String,
    pub charts: Vec<Chart>,
    pub facts: Vec<(&'static str, String)>,
}

/// Shares of rows, as bars.
#[derive(Serialize)]
pub struct Chart {
    pub title: &'static str,
    /// Whether the bars are bins along an axis, rather than levels.
    pub is_histogram: bool,
    pub labels: Vec<String>,
    /// For a histogram, the text under each bar's lower edge.
    pub ticks: Vec<String>,
    pub bars: Vec<(&'static str, Vec<f64>)>,
}

/// Columns, each with its figure in every segment or period.
pub type Lines = Vec<(String, Vec<Option<f64>>)>;

/// A figure for several columns, in each segment or period.
#[derive(Serialize)]
pub struct Series {
    pub title: String,
    pub labels: Vec<String>,
    pub rows: Vec<u64>,
    /// The most telling first.
    pub lines: Lines,
    pub is_share: bool,
}
