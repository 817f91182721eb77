//! The functions that a host program lends to `call` steps.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, did_you_mean};
use crate::types::Type;

/// Takes a batch with the signature's inputs, and gives an array as long for each of its outputs. Several threads may
/// call it at once, and a fit may show it the same rows more than once.
pub type HostFunction = Arc<dyn Fn(&Signature, RecordBatch) -> Result<Vec<ArrayRef>> + Send + Sync>;

/// By the names that recipes call them.
#[derive(Clone, Default)]
pub struct Functions(Option<Arc<HashMap<String, HostFunction>>>);

/// What a `call` step declares.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Signature {
    pub function: String,
    pub format: Format,
    pub inputs: Vec<(String, Type)>,
    pub outputs: Vec<(String, Type)>,
    /// From 1.
    pub step: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// A dict of NumPy arrays. Numbers and booleans are float64 with NaN for missing, and text is objects with None.
    #[default]
    Numpy,
    /// A pandas DataFrame, with nullable integers and booleans.
    Pandas,
    /// A pyarrow RecordBatch.
    Arrow,
}

impl FromIterator<(String, HostFunction)> for Functions {
    fn from_iter<I: IntoIterator<Item = (String, HostFunction)>>(functions: I) -> Self {
        Self(Some(Arc::new(functions.into_iter().collect())))
    }
}

impl Functions {
    pub(crate) fn find(&self, signature: &Signature) -> Result<&HostFunction> {
        let name = &signature.function;
        self.0.as_ref().and_then(|functions| functions.get(name)).ok_or_else(|| {
            let hint = did_you_mean(name, self.0.iter().flat_map(|functions| functions.keys()).map(String::as_str));
            signature.locate(Error::recipe(format!(
                "The function `{name}` wasn't given.{hint} Recipes and fitted files hold no code, so pass it to each call \
                 from Python, as `functions={{\"{name}\": f}}`."
            )))
        })
    }
}

impl Signature {
    pub(crate) fn locate(&self, mut error: Error) -> Error {
        error.step = Some((self.step, "call".into()));
        error
    }
}
