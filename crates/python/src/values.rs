//! Python's scalars as values, and back.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyString};
use samefit_core::{Given, Type, Value};

/// `None` for an object that isn't a single plain value.
#[inline(always)]
pub fn given<'a>(object: &'a Bound<PyAny>) -> PyResult<Option<Given<'a>>> {
    Ok(Some(if let Ok(float) = object.cast_exact::<PyFloat>() {
        Given::Float(float.value())
    } else if object.is_none() {
        Given::Other(Value::Null)
    } else if let Ok(text) = object.cast::<PyString>() {
        Given::Text(text.to_str()?)
    } else {
        return Ok(uncommon(object)?.map(Given::Other));
    }))
}

fn uncommon(object: &Bound<PyAny>) -> PyResult<Option<Value>> {
    if let Ok(boolean) = object.cast::<PyBool>() {
        return Ok(Some(Value::Boolean(boolean.is_true())));
    }
    if object.is_instance_of::<PyInt>() {
        return Ok(Some(object.extract().map(Value::Integer).or_else(|_| object.extract().map(Value::Float))?));
    }
    // By name, so that neither NumPy nor pandas need be imported.
    Ok(match object.get_type().name()?.to_str()? {
        "NAType" | "NaTType" => Some(Value::Null),
        "bool" | "bool_" => Some(Value::Boolean(object.is_truthy()?)),
        "datetime64" => Some(time(object.str()?.to_string()).unwrap_or_default()),
        "Decimal" if let Ok(whole) = object.str()?.to_str()?.parse() => Some(Value::Integer(whole)),
        "ndarray" | "timedelta64" => None,
        _ if object.hasattr("toordinal")? => time(object.call_method0("isoformat")?.extract()?),
        _ if object.hasattr("__index__")? => uncommon(&object.call_method0("__index__")?)?,
        _ => object.extract().ok().map(Value::Float),
    })
}

fn time(text: String) -> Option<Value> {
    let text = Value::Text(text);
    [Type::Date, Type::Timestamp, Type::Instant].into_iter().find_map(|ty| text.to_type(ty))
}

#[inline(always)]
pub fn to_python(py: Python, value: Value) -> PyResult<Bound<PyAny>> {
    match value {
        Value::Null => Ok(py.None().into_bound(py)),
        Value::Boolean(boolean) => boolean.into_bound_py_any(py),
        Value::Integer(integer) => integer.into_bound_py_any(py),
        Value::Float(float) => float.into_bound_py_any(py),
        Value::Text(text) => text.into_bound_py_any(py),
        Value::Date(days) => py.import("samefit._times")?.call_method1("date_from_days", (days,)),
        Value::Timestamp(micros) => py.import("samefit._times")?.call_method1("time_from_micros", (micros, false)),
        Value::Instant(micros) => py.import("samefit._times")?.call_method1("time_from_micros", (micros, true)),
    }
}
