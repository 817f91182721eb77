//! scikit-learn: how columns flow through a pipeline's branches.

mod encoders;
mod gaps;
mod numbers;

use std::collections::HashSet;

use samefit_core::{Error, Given, Result, Value};
use serde::Deserialize;

use super::Imported;
use super::draft::Draft;
use super::stage::{Number, Stage, one_each};

/// A matrix on its way from one stage to the next.
#[derive(Clone, Default)]
struct Matrix {
    columns: Vec<String>,
    is_sparse: bool,
}

/// `pipeline` also holds `names`, which is what its `get_feature_names_out` gives if it can, and `final_estimator`.
/// `columns` names the inputs, and `target` the label that a `TargetEncoder` learned from.
pub fn from_sklearn(pipeline: &Stage, columns: Option<Vec<String>>, target: Option<String>) -> Result<Imported> {
    let mut draft = Draft::default();
    let columns = inputs(pipeline, columns)?;
    columns.iter().try_for_each(|name| draft.add_input(name))?;
    if let Some(estimator) = pipeline.maybe::<Stage>("final_estimator")? {
        let title = estimator.title();
        draft.notes.push(format!("The final estimator, {title}, is left out. Give it what `to_numpy` returns."));
    }
    if let Some(encoder) = find(pipeline, &|stage| stage.kind() == "TargetEncoder") {
        draft.during(encoder, |draft| encoders::add_target(draft, encoder, target, &columns))?;
    }
    let Matrix { columns, .. } = translate(&mut draft, pipeline, Matrix { columns, is_sparse: false })?;
    let names = one_each(pipeline.maybe("names")?.unwrap_or_else(|| columns.clone()), &columns)?;
    draft.finish(&columns, &names, false)
}

fn find<'a>(stage: &'a Stage, test: &dyn Fn(&Stage) -> bool) -> Option<&'a Stage> {
    if test(stage) { Some(stage) } else { stage.stages.iter().find_map(|inner| find(inner, test)) }
}

fn inputs(pipeline: &Stage, given: Option<Vec<String>>) -> Result<Vec<String>> {
    let Some(first) = find(pipeline, &|stage| stage.values.contains_key("n_features_in_")) else {
        let last = find(pipeline, &|stage| stage.stages.is_empty() && stage.class != "passthrough").unwrap_or(pipeline);
        let unfitted = Error::recipe("It doesn't say which columns it takes. Is it a fitted transformer?");
        return given.map_or_else(|| Draft::default().during(last, |_| Err(unfitted)), Ok);
    };
    let count: usize = first.get("n_features_in_")?;
    match given.or(first.maybe("feature_names_in_")?) {
        Some(names) if names.len() == count => Ok(names),
        Some(names) => {
            Err(Error::recipe(format!("`columns` has {} names, and the pipeline takes {count}.", names.len())))
        }
        None => Ok((0..count).map(|at| format!("x{at}")).collect()),
    }
}

fn translate(draft: &mut Draft, stage: &Stage, matrix: Matrix) -> Result<Matrix> {
    draft.during(stage, |draft| {
        if stage.values.get("float32").is_some_and(|found| found == true) {
            draft.note("it was fitted on float32. samefit gives what it gives for the same values as float64.");
        }
        let Matrix { columns, is_sparse } = &matrix;
        let is_known = stage.class.starts_with("sklearn.") || stage.class == "passthrough";
        let replaced = |columns, is_sparse| Ok(Matrix { columns, is_sparse });
        match if is_known { stage.kind() } else { "" } {
            "passthrough" => {}
            "Pipeline" => return stage.stages.iter().try_fold(matrix, |matrix, inner| translate(draft, inner, matrix)),
            "ColumnTransformer" | "FeatureUnion" => return branches(draft, stage, &matrix),
            "SimpleImputer" => return replaced(gaps::impute(draft, stage, columns)?, *is_sparse),
            "MissingIndicator" => {
                let is_sparse = stage.values.get("sparse").and_then(|sparse| sparse.as_bool()).unwrap_or(*is_sparse);
                return replaced(gaps::indicate(draft, stage, columns)?, is_sparse);
            }
            "OneHotEncoder" => return replaced(encoders::one_hot(draft, stage, columns)?, stage.get("sparse_output")?),
            "OrdinalEncoder" => encoders::ordinal(draft, stage, columns)?,
            "TargetEncoder" => return replaced(encoders::target(draft, stage, columns)?, false),
            "KBinsDiscretizer" => {
                return replaced(numbers::bin(draft, stage, columns)?, stage.get::<String>("encode")? == "onehot");
            }
            "StandardScaler" | "MinMaxScaler" | "MaxAbsScaler" | "RobustScaler" => {
                numbers::scale(draft, stage, &matrix)?
            }
            "Binarizer" => numbers::binarize(draft, stage, columns)?,
            "PowerTransformer" => numbers::power(draft, stage, &matrix)?,
            "QuantileTransformer" => numbers::quantile(draft, stage, &matrix)?,
            "FunctionTransformer" => numbers::function(draft, stage, columns)?,
            _ => {
                return Err(Error::recipe(format!(
                    "No step does what {} does. Import the stages before it, or write it with `derive` or `call`.",
                    stage.class
                )));
            }
        }
        Ok(matrix)
    })
}

/// Runs each inner stage on its own columns, and sets their results side by side.
fn branches(draft: &mut Draft, stage: &Stage, matrix: &Matrix) -> Result<Matrix> {
    let is_sparse = if stage.kind() == "FeatureUnion" { None } else { Some(stage.get("sparse_output_")?) };
    // Steps change a column in place, so each later use takes a copy, which is made before any of them.
    let (mut used, mut copies, mut shares) = (HashSet::new(), Vec::new(), Vec::new());
    for branch in &stage.stages {
        let positions = branch.maybe::<Vec<usize>>("positions")?.unwrap_or_else(|| (0..matrix.columns.len()).collect());
        let column = |at: usize| {
            let name = matrix.columns.get(at).ok_or_else(|| Error::recipe("It takes more columns than reach it."))?;
            if used.insert(at) {
                return Ok(name.clone());
            }
            let copy = draft.fresh(&format!("{name}_{}", branch.name.rsplit("__").next().unwrap_or_default()));
            copies.push((name.clone(), copy.clone()));
            Ok(copy)
        };
        shares.push(positions.into_iter().map(column).collect::<Result<Vec<_>>>()?);
    }
    draft.rename(copies, true);
    let mut all = Matrix::default();
    for (branch, columns) in stage.stages.iter().zip(shares) {
        let made = translate(draft, branch, Matrix { columns, is_sparse: matrix.is_sparse })?;
        if let Some(Number(weight)) = branch.maybe("weight")? {
            draft.use_as_numbers(&made.columns);
            draft.derive(&made.columns, |x| format!("{x} * {weight:?}"));
        }
        all.columns.extend(made.columns);
        all.is_sparse |= made.is_sparse;
    }
    Ok(Matrix { is_sparse: is_sparse.unwrap_or(all.is_sparse), ..all })
}

/// One of an encoder's categories, or an imputer's fills.
#[derive(Clone, Deserialize)]
#[serde(untagged)]
enum Scalar {
    Value(Value),
    Odd(Number),
}

impl Scalar {
    fn is_nan(&self) -> bool {
        matches!(self, Self::Odd(Number(x)) if x.is_nan())
    }

    /// Null for NaN, None and blank text.
    fn value(&self) -> Result<Value> {
        match self {
            Self::Value(value) => Ok(Given::Other(value.clone()).into_value()),
            _ if self.is_nan() => Ok(Value::Null),
            Self::Odd(_) => Err(Error::recipe("It holds an infinity, which is invalid in samefit.")),
        }
    }
}
