//! Reads options, with messages for whoever typed them.

use serde::de::{self, Deserialize, DeserializeOwned, Deserializer};
use serde_json::Value as Json;
use serde_path_to_error::Segment;

use crate::error::{Error, Result, did_you_mean};

pub fn parse<T: DeserializeOwned>(options: &Json) -> Result<T> {
    parse_with_key(options).map_err(|(_, error)| error)
}

pub fn parse_named<T: DeserializeOwned>(name: &str, value: &Json) -> Result<T> {
    T::deserialize(value).map_err(|error| Error::recipe(explain(name, &error.to_string())))
}

/// Reads one of two forms, by whether the options have `key`. Unlike trying both, this keeps the advice for a mistake.
pub fn by_key<'de, D: Deserializer<'de>, A: DeserializeOwned, B: DeserializeOwned, T>(
    deserializer: D,
    key: &str,
    with: fn(A) -> T,
    without: fn(B) -> T,
) -> Result<T, D::Error> {
    let json = Json::deserialize(deserializer)?;
    if json.get(key).is_some() { parse(&json).map(with) } else { parse(&json).map(without) }.map_err(de::Error::custom)
}

/// Fails with the top-level key under which the mistake is, too.
pub fn parse_with_key<T: DeserializeOwned>(options: &Json) -> Result<T, (Option<String>, Error)> {
    serde_path_to_error::deserialize(options).map_err(|error| {
        let key = error.path().iter().next().filter(|first| matches!(first, Segment::Map { .. }));
        let path = if key.is_some() { error.path().to_string() } else { String::new() };
        (key.map(Segment::to_string), Error::recipe(explain(&path, &error.inner().to_string())))
    })
}

/// Rewords what serde says, in which each name is in backticks.
fn explain(path: &str, message: &str) -> String {
    let names: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    let at = if path.is_empty() { String::new() } else { format!("`{path}`: ") };
    match names.as_slice() {
        [found, known @ ..] if message.starts_with("unknown ") => {
            let (hint, known) = (did_you_mean(found, known.iter().copied()), known.join(", "));
            if message.starts_with("unknown field") {
                format!("`{found}` isn't an option here.{hint} The options are: {known}.")
            } else {
                format!("{at}`{found}` isn't a choice.{hint} The choices are: {known}.")
            }
        }
        [name] if message.starts_with("missing field") => format!("{at}`{name}` is required."),
        _ => {
            let message = message.replacen("invalid type: ", "found ", 1).replacen("invalid value: ", "found ", 1);
            let plain = [("sequence", "list"), ("f64", "a number"), ("u64", "a count"), ("usize", "a count")];
            let message = plain.iter().fold(message, |message, (term, word)| message.replace(term, word));
            format!("{at}{}.", message.trim_end_matches('.'))
        }
    }
}
