use numpy::PyArray1;
use pyo3::prelude::*;
use samefit_core::{Context, Frame, History, Passes, Purpose, Result, Rows, Settings, Source, Staged};

use super::{Fitter, from_json};
use crate::call::{Limits, Outcome, json};
use crate::fitted::Fitted;
use crate::given::Given;
use crate::table::Table;

/// A pass's table, and whether it reshapes, checks the start, and reports.
type Next = (Option<String>, bool, bool, bool);

/// A fit under way, or a fitted recipe and whether the rows are its own.
#[derive(FromPyObject)]
pub enum Plan<'py> {
    Scan(PyRef<'py, Fitter>),
    Transform((PyRef<'py, Fitted>, bool)),
}

impl Plan<'_> {
    fn passes(&self) -> Outcome<Passes<'_>> {
        Ok(match self {
            Self::Scan(fitter) => fitter.core()?.passes(),
            Self::Transform((fitted, true)) => fitted.core.passes(Purpose::Training),
            Self::Transform((fitted, false)) => fitted.core.passes(Purpose::New),
        })
    }
}

/// Some whole entities' rows, of which the driver has none.
#[pyclass(module = "samefit._native")]
pub struct Entities {
    rows: Frame,
    given: Given,
    unordered: bool,
}

/// Each row's number, and where it has none.
type Numbers<'py> = (Bound<'py, PyArray1<i64>>, Bound<'py, PyArray1<bool>>);

impl Entities {
    fn run<T: Send>(
        &self,
        py: Python,
        plan: &Plan,
        limits: &Limits,
        work: impl FnOnce(Staged, &Passes, &Settings) -> Result<T> + Send,
    ) -> Outcome<T> {
        let passes = plan.passes()?;
        limits.run(py, |settings| {
            let context = Context { unordered: self.unordered, ..self.given.open(passes.recipe(), None, settings)? };
            work(Staged::new(Rows::Borrowed(&self.rows), context), &passes, settings)
        })
    }
}

/// The columns from `first` on.
fn collect(source: &dyn Source, first: usize) -> Result<Table> {
    let (columns, mut batches) = ((first..source.schema().fields().len()).collect::<Vec<_>>(), Vec::new());
    for part in source.scan(&columns, &[])? {
        batches.extend(part?()?);
    }
    Ok(Table(Frame::new(source.schema().project(&columns)?.into(), batches)))
}

#[pymethods]
impl Entities {
    #[new]
    fn new(rows: &Table, given: Given, unordered: bool) -> Self {
        Self { rows: rows.0.clone(), given, unordered }
    }

    /// The next pass, if there is one.
    fn next(&self, py: Python, plan: Plan, limits: &Limits) -> Outcome<Option<Next>> {
        let next = self.run(py, &plan, limits, |staged, passes, _| Ok(staged.next(passes)))?;
        Ok(next.map(|next| (next.table, next.reshapes, next.checks_start, next.reports)))
    }

    /// The numbers of the input's rows, the history's and the table's.
    fn spread<'py>(&self, py: Python<'py>, plan: Plan, limits: &Limits) -> Outcome<([Numbers<'py>; 3], Findings)> {
        let spread = self.run(py, &plan, limits, |mut staged, passes, settings| staged.spread(passes, settings))?;
        let export = |numbers: Vec<Option<i64>>| {
            let values = PyArray1::from_iter(py, numbers.iter().map(|number| number.unwrap_or(0)));
            (values, PyArray1::from_iter(py, numbers.iter().map(Option::is_none)))
        };
        Ok(([spread.input, spread.history, spread.table].map(export), Findings(spread.findings)))
    }

    /// The columns that the next pass gives for the input and, if a later one needs it, the history.
    fn make(&self, py: Python, plan: Plan, limits: &Limits) -> Outcome<(Table, Option<Table>, Findings)> {
        self.run(py, &plan, limits, |mut staged, passes, settings| {
            let history = |staged: &Staged<'_>, first| match &staged.context().history {
                History::Earlier(rows) => collect(&**rows, first).map(Some),
                _ => Ok(None),
            };
            let reshapes = staged.next(passes).is_some_and(|next| next.reshapes);
            let kept = |source: &dyn Source| if reshapes { 0 } else { source.schema().fields().len() };
            let kept_of_history =
                if let History::Earlier(rows) = &staged.context().history { kept(&**rows) } else { 0 };
            let findings = Findings(staged.run_next(passes, settings)?);
            Ok((collect(staged.source(), kept(&self.rows))?, history(&staged, kept_of_history)?, findings))
        })
    }
}

#[pyclass(module = "samefit._native")]
pub struct Findings(pub samefit_core::Findings);

#[pymethods]
impl Findings {
    #[new]
    fn new() -> Self {
        Self(samefit_core::Findings::default())
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> Outcome<Self> {
        from_json(&String::from_utf8_lossy(bytes)).map(Self)
    }

    fn to_bytes(&self) -> Vec<u8> {
        json(&self.0).into_bytes()
    }

    fn merge(&mut self, other: &mut Self) {
        self.0.merge(std::mem::take(&mut other.0));
    }

    fn verdict(&self) -> Outcome<()> {
        Ok(self.0.verdict()?)
    }
}
