//! Spark ML: which stages count, and which of their columns become the features.

mod frame;
mod saved;
mod sql;
mod stages;

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::Schema;
use frame::{Entry, Frame};
use samefit_core::{Error, Result, did_you_mean};
pub use saved::read_saved;
use serde_json::json;

use super::draft::Draft;
use super::stage::Stage;
use super::{Imported, listed};

const SCALERS: [&str; 4] = ["StandardScalerModel", "MinMaxScalerModel", "MaxAbsScalerModel", "RobustScalerModel"];

/// A class's name within Spark ML, such as `feature.Imputer`, from the JVM or from Python.
fn class(stage: &Stage) -> Option<&str> {
    ["org.apache.spark.ml.", "pyspark.ml."].iter().find_map(|package| stage.class.strip_prefix(package))
}

fn feature(stage: &Stage) -> &str {
    class(stage).and_then(|class| class.strip_prefix("feature.")).unwrap_or_default()
}

fn is_pipeline(stage: &Stage) -> bool {
    matches!(class(stage), Some("PipelineModel" | "pipeline.PipelineModel"))
}

/// Whether an import needs its `data`.
fn learns(stage: &Stage) -> bool {
    matches!(feature(stage), "ImputerModel" | "StringIndexerModel" | "OneHotEncoderModel")
        || SCALERS.contains(&feature(stage))
}

fn flatten<'a>(stage: &'a Stage, all: &mut Vec<&'a Stage>) {
    if is_pipeline(stage) { stage.stages.iter().for_each(|inner| flatten(inner, all)) } else { all.push(stage) }
}

/// What `inputCols` or `inputCol` names, say.
fn columns(stage: &Stage, parameter: &str) -> Result<Vec<String>> {
    stage.maybe(&format!("{parameter}s"))?.map_or_else(|| Ok(vec![stage.get(parameter)?]), Ok)
}

/// The columns that a stage reads.
fn reads(stage: &Stage) -> Vec<String> {
    if feature(stage) == "SQLTransformer" { sql::reads(stage) } else { columns(stage, "inputCol") }.unwrap_or_default()
}

/// The last vector that is assembled, or made from another.
fn last_vector(stages: &[&Stage]) -> Option<String> {
    let mut vectors = Vec::new();
    for stage in stages {
        let outputs = columns(stage, "outputCol").unwrap_or_default();
        let makes_one = feature(stage) == "VectorAssembler" || SCALERS.contains(&feature(stage));
        let pairs = reads(stage).into_iter().zip(outputs);
        let made: Vec<_> =
            pairs.filter(|(input, _)| makes_one || vectors.contains(input)).map(|(_, output)| output).collect();
        vectors.extend(made);
    }
    vectors.pop()
}

/// The input and the output of the indexer that makes the `estimator`'s label, if nothing else reads either.
fn label(stages: &[&Stage], estimator: &Stage) -> Option<(String, String)> {
    let label: String = estimator.get("labelCol").ok()?;
    let pairs = |stage: &Stage| reads(stage).into_iter().zip(columns(stage, "outputCol").unwrap_or_default());
    let indexers = stages.iter().filter(|stage| feature(stage) == "StringIndexerModel");
    let (input, _) = indexers.flat_map(|stage| pairs(stage)).find(|(_, output)| *output == label)?;
    let uses = stages
        .iter()
        .flat_map(|stage| [reads(stage), sql::makes(stage), columns(stage, "outputCol").unwrap_or_default()]);
    (uses.flatten().filter(|name| [&input, &label].contains(&name)).count() == 2).then_some((input, label))
}

/// The features are the entries of `vector`: by default the one that a final estimator takes, or else the last. With
/// no vector, they are all the columns that the stages make. `like` has the types of the model's inputs.
pub fn from_spark(model: &Stage, like: Option<&Schema>, vector: Option<&str>) -> Result<Imported> {
    let (mut stages, mut draft) = (Vec::new(), Draft::default());
    flatten(model, &mut stages);
    let is_estimator =
        |stage: &&Stage| ["featuresCol", "predictionCol"].iter().all(|key| stage.values.contains_key(*key));
    let (stages, left_out) = stages.split_at(stages.iter().position(is_estimator).unwrap_or(stages.len()));
    let mut wanted = vector.map(String::from);
    let label = left_out.first().and_then(|estimator| label(stages, estimator));
    if let Some((estimator, later)) = left_out.split_first() {
        let later = if later.is_empty() {
            String::new()
        } else {
            format!(" So is what follows it: {}.", listed(later.iter().map(|stage| &stage.name)))
        };
        draft.notes.push(format!("The final estimator, {}, is left out.{later}", estimator.title()));
        wanted = wanted.or(estimator.maybe("featuresCol")?);
    }
    let wanted = wanted.or_else(|| last_vector(stages));

    let mut last_reads = HashMap::new();
    for (at, stage) in stages.iter().enumerate() {
        last_reads.extend(reads(stage).into_iter().map(|name| (name.to_lowercase(), at)));
    }
    last_reads.extend(wanted.iter().map(|name| (name.to_lowercase(), usize::MAX)));
    let mut frame = Frame::new(like, last_reads, wanted.is_none());
    frame.label = label.as_ref().map(|(input, _)| input.clone());
    for (at, stage) in stages.iter().enumerate() {
        frame.position = at;
        draft.during(stage, |draft| translate(draft, &mut frame, stage))?;
    }
    if let Some((input, output)) = label {
        draft.labels.insert(input, Arc::new(json!({"levels": null})));
        draft.target = Some(output);
    }

    let made = frame.made();
    if let Some(name) = wanted.as_ref().filter(|name| !made.contains(name)) {
        let hint = did_you_mean(name, made.iter().map(String::as_str));
        return Err(Error::recipe(format!("No stage makes `{name}`, so there are no features to import.{hint}")));
    }
    let mut entries = Vec::new();
    for name in wanted.map_or(made, |name| vec![name]) {
        entries.extend(frame.entries(&mut draft, &name)?);
    }
    let columns = frame::distinct(&mut draft, entries.iter().map(|entry| &entry.column), |_| false);
    let names = numbered(&entries);
    if let Some(open) = Some(draft.types().1).filter(|open| !open.is_empty()) {
        draft.notes.push(format!(
            "A Spark model doesn't record its inputs' types, and what it gives depends on those of {}. They follow each \
             table, as on Spark. A gap in a single row, and exported SQL, take a number for a double. To fix them, give `like` a table of the right types.",
            listed(open.keys())
        ));
    }
    draft.finish(&columns, &names, true)
}

/// The entries' names, with a number after each that comes again.
fn numbered(entries: &[Entry]) -> Vec<String> {
    let mut counts: HashMap<_, _> = entries.iter().map(|entry| (&entry.name, 0)).collect();
    let name = |Entry { name, .. }: &Entry| loop {
        let count = counts.get_mut(name).expect("every name is counted");
        *count += 1;
        let (is_first, numbered) = (*count == 1, format!("{name}_{count}"));
        if is_first || !counts.contains_key(&numbered) {
            break if is_first { name.clone() } else { numbered };
        }
    };
    entries.iter().map(name).collect()
}

fn translate(draft: &mut Draft, frame: &mut Frame, stage: &Stage) -> Result<()> {
    match feature(stage) {
        "ImputerModel" => stages::impute(draft, frame, stage),
        "StringIndexerModel" => stages::index(draft, frame, stage),
        "OneHotEncoderModel" => stages::one_hot(draft, frame, stage),
        "VectorAssembler" => stages::assemble(draft, frame, stage),
        "Bucketizer" => stages::bucket(draft, frame, stage),
        "Binarizer" => stages::binarize(draft, frame, stage),
        "SQLTransformer" => sql::translate(draft, frame, stage),
        scaler if SCALERS.contains(&scaler) => stages::scale(draft, frame, stage),
        _ if class(stage).is_some_and(|class| class.starts_with("tuning.")) => {
            Err(Error::recipe("Import its `bestModel`."))
        }
        _ => Err(Error::recipe(format!(
            "No step does what {} does. If it is an estimator, import the model that its `fit` gives. Otherwise import the \
             stages before it, or write it with `derive` or `call`.",
            stage.class
        ))),
    }
}
