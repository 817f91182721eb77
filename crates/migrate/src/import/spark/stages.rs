//! The steps for each of Spark ML's transformers.

use arrow_schema::DataType;
use indexmap::IndexMap;
use samefit_core::{Error, Given, Result, Type, Value};
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::columns;
use super::frame::{Entry, Frame};
use crate::import::draft::{Draft, Lesson, quoted};
use crate::import::stage::{Number, Stage, floats, one_each};

/// Starts a stage's outputs as its inputs, and gives both.
fn start(draft: &mut Draft, frame: &mut Frame, stage: &Stage) -> Result<(Vec<String>, Vec<String>)> {
    let inputs = columns(stage, "inputCol")?;
    let outputs = one_each(columns(stage, "outputCol")?, &inputs)?;
    frame.start(draft, &inputs, &outputs).map(|()| (inputs, outputs))
}

fn data<T: DeserializeOwned>(stage: &Stage, key: &str) -> Result<T> {
    let found = stage.values.get("data").and_then(|data| T::deserialize(data.get(key)?).ok());
    found.ok_or_else(|| {
        Error::recipe(format!("Its data has no `{key}` that can be read. Save it with Spark 3 or later."))
    })
}

pub fn impute(draft: &mut Draft, frame: &mut Frame, stage: &Stage) -> Result<()> {
    frame.as_doubles(draft, &columns(stage, "inputCol")?);
    let (inputs, outputs) = start(draft, frame, stage)?;
    let options = match stage.get::<String>("strategy")?.as_str() {
        "mode" => json!({"strategy": "mode"}),
        "median" => json!({"strategy": "median", "interpolation": "inverted_cdf", "truncate": true}),
        average => json!({"strategy": average, "truncate": true}),
    };
    let mut lessons = Vec::new();
    for (input, column) in inputs.iter().zip(&outputs) {
        let Number(fill) = data(stage, input)?;
        // Spark casts the result to the input's type.
        let fill = match frame.given_type(draft, column) {
            Some(DataType::Float32) => f64::from(fill as f32),
            Some(&DataType::Decimal128(_, places)) => round(fill, places),
            _ => fill,
        };
        draft.suppose(column, Type::Float, if fill.fract() == 0.0 { &[] } else { &[Type::Integer] });
        lessons.push(Lesson::new(column, options.clone(), json!({"fill": finite(fill, input)?})));
    }
    let Number(marker) = stage.get("missingValue")?;
    if !marker.is_nan() {
        draft.derive(&outputs, |x| format!("nullif({x}, {})", Value::Float(marker)));
    }
    draft.teach("impute", lessons);
    draft.complete.extend(outputs);
    Ok(())
}

/// To these decimal places, with a half going away from zero.
fn round(x: f64, places: i8) -> f64 {
    let scaled: f64 = format!("{x}e{places}").parse().unwrap_or(x);
    format!("{}e{}", scaled.round(), -places).parse().unwrap_or(x)
}

fn finite(x: f64, column: &str) -> Result<f64> {
    let message =
        || format!("It learned {x} of `{column}`, as it does from gaps or infinities. Fill them, and fit it again.");
    if x.is_finite() { Ok(x) } else { Err(Error::recipe(message()).in_column(column)) }
}

/// The type that a column had, if Spark's cast to text would give just these labels.
fn type_of(labels: &[String]) -> Type {
    let all = |test: fn(&str) -> bool| !labels.is_empty() && labels.iter().all(|label| test(label));
    if all(|label| label.parse::<i64>().is_ok_and(|n| n.to_string() == label)) {
        Type::Integer
    } else if all(|label| {
        label == "NaN"
            || label
                .parse::<f64>()
                .is_ok_and(|x| (label.contains('E') && label.contains('.')) || format!("{x:?}") == label)
    }) {
        Type::Float
    } else {
        Type::Text
    }
}

pub fn index(draft: &mut Draft, frame: &mut Frame, stage: &Stage) -> Result<()> {
    let (inputs, outputs) = start(draft, frame, stage)?;
    let order = match stage.get::<String>("stringOrderType")?.as_str() {
        "frequencyDesc" => "frequency",
        "frequencyAsc" => "rarity",
        "alphabetDesc" => "descending",
        _ => "value",
    };
    let invalid: String = stage.get("handleInvalid")?;
    let (mut casts, mut lessons) = (IndexMap::new(), Vec::new());
    for ((input, column), labels) in
        inputs.iter().zip(&outputs).zip(one_each(data::<Vec<Vec<String>>>(stage, "labelsArray")?, &inputs)?)
    {
        let (ty, given) = (type_of(&labels), frame.given_type(draft, column));
        if given.is_some_and(|given| ty != Type::Integer && (*given == DataType::Float32 || given.is_decimal())) {
            return Err(Error::recipe(format!(
                "`{input}` has labels that aren't those of a double. Cast it to one first."
            )));
        }
        let is_text =
            given.map_or(ty == Type::Text && draft.origin(column).is_some(), |given| Type::of(given) == Type::Text);
        let may_be_text = frame.label.as_ref() != Some(input);
        draft.settle(column, ty, if may_be_text { &[Type::Text] } else { &[] });
        if !is_text {
            // The labels show Spark's type, which a step's codes, or a table read by another library, needn't have.
            let cast = match ty {
                Type::Float if given.is_some() || draft.origin(column).is_none() => "string(double({}))",
                Type::Integer if given.is_some_and(DataType::is_floating) => "string(bigint({}))",
                _ => "string({})",
            };
            casts.insert(column.clone(), cast.replace("{}", &quoted(column)));
        }
        let level = |label: &String| {
            if !is_text && ty == Type::Float && label == "NaN" { Value::Null } else { Given::Text(label).into_value() }
        };
        let levels: Vec<_> = labels.iter().map(level).collect();
        let options = match (invalid.as_str(), levels.iter().filter(|level| **level == Value::Null).count()) {
            ("keep", 0) => json!({"order": order, "unseen": "next", "missing": "unseen"}),
            ("skip", 0) => json!({"order": order, "unseen": "missing"}),
            (_, 0) => json!({"order": order, "unseen": "error", "missing": "unseen"}),
            // A null would be an error on Spark, so no result changes.
            ("error", 1) => json!({"order": order, "unseen": "error", "missing": "level"}),
            _ => {
                return Err(Error::recipe(format!(
                    "Blank text or NaN is a label of `{input}`. Spark tells it from null, and to samefit all are missing. \
                     Make them null, and fit it again."
                )));
            }
        };
        lessons.push(Lesson::new(column, options, json!({"levels": levels})));
    }
    draft.map("derive", casts);
    draft.teach("ordinal", lessons);
    frame.codes.extend(outputs.clone());
    draft.use_as_numbers(&outputs);
    outputs.iter().for_each(|column| _ = draft.complete.remove(column));
    if invalid == "skip" {
        draft.drop_gaps(&outputs)
    } else {
        draft.complete.extend(outputs)
    }
    Ok(())
}

pub fn one_hot(draft: &mut Draft, frame: &mut Frame, stage: &Stage) -> Result<()> {
    let (inputs, outputs) = start(draft, frame, stage)?;
    let sizes = one_each(data::<Vec<f64>>(stage, "categorySizes")?, &outputs)?;
    // `keep` adds a last category, which `dropLast` takes away.
    let options = match (stage.get::<String>("handleInvalid")? == "keep", stage.get("dropLast")?) {
        (true, true) => json!({"codes": true, "unseen": "zeros"}),
        (true, false) => json!({"codes": true, "unseen": "column"}),
        (false, true) => json!({"codes": true, "unseen": "error", "drop": "last"}),
        (false, false) => json!({"codes": true, "unseen": "error"}),
    };
    let plain: Vec<_> = inputs
        .iter()
        .zip(&outputs)
        .filter(|(input, _)| !frame.codes.contains(*input))
        .map(|(_, output)| output.clone())
        .collect();
    draft.use_as_numbers(&outputs);
    // A null gives no vector at all, and a fraction is cut off.
    draft.refuse_gaps(&outputs);
    draft.derive(&plain, |x| format!("floor({x})"));
    let lesson = |(column, size): (&String, f64)| Lesson::of_codes(column, options.clone(), size as usize);
    draft.teach("one_hot", outputs.iter().zip(sizes).map(lesson));
    for (output, flags) in outputs.iter().zip(draft.spread(&outputs)?) {
        frame.put_vector(output, flags.into_iter().map(|name| Entry { column: name.clone(), name }).collect());
    }
    Ok(())
}

pub fn assemble(draft: &mut Draft, frame: &mut Frame, stage: &Stage) -> Result<()> {
    let (mut entries, mut scalars) = (Vec::new(), Vec::new());
    for input in columns(stage, "inputCol")? {
        let input = frame.find(draft, &input)?;
        entries.extend(frame.entries(draft, &input)?);
        scalars.extend((!frame.is_vector(&input)).then_some(input));
    }
    scalars.iter().for_each(|column| draft.suppose(column, Type::Float, &[]));
    match stage.get::<String>("handleInvalid")?.as_str() {
        "error" => draft.refuse_gaps(&scalars),
        "skip" => draft.drop_gaps(&scalars),
        _ => {}
    }
    frame.put_vector(&stage.get::<String>("outputCol")?, entries);
    Ok(())
}

pub fn scale(draft: &mut Draft, frame: &mut Frame, stage: &Stage) -> Result<()> {
    let columns = frame.start_vector(draft, &stage.get::<String>("inputCol")?, &stage.get::<String>("outputCol")?)?;
    let learned = |key: &str| one_each(floats(data(stage, key)?), &columns);
    let optional = |switch: &str, key: &str, usual: f64| {
        if stage.get(switch)? { learned(key) } else { Ok(vec![usual; columns.len()]) }
    };
    let unless = |switch: &str| Ok::<_, Error>((!stage.get::<bool>(switch)?).then_some(false));
    let (mut options, centres, spreads) = match stage.kind() {
        "StandardScalerModel" => (
            json!({"center": unless("withMean")?, "divide": unless("withStd")?, "ddof": 1, "constant": "middle"}),
            optional("withMean", "mean", 0.0)?,
            optional("withStd", "std", 1.0)?,
        ),
        "RobustScalerModel" => (
            json!({
                "method": "robust",
                "center": unless("withCentering")?,
                "divide": unless("withScaling")?,
                "quantiles": [stage.get::<f64>("lower")?, stage.get::<f64>("upper")?],
                "interpolation": "inverted_cdf",
                "constant": "middle",
            }),
            optional("withCentering", "median", 0.0)?,
            optional("withScaling", "range", 1.0)?,
        ),
        "MinMaxScalerModel" => {
            let (range, least) = ([stage.get::<f64>("min")?, stage.get("max")?], learned("originalMin")?);
            let spreads = learned("originalMax")?.iter().zip(&least).map(|(max, min)| max - min).collect();
            (json!({"method": "minmax", "range": range, "constant": "middle"}), least, spreads)
        }
        _ => {
            let spreads = learned("maxAbs")?.into_iter().map(|most| if most == 0.0 { 1.0 } else { most }).collect();
            (json!({"method": "maxabs"}), vec![0.0; columns.len()], spreads)
        }
    };
    options["arithmetic"] = json!("multiply");
    let lesson = |((column, centre), spread): ((&String, f64), f64)| {
        let learned = json!({"centre": finite(centre, column)?, "spread": finite(spread, column)?});
        Ok(Lesson::new(column, options.clone(), learned))
    };
    draft.teach("scale", columns.iter().zip(centres).zip(spreads).map(lesson).collect::<Result<Vec<_>>>()?);
    Ok(())
}

pub fn bucket(draft: &mut Draft, frame: &mut Frame, stage: &Stage) -> Result<()> {
    let (_, outputs) = start(draft, frame, stage)?;
    let all: Vec<Vec<Number>> =
        if stage.values.contains_key("inputCols") { stage.get("splitsArray")? } else { vec![stage.get("splits")?] };
    let invalid: String = stage.get("handleInvalid")?;
    draft.use_as_numbers(&outputs);
    if invalid == "skip" {
        draft.drop_gaps(&outputs);
    }
    let mut lessons = Vec::new();
    for (column, splits) in outputs.iter().zip(one_each(all, &outputs)?) {
        let [low, ref edges @ .., high] = floats(splits)[..] else {
            return Err(Error::recipe("It has too few splits."));
        };
        let name = quoted(column);
        let bounds = [(low, ">="), (high, "<=")].into_iter().filter(|(bound, _)| bound.is_finite());
        let bounds: Vec<_> = bounds.map(|(bound, sign)| format!("{name} {sign} {bound:?}")).collect();
        if !bounds.is_empty() {
            draft.step("require", json!(format!("{name} is null or {}", bounds.join(" and "))));
        }
        if invalid == "keep" && draft.complete.insert(column.clone()) {
            draft.note(format!(
                "every gap in `{column}` goes to the extra bucket. On Spark NaN does, and null stays null."
            ));
        }
        lessons.push(Lesson::new(
            column,
            json!({"edges": edges, "missing_bin": (invalid == "keep").then_some(true)}),
            Json::Null,
        ));
    }
    draft.teach("bin", lessons);
    frame.codes.extend(outputs);
    Ok(())
}

pub fn binarize(draft: &mut Draft, frame: &mut Frame, stage: &Stage) -> Result<()> {
    let inputs = columns(stage, "inputCol")?;
    let outputs = one_each(columns(stage, "outputCol")?, &inputs)?;
    let thresholds = stage.maybe("thresholds")?.filter(|_| stage.values.contains_key("inputCols"));
    let thresholds = one_each(thresholds.unwrap_or(vec![stage.get("threshold")?; inputs.len()]), &inputs)?;
    // The same input may come again, so none is changed before the last.
    for (at, ((input, output), threshold)) in inputs.iter().zip(&outputs).zip(thresholds).enumerate() {
        frame.is_midway = at + 1 < inputs.len();
        let input = frame.find(draft, input)?;
        let columns = if frame.is_vector(&input) {
            frame.start_vector(draft, &input, output)?
        } else {
            frame.start(draft, &[input], std::slice::from_ref(output)).map(|()| vec![output.clone()])?
        };
        draft.binarize(&columns, threshold);
    }
    Ok(())
}
