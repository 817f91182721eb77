//! Online history in process, the HTTP service and the store.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use samefit_core::{Context, Error, ErrorKind, Result, Settings};
use samefit_online::{Call, Cell, Config, Datum, Model, Options, Origin, Request, Row, seconds};

use crate::call::{Limits, Outcome, report};
use crate::fitted::Fitted;
use crate::given::Given;
use crate::row::as_row;
use crate::values::{given, to_python};

#[derive(FromPyObject)]
pub enum Named {
    Location(String),
    Fitted(Py<Fitted>),
}

/// The state's location, whether to wait for the disk, and the seconds that an idempotency key lasts.
type Keeping = (Option<String>, bool, f64);

impl Named {
    fn origin(self) -> Origin {
        match self {
            Self::Location(location) => Origin::Location(location),
            Self::Fitted(fitted) => Origin::Fitted(fitted.get().core.clone()),
        }
    }

    fn open(self, given: &Given, settings: &Settings) -> Result<(Model, Context<'static>)> {
        let model = self.origin().open()?;
        let context = given.open(model.fitted.recipe(), Some(&model.fitted), settings)?;
        Ok((model, context))
    }
}

fn options((state, sync, key_lifetime): Keeping, settings: &Settings) -> Result<Options> {
    Ok(Options { state, sync, key_lifetime: seconds(key_lifetime)?, settings: settings.clone() })
}

/// What can be closed. It is only ever locked without the GIL, which a `call` step's function needs.
struct Closable<T>(Mutex<Option<T>>);

impl<T: Send> Closable<T> {
    fn with<R: Send>(&self, py: Python, work: impl FnOnce(&mut T) -> Result<R> + Send) -> Result<R> {
        py.detach(|| {
            let mut open = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            work(open.as_mut().ok_or_else(|| Error::new(ErrorKind::State, "This has been closed."))?)
        })
    }

    fn close(&self, py: Python) {
        py.detach(|| *self.0.lock().unwrap_or_else(PoisonError::into_inner) = None);
    }
}

#[pyclass(frozen, module = "samefit._native")]
pub struct Session {
    session: Closable<samefit_online::Session>,
    #[pyo3(get)]
    notes: Vec<String>,
}

#[pymethods]
impl Session {
    #[new]
    fn new(py: Python, fitted: Named, keeping: Keeping, given: Given, limits: &Limits) -> Outcome<Self> {
        let (session, loaded) = limits.run(py, |settings| {
            let (model, context) = fitted.open(&given, settings)?;
            samefit_online::Session::open(&model, &options(keeping, settings)?, &context)
        })?;
        Ok(Self { session: Closable(Some(session).into()), notes: loaded.unwrap_or_default().notes })
    }

    fn transform<'py>(
        &self,
        py: Python<'py>,
        rows: Vec<Bound<'py, PyAny>>,
        key: Option<String>,
        record: bool,
        as_of: Option<String>,
    ) -> Outcome<Vec<Option<Bound<'py, PyDict>>>> {
        let (rows, objects): (Vec<_>, Vec<_>) = rows.iter().map(read).collect::<Outcome<_>>()?;
        let call = Call { request: Request { rows, peek: !record, as_of }, key };
        let outcome = self.session.with(py, |session| session.transform(&call)).map_err(|mut error| {
            if let Some(row) = error.row.filter(|_| objects.len() > 1) {
                error.message = format!("In row {row}, counting from 0: {}", error.message);
            }
            error
        })?;
        let answers = outcome.reply.answers.into_iter().zip(objects).map(|(answer, objects)| {
            let Some(answer) = answer else { return Ok(None) };
            let out = PyDict::new(py);
            for (name, cell) in answer.names.iter().zip(answer.cells) {
                match cell {
                    Cell::Value(value) => out.set_item(name, to_python(py, value)?)?,
                    Cell::Passed(position) => out.set_item(name, &objects[position])?,
                }
            }
            Ok(Some(out))
        });
        answers.collect()
    }

    fn close(&self, py: Python) {
        self.session.close(py);
    }
}

/// A row, and its values as they are.
fn read<'py>(row: &Bound<'py, PyAny>) -> Outcome<(Row<'static>, Vec<Bound<'py, PyAny>>)> {
    let field = |(name, object): (Bound<PyAny>, Bound<'py, PyAny>)| {
        let datum = match given(&object).ok().flatten() {
            Some(value) => Datum::Value(value.into_value()),
            None => Datum::Nested(object.repr()?.to_string()),
        };
        Ok(((Cow::Owned(name.str()?.to_string()), datum), object))
    };
    as_row(row)?.iter().map(field).collect()
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Listening {
    host: String,
    port: u16,
    token: Option<String>,
    follow: Option<f64>,
    max_body: Option<usize>,
    max_connections: Option<usize>,
    timeout: Option<f64>,
}

#[pyclass(frozen, module = "samefit._native")]
pub struct Server(Closable<samefit_online::Server>);

#[pymethods]
impl Server {
    #[new]
    fn new(
        py: Python,
        fitted: Named,
        keeping: Keeping,
        given: Given,
        limits: &Limits,
        listening: Listening,
    ) -> Outcome<Self> {
        let (Listening { host, port, token, follow, max_body, max_connections, timeout }, settings) =
            (listening, limits.0.clone());
        let defaults = Config::new(fitted.origin());
        let config = Config {
            host,
            port,
            token: token.or(defaults.token),
            follow: follow.map(seconds).transpose()?,
            limits: samefit_online::Limits {
                body: max_body.unwrap_or(defaults.limits.body),
                connections: max_connections.unwrap_or(defaults.limits.connections),
                timeout: timeout.map_or(Ok(defaults.limits.timeout), seconds)?,
            },
            options: options(keeping, &settings)?,
            given: Arc::new(move |fitted| given.open(fitted.recipe(), Some(fitted), &settings)),
            log: Arc::new(|line| _ = writeln!(io::stderr(), "{line}")),
            origin: defaults.origin,
        };
        Ok(Self(Closable(Some(py.detach(|| samefit_online::Server::start(config))?).into())))
    }

    fn url(&self, py: Python) -> Outcome<String> {
        Ok(self.0.with(py, |server| Ok(server.url()))?)
    }

    fn version(&self, py: Python) -> Outcome<String> {
        Ok(self.0.with(py, |server| Ok(server.version().to_string()))?)
    }

    fn reload(&self, py: Python, version: Option<&str>) -> Outcome<String> {
        Ok(self.0.with(py, |server| server.reload(version))?.to_string())
    }

    fn close(&self, py: Python) {
        self.0.close(py);
    }
}

#[pyfunction]
pub fn publish(py: Python, fitted: Named, name: &str) -> Outcome<(String, String)> {
    Ok(report(&py.detach(|| samefit_online::publish(&fitted.origin().open()?.fitted, name))?))
}

#[pyfunction]
pub fn list_store(py: Python, store: Option<&str>, name: Option<&str>) -> Outcome<(String, String)> {
    Ok(report(&py.detach(|| samefit_online::list(store, name))?))
}

#[pyfunction]
pub fn materialize(
    py: Python,
    fitted: Named,
    state: Option<&str>,
    given: Given,
    replace: bool,
    limits: &Limits,
) -> Outcome<(String, String)> {
    let loaded = limits.run(py, |settings| {
        let (model, context) = fitted.open(&given, settings)?;
        samefit_online::materialize(&model, state, &context, replace, settings)
    })?;
    Ok(report(&loaded))
}
