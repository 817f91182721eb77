use std::sync::Mutex;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::JoinHandle;

use pyo3::prelude::*;
use samefit_core::{Error, Frame, Result, Source};
use samefit_io::{Fit, Request};

use super::{Conditions, from_json};
use crate::call::{Limits, Outcome, json};
use crate::fitted::Fitted;
use crate::recipe::Recipe;
use crate::table::Table;

/// A table's files, as the driver lists them.
#[pyclass(frozen, module = "samefit._native")]
pub struct Files(pub samefit_io::Table);

#[pymethods]
impl Files {
    /// With `fitted`, they are read as its fit's were.
    #[new]
    fn new(py: Python, location: &str, recipe: &Recipe, fitted: Option<&Fitted>, limits: &Limits) -> Outcome<Self> {
        let types = &fitted.map(|fitted| fitted.core.types_to_read()).unwrap_or_default();
        let fit = fitted.map(|fitted| Fit { types, inferred: fitted.core.inferred() });
        let open = |settings: &_| samefit_io::Table::open(location, &Request { read: recipe.0.read(), fit, settings });
        limits.run(py, open).map(Self)
    }

    /// The columns, with no rows.
    fn like(&self) -> Table {
        Table(Frame::new(self.0.schema(), Vec::new()))
    }

    fn notes(&self) -> Vec<String> {
        self.0.notes()
    }

    fn layout(&self) -> String {
        json(self.0.layout())
    }

    /// Each piece that may hold a row which meets the conditions, and its number of rows if that is known.
    fn pieces(&self, py: Python, conditions: Conditions) -> Outcome<Vec<(String, Option<u64>)>> {
        let pieces = py.detach(|| self.0.pieces(&conditions.0))?;
        Ok(pieces.iter().map(|piece| (json(piece), piece.rows)).collect())
    }
}

/// Some pieces' rows, a part at a time. A scan borrows its table, so a thread holds the two.
#[pyclass(module = "samefit._native")]
pub struct Reading {
    parts: Mutex<Receiver<Frame>>,
    reader: Option<JoinHandle<Result<()>>>,
}

#[pymethods]
impl Reading {
    #[new]
    fn new(py: Python, layout: &str, pieces: Vec<String>, columns: Vec<usize>, limits: &Limits) -> Outcome<Self> {
        let layout = from_json(layout)?;
        let pieces = pieces.iter().map(|piece| from_json(piece)).collect::<Outcome<Vec<_>>>()?;
        let settings = limits.run(py, |settings| Ok(samefit_core::Settings { watch: None, ..settings.clone() }))?;
        let (sender, parts) = sync_channel(0);
        let reader = std::thread::spawn(move || {
            let table = samefit_io::Table::from_pieces(layout, &pieces, &settings)?;
            let schema = Frame::new(table.schema(), Vec::new()).project(&columns)?.schema();
            for part in table.scan(&columns, &[])? {
                if sender.send(Frame::new(schema.clone(), part?()?)).is_err() {
                    break;
                }
            }
            Ok(())
        });
        Ok(Self { parts: Mutex::new(parts), reader: Some(reader) })
    }

    fn __iter__(this: PyRef<Self>) -> PyRef<Self> {
        this
    }

    fn __next__(&mut self, py: Python) -> Outcome<Option<Table>> {
        if let Some(part) = py.detach(|| self.parts.lock().ok()?.recv().ok()) {
            return Ok(Some(Table(part)));
        }
        let ended = self.reader.take().map_or(Ok(Ok(())), JoinHandle::join);
        ended.unwrap_or_else(|_| Err(Error::file("Reading the files stopped unexpectedly.")))?;
        Ok(None)
    }
}
