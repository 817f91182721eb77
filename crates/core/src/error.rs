//! One error record. Terminal text, JSON and Python exceptions are views of it.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// The recipe is wrong, in itself or for this table.
    Recipe,
    /// The table can't be used: a column is absent, has another type, or has no values.
    Data,
    /// Some values are ones that a step can't handle.
    Invalid,
    /// A file can't be read or written.
    File,
    /// The fitted file is damaged, or from a newer version.
    Fitted,
    /// The function of a `call` step failed.
    Function,
    /// An event is earlier than one that its entity already has.
    Late,
    /// The online state can't be reached, or isn't that of this fitted file.
    State,
    Interrupted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Details {
    pub kind: ErrorKind,
    pub message: String,
    /// The step's position, from 1, and its name.
    pub step: Option<(usize, String)>,
    /// The line of the recipe.
    pub line: Option<usize>,
    pub column: Option<String>,
    pub count: Option<u64>,
    pub example: Option<String>,
    /// Further problems found in the same check.
    pub others: Vec<Error>,
    /// Which of a request's rows it is about, from 0.
    #[serde(skip)]
    pub row: Option<usize>,
    /// What a host's function raised.
    #[serde(skip)]
    pub cause: Option<Cause>,
}

#[derive(Clone, Debug)]
pub struct Cause(pub Arc<dyn std::error::Error + Send + Sync>);

impl PartialEq for Cause {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let (message, others) = (message.into(), Vec::new());
        Self(Box::new(Details {
            kind,
            message,
            step: None,
            line: None,
            column: None,
            count: None,
            example: None,
            others,
            row: None,
            cause: None,
        }))
    }

    pub fn recipe(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Recipe, message)
    }

    pub fn data(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Data, message)
    }

    pub fn file(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::File, message)
    }

    /// Records the column for programs. The message names it for people.
    pub fn in_column(mut self, name: &str) -> Self {
        self.column.get_or_insert_with(|| name.into());
        self
    }

    /// Says which of a step's entries a problem is in.
    pub(crate) fn about(mut self, name: &str) -> Self {
        if !self.message.is_empty() {
            self.message = format!("`{name}`: {}", self.message);
        }
        self.others = std::mem::take(&mut self.others).into_iter().map(|other| other.about(name)).collect();
        self.in_column(name)
    }

    /// A problem that only follows from one already found, and so isn't shown beside it.
    pub(crate) fn consequence() -> Self {
        Self::recipe("")
    }

    /// Fails with all of `problems` as one error, if there are any.
    pub fn all(problems: Vec<Error>) -> Result<()> {
        let flat = problems.into_iter().flat_map(|mut problem| {
            let others = std::mem::take(&mut problem.others);
            std::iter::once(problem).chain(others)
        });
        let (consequences, causes): (Vec<_>, Vec<_>) = flat.partition(|problem| problem.message.is_empty());
        let mut shown = causes.into_iter();
        let Some(mut first) = shown.next().or(consequences.into_iter().next()) else { return Ok(()) };
        first.others = shown.collect();
        Err(first)
    }
}

/// Calls `f` on every item, and fails with all of the problems together.
pub(crate) fn each<T, U>(items: impl IntoIterator<Item = T>, f: impl FnMut(T) -> Result<U>) -> Result<Vec<U>> {
    let mut problems = Vec::new();
    let results =
        items.into_iter().map(f).filter_map(|result| result.map_err(|error| problems.push(error)).ok()).collect();
    Error::all(problems).map(|()| results)
}

impl Deref for Error {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Error {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}{}", if self.step.is_some() { ", " } else { ": " })?;
        }
        if let Some((position, name)) = &self.step {
            write!(f, "step {position} ({name}): ")?;
        }
        f.write_str(&self.message)?;
        self.others.iter().try_for_each(|other| write!(f, "\n{other}"))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.cause.as_ref()?.0)
    }
}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        Self::data(error.to_string())
    }
}

/// " Did you mean `amount`?" if a known name is near enough, or nothing.
pub fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let lower = name.to_lowercase();
    let allowed = (name.chars().count() + 1) / 3;
    // A name that is far longer can't be near, and would take long to measure.
    let known = known.into_iter().filter(|k| k.trim().len() <= 8 * name.len() + 8);
    let distances = known.map(|k| (strsim::osa_distance(&lower, k.trim().to_lowercase().as_str()), k));
    let nearest = distances.filter(|&(distance, _)| distance <= allowed).min();
    nearest.map(|(_, k)| format!(" Did you mean `{k}`?")).unwrap_or_default()
}
