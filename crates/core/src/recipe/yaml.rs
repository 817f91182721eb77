//! A recipe's text.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value as Json;
use serde_saphyr::Spanned;

use crate::error::{Error, Result};

const MOST_BYTES: usize = 16 << 20;

/// Where each top-level key and each step is, from 1.
#[derive(Default)]
pub struct Lines {
    pub keys: HashMap<String, usize>,
    pub steps: Vec<usize>,
}

pub fn parse(text: &str) -> Result<(Json, Lines)> {
    #[derive(Deserialize)]
    struct Steps {
        steps: Vec<Spanned<IgnoredAny>>,
    }

    if text.len() > MOST_BYTES {
        return Err(Error::recipe(format!("A recipe can be up to {} MB long. Is this a table?", MOST_BYTES >> 20)));
    }
    let written = read(text).map_err(|error| {
        Error::recipe(format!(
            "The recipe isn't valid YAML: {}",
            error.render_with_formatter(&serde_saphyr::UserMessageFormatter)
        ))
    })?;
    // A document of another shape has no lines to give, and is refused when its options are read.
    let line = |item: &Spanned<IgnoredAny>| item.referenced.line() as usize;
    let keys: IndexMap<String, Spanned<IgnoredAny>> = read(text).unwrap_or_default();
    let steps = read::<Steps>(text).map_or_else(|_| Vec::new(), |found| found.steps.iter().map(line).collect());
    Ok((written, Lines { keys: keys.iter().map(|(key, item)| (key.clone(), line(item))).collect(), steps }))
}

/// `No` is a country and `007` a code.
fn read<T: DeserializeOwned>(text: &str) -> Result<T, serde_saphyr::Error> {
    let options =
        serde_saphyr::options! { strict_booleans: true, leading_zero_numbers_as_strings: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options)
}
