//! The native half of the Python package. It converts values, releases the GIL and calls the core.

mod arrays;
mod call;
mod diff;
mod export;
mod fitted;
mod given;
mod host;
mod import;
mod inspect;
mod memory;
mod online;
mod recipe;
mod row;
mod spark;
mod table;
mod values;

#[pyo3::pymodule(name = "_native")]
mod native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{call::Limits, fitted::Fitted, fitted::Job, recipe::Recipe, table::Column, table::Table};

    #[pymodule_export]
    use super::inspect::{Baseline, Inspector, Scan, Scanned, save_report};

    #[pymodule_export]
    use super::spark::{Entities, Files, Findings, Fitter, Partial, Reading, Share, Tally};

    #[pymodule_export]
    use super::{diff::diff, export::export, import::from_sklearn, import::from_spark};

    #[pymodule_export]
    use super::{
        online::Server, online::Session, online::list_store, online::materialize, online::publish, row::as_row,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const FORMULA_KEY: &str = samefit_core::FORMULA_KEY;

    #[pymodule_init]
    fn init(_module: &Bound<PyModule>) -> PyResult<()> {
        crate::memory::recycle(true);
        Ok(())
    }

    /// Ends the process, since the command has dealt with any Ctrl-C and Python would raise for it again.
    #[pyfunction]
    fn main(py: Python, args: Vec<OsString>) {
        // The command answers for its peak.
        crate::memory::recycle(false);
        std::process::exit(py.detach(|| samefit::main(args)).into())
    }

    #[pyfunction]
    fn recipe_schema() -> String {
        samefit_core::recipe_schema().to_string()
    }
}
