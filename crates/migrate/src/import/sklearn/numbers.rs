//! The transformers of numbers.

use samefit_core::{Error, Result};
use serde_json::{Map, Value as Json, json};

use super::Matrix;
use crate::import::draft::{Draft, Lesson};
use crate::import::stage::{Number, Stage, floats, one_each};

/// NumPy's functions of one number, as expressions.
const FUNCTIONS: &[(&str, &str)] = &[
    ("absolute", "abs({})"),
    ("arccos", "acos({})"),
    ("arcsin", "asin({})"),
    ("arctan", "atan({})"),
    ("cbrt", "cbrt({})"),
    ("ceil", "double(ceil({}))"),
    ("cos", "cos({})"),
    ("cosh", "cosh({})"),
    ("deg2rad", "radians({})"),
    ("degrees", "degrees({})"),
    ("exp", "exp({})"),
    ("expm1", "expm1({})"),
    ("fabs", "abs({})"),
    ("floor", "double(floor({}))"),
    ("negative", "-{}"),
    ("rad2deg", "degrees({})"),
    ("radians", "radians({})"),
    ("rint", "rint({})"),
    ("round", "rint({})"),
    ("sign", "sign({})"),
    ("sin", "sin({})"),
    ("sinh", "sinh({})"),
    ("sqrt", "sqrt({})"),
    ("square", "{} * {}"),
    ("tan", "tan({})"),
    ("tanh", "tanh({})"),
];

/// A learned number for each column, or `usual` if the stage has no use for one.
fn learned(stage: &Stage, key: &str, columns: &[String], usual: f64) -> Result<Vec<f64>> {
    stage.get::<Option<_>>(key)?.map_or(Ok(vec![usual; columns.len()]), |found| one_each(floats(found), columns))
}

/// Adds a step, where a column that had no values at fit has learned `None` and is missing from then on.
fn teach(
    draft: &mut Draft,
    step: &'static str,
    options: &Json,
    columns: &[String],
    learned: impl Fn(usize) -> Option<Json>,
) {
    let (mut lessons, mut empty) = (Vec::new(), Vec::new());
    for (at, column) in columns.iter().enumerate() {
        match learned(at) {
            Some(learned) => lessons.push(Lesson::new(column, options.clone(), learned)),
            None => empty.push(column.clone()),
        }
    }
    draft.use_as_numbers(columns);
    draft.teach(step, lessons);
    draft.derive(&empty, |_| "double(null)".into());
}

pub fn scale(draft: &mut Draft, stage: &Stage, Matrix { columns, is_sparse }: &Matrix) -> Result<()> {
    let unless = |key: &str| Ok::<_, Error>((!stage.get::<bool>(key)?).then_some(false));
    let (zeros, factors) = (vec![0.0; columns.len()], learned(stage, "scale_", columns, 1.0)?);
    let (mut spreads, mut offsets, mut limits) = (factors.clone(), None, [-1.0, 1.0]);
    let (mut options, centres) = match stage.kind() {
        "StandardScaler" => {
            let centres = if stage.get("with_mean")? { learned(stage, "mean_", columns, 0.0)? } else { zeros };
            (json!({"center": unless("with_mean")?, "divide": unless("with_std")?}), centres)
        }
        "RobustScaler" => {
            let options = json!({
                "method": "robust",
                "center": unless("with_centering")?,
                "divide": unless("with_scaling")?,
                "quantiles": stage.get::<[f64; 2]>("quantile_range")?.map(|percent| percent / 100.0),
                "unit_variance": stage.get::<bool>("unit_variance")?.then_some(true),
            });
            (options, learned(stage, "center_", columns, 0.0)?)
        }
        "MinMaxScaler" => {
            limits = stage.get("feature_range")?;
            spreads = factors.iter().map(|factor| (limits[1] - limits[0]) / factor).collect();
            offsets = Some(learned(stage, "min_", columns, 0.0)?);
            (
                json!({"method": "minmax", "range": limits, "arithmetic": "line"}),
                learned(stage, "data_min_", columns, 0.0)?,
            )
        }
        _ => (json!({"method": "maxabs"}), zeros),
    };
    if *is_sparse {
        options["arithmetic"] = json!("multiply");
    }
    teach(draft, "scale", &options, columns, |at| {
        let line = offsets.as_ref().map(|offsets| [factors[at], offsets[at]]);
        (!(centres[at] + spreads[at]).is_nan())
            .then(|| json!({"centre": centres[at], "spread": spreads[at], "line": line}))
    });
    if stage.maybe("clip")? == Some(true) {
        draft.apply("clip", columns, &json!({"min": limits[0], "max": limits[1]}));
    }
    Ok(())
}

pub fn power(draft: &mut Draft, stage: &Stage, matrix: &Matrix) -> Result<()> {
    let exponents = learned(stage, "lambdas_", &matrix.columns, 1.0)?;
    let options = json!({"method": stage.get::<String>("method")?.replace('-', "_")});
    teach(draft, "power", &options, &matrix.columns, |at| {
        (!exponents[at].is_nan()).then(|| json!({"exponent": exponents[at]}))
    });
    if stage.get("standardize")? { scale(draft, &stage.get("_scaler")?, matrix) } else { Ok(()) }
}

pub fn quantile(draft: &mut Draft, stage: &Stage, Matrix { columns, is_sparse }: &Matrix) -> Result<()> {
    if *is_sparse {
        return Err(Error::recipe("It passes over a sparse matrix's zeros. Give it a dense one, and fit it again."));
    }
    let rows = stage.get::<Vec<_>>("quantiles_")?.into_iter().map(|row| one_each(floats(row), columns));
    let rows = rows.collect::<Result<Vec<_>>>()?;
    let output: String = stage.get("output_distribution")?;
    let ends = (output == "normal").then_some("sklearn");
    let options = json!({"output": output, "count": stage.get::<usize>("n_quantiles")?, "ends": ends});
    teach(draft, "quantile", &options, columns, |at| {
        let quantiles: Vec<_> = rows.iter().map(|row| row[at]).collect();
        (!quantiles.iter().any(|x| x.is_nan())).then(|| json!({"quantiles": quantiles}))
    });
    Ok(())
}

pub fn bin(draft: &mut Draft, stage: &Stage, columns: &[String]) -> Result<Vec<String>> {
    let all = one_each(stage.get::<Vec<Vec<Number>>>("bin_edges_")?, columns)?;
    let all: Vec<_> =
        all.iter().map(|ends| floats(ends.get(1..ends.len().max(2) - 1).unwrap_or_default().into())).collect();
    let (strategy, counts) = (stage.get::<String>("strategy")?, stage.get::<Json>("n_bins")?);
    let interpolation = stage.maybe::<String>("quantile_method")?.unwrap_or_else(|| "linear".into());
    let lesson = |(at, (column, edges)): (usize, (&String, &Vec<f64>))| {
        let count = counts.get(at).unwrap_or(&counts);
        let options = match (strategy.as_str(), interpolation.as_str()) {
            ("quantile", "linear" | "inverted_cdf" | "averaged_inverted_cdf") => {
                json!({"count": count, "interpolation": interpolation})
            }
            // No step learns these edges, so they are given.
            (strategy, _) if strategy != "uniform" && !edges.is_empty() => {
                return Lesson::new(column, json!({"edges": edges}), Json::Null);
            }
            _ => json!({"count": count, "method": "uniform"}),
        };
        Lesson::new(column, options, json!({"edges": edges}))
    };
    draft.use_as_numbers(columns);
    draft.refuse_gaps(columns);
    if stage.maybe::<String>("dtype")?.as_deref() == Some("float32") {
        draft.derive(columns, |x| format!("float({x})"));
    }
    draft.teach("bin", columns.iter().zip(&all).enumerate().map(lesson));
    if stage.get::<String>("encode")? == "ordinal" {
        return Ok(columns.into());
    }
    let options = json!({"codes": true, "names": "sklearn"});
    draft.teach(
        "one_hot",
        columns.iter().zip(all).map(|(column, edges)| Lesson::of_codes(column, options.clone(), edges.len() + 1)),
    );
    Ok(draft.spread(columns)?.concat())
}

pub fn binarize(draft: &mut Draft, stage: &Stage, columns: &[String]) -> Result<()> {
    draft.use_as_numbers(columns);
    draft.refuse_gaps(columns);
    draft.binarize(columns, stage.get("threshold")?);
    Ok(())
}

pub fn function(draft: &mut Draft, stage: &Stage, columns: &[String]) -> Result<()> {
    if stage.get("validate")? {
        draft.use_as_numbers(columns);
        draft.refuse_gaps(columns);
    }
    let Some(function) = stage.maybe::<String>("func")? else { return Ok(()) };
    let mut arguments = stage.maybe::<Map<String, Json>>("kw_args")?.unwrap_or_default();
    draft.use_as_numbers(columns);
    match function.strip_prefix("numpy.").unwrap_or_default() {
        name @ ("log" | "log10" | "log2" | "log1p") => {
            draft.apply("log", columns, &json!({"kind": if name == "log" { "ln" } else { name }, "infinite": true}));
            columns.iter().for_each(|column| _ = draft.complete.remove(column));
        }
        "clip" => {
            let mut limit = |names: [&str; 2]| {
                let name = names
                    .into_iter()
                    .find(|name| arguments.get(*name).is_some_and(|limit| limit.is_number() || limit.is_null()))?;
                arguments.remove(name)
            };
            draft.apply("clip", columns, &json!({"min": limit(["a_min", "min"]), "max": limit(["a_max", "max"])}));
        }
        name => {
            let (_, expression) = FUNCTIONS.iter().find(|(known, _)| *known == name).ok_or_else(|| {
                let known: Vec<_> = FUNCTIONS.iter().map(|(name, _)| *name).collect();
                Error::recipe(format!(
                    "Its function is `{function}`, and a fitted file holds no code. Write it with `derive` or `call`. Of \
                     NumPy's, these can be imported: clip, log, log10, log1p, log2, {}.",
                    known.join(", ")
                ))
            })?;
            draft.derive(columns, |x| expression.replace("{}", &format!("double({x})")));
        }
    }
    let unused = arguments.keys().next();
    unused.map_or(Ok(()), |name| {
        Err(Error::recipe(format!("It passes `{name}` to `{function}`, which samefit can't keep.")))
    })
}
