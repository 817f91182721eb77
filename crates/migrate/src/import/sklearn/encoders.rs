//! `OneHotEncoder`, `OrdinalEncoder` and `TargetEncoder`.

use std::collections::HashSet;
use std::sync::Arc;

use samefit_core::{Error, Result, Type, Value};
use serde_json::{Value as Json, json};

use super::Scalar;
use crate::import::draft::{Draft, Lesson};
use crate::import::stage::{Number, Stage, one_each};

/// What an encoder learned of one column.
struct Categories<'a> {
    column: &'a str,
    /// With null for the one that is missing to samefit, if there is one.
    all: Vec<Value>,
    has_nan: bool,
    infrequent: HashSet<usize>,
}

impl Categories<'_> {
    fn those(&self, are_infrequent: bool) -> Vec<&Value> {
        let levels = self.all.iter().enumerate();
        levels.filter(|(at, _)| self.infrequent.contains(at) == are_infrequent).map(|(_, level)| level).collect()
    }
}

fn type_of(levels: &[Value]) -> Result<Option<Type>> {
    let types: HashSet<_> = levels.iter().map(Value::ty).filter(|&ty| ty != Type::Null).collect();
    match types.len() {
        0 | 1 => Ok(types.into_iter().next()),
        _ if types.iter().all(|ty| ty.is_number()) => Ok(Some(Type::Float)),
        _ => Err(Error::recipe("A column's categories are of several types. Give it one, and fit again.")),
    }
}

fn categories<'a>(draft: &mut Draft, stage: &Stage, columns: &'a [String]) -> Result<Vec<Categories<'a>>> {
    let found = one_each(stage.get::<Vec<Vec<Scalar>>>("categories_")?, columns)?;
    let mut infrequent = stage.maybe::<Vec<Option<HashSet<usize>>>>("_infrequent_indices")?.into_iter().flatten();
    let read = |(column, found): (&'a String, Vec<Scalar>)| {
        let all = found.iter().map(Scalar::value).collect::<Result<Vec<_>>>()?;
        let gaps = all.iter().filter(|level| **level == Value::Null).count();
        let is_listed = stage.values.get("categories").is_some_and(Json::is_array);
        if gaps > 1 || (gaps == 1 && draft.complete.contains(column) && !is_listed) {
            return Err(Error::recipe(format!(
                "`{column}` has gaps of several kinds among NaN, None and blank text. scikit-learn tells them apart, and \
                 to samefit all are missing. Make them NaN, and fit it again."
            ))
            .in_column(column));
        }
        if found.iter().any(|level| matches!(level, Scalar::Value(Value::Text(text)) if text.trim().is_empty())) {
            draft.note(format!("blank text is a category of `{column}`. A missing value now counts as that one too."));
        }
        match type_of(&all)? {
            Some(Type::Text) => draft.settle(column, Type::Text, &[]),
            Some(ty) => {
                // One imputer often serves text and numbers. In the numbers its text is an unseen level, as a gap is.
                draft.unfill(column);
                // An imputer makes floats of integers, so floats don't show what the input is.
                if ty == Type::Float { draft.suppose(column, ty, &[]) } else { draft.settle(column, ty, &[]) }
            }
            None => draft.suppose_anything(column),
        }
        let has_nan = found.iter().any(Scalar::is_nan);
        Ok(Categories { column, all, has_nan, infrequent: infrequent.next().flatten().unwrap_or_default() })
    };
    columns.iter().zip(found).map(read).collect()
}

/// `options`, with those that make levels infrequent.
fn with_lumping(stage: &Stage, mut options: Json) -> Result<Json> {
    if let Some(least) = stage.maybe::<serde_json::Number>("min_frequency")? {
        options[if least.is_f64() { "min_share" } else { "min_count" }] = json!(least);
    }
    match stage.maybe::<usize>("max_categories")? {
        // The one category is that of the infrequent levels.
        Some(0 | 1) => options["min_count"] = json!(i64::MAX),
        Some(most) => (options["max_levels"], options["ties"]) = (json!(most - 1), json!("last")),
        None => {}
    }
    Ok(options)
}

pub fn one_hot(draft: &mut Draft, stage: &Stage, columns: &[String]) -> Result<Vec<String>> {
    let unseen = match stage.get::<String>("handle_unknown")?.as_str() {
        "error" => "error",
        "ignore" => "ignore",
        _ => "zeros",
    };
    let is_listed = stage.get::<Json>("categories")?.is_array();
    let mut dropped = stage.maybe::<Vec<Option<usize>>>("drop_idx_")?.into_iter().flatten();
    let lesson = |found: Categories| {
        let drop = match (stage.get("drop")?, dropped.next().flatten()) {
            (Json::Array(_), at) => json!(at.map(|at| json!({"level": found.all.get(at)}))),
            (rule, _) => rule,
        };
        let levels = is_listed.then_some(&found.all);
        let options = json!({"levels": levels, "missing": "level", "drop": drop, "unseen": unseen, "names": "sklearn"});
        let lumped = Some(found.those(true)).filter(|lumped| !lumped.is_empty());
        let learned = json!({"levels": found.those(false), "other": lumped.is_some(), "lumped": lumped.filter(|_| unseen != "zeros")});
        Ok(Lesson::new(found.column, with_lumping(stage, options)?, learned))
    };
    let found = categories(draft, stage, columns)?;
    // The names say `1.0` where an imputer has made floats of integers.
    let is_converted = |found: &&Categories| {
        draft.complete.contains(found.column) && found.all.iter().any(|level| level.ty() == Type::Float)
    };
    let casts: Vec<_> = found.iter().filter(is_converted).map(|found| (found.column.into(), "float".into())).collect();
    draft.map("cast", casts);
    let lessons = found.into_iter().map(lesson).collect::<Result<Vec<_>>>()?;
    draft.teach("one_hot", lessons);
    Ok(draft.spread(columns)?.concat())
}

pub fn ordinal(draft: &mut Draft, stage: &Stage, columns: &[String]) -> Result<()> {
    let code = |key: &str| {
        Ok::<_, Error>(Some(stage.get::<Number>(key)?.0).filter(|code| !code.is_nan()).map(|code| code as i64))
    };
    let unseen = match stage.get::<String>("handle_unknown")?.as_str() {
        "error" => json!("error"),
        _ => code("unknown_value")?.map_or(json!("missing"), |code| json!(code)),
    };
    let is_listed = stage.get::<Json>("categories")?.is_array();
    let lesson = |mut found: Categories| {
        // NaN comes last, and isn't numbered. None is.
        found.all.truncate(found.all.len() - usize::from(found.has_nan));
        let (missing, gaps) = match (is_listed, found.has_nan) {
            _ if found.all.contains(&Value::Null) => ("level", None),
            (true, true) => ("stay", None),
            (true, false) => ("unseen", None),
            (false, has_nan) => ("stay_if_seen", Some(has_nan)),
        };
        let (order, missing_code) = (is_listed.then_some(&found.all), code("encoded_missing_value")?);
        let options = json!({"order": order, "unseen": unseen, "missing": missing, "missing_code": missing_code});
        let lumped = Some(found.those(true)).filter(|lumped| !lumped.is_empty());
        let learned = json!({"levels": found.those(false), "lumped": lumped, "gaps": gaps});
        Ok(Lesson::new(found.column, with_lumping(stage, options)?, learned))
    };
    let lessons = categories(draft, stage, columns)?.into_iter().map(lesson).collect::<Result<Vec<_>>>()?;
    draft.teach("ordinal", lessons);
    draft.use_as_numbers(columns);
    columns.iter().for_each(|column| _ = draft.complete.remove(column));
    Ok(())
}

/// Makes the label that an `encoder` learned from the recipe's target.
pub fn add_target(draft: &mut Draft, encoder: &Stage, name: Option<String>, inputs: &[String]) -> Result<()> {
    let unused = || (1..).map(|n| format!("{}target", "_".repeat(n - 1))).find(|name| !inputs.contains(name));
    let name = name.or_else(unused).unwrap_or_default();
    if !inputs.contains(&name) {
        draft.add_input(&name)?;
    }
    let classes = encoder.maybe::<Vec<Value>>("classes_")?;
    draft.settle(&name, type_of(classes.as_deref().unwrap_or_default())?.unwrap_or(Type::Float), &[]);
    draft.labels.insert(name.clone(), Arc::new(json!({"levels": classes})));
    draft.target = Some(name);
    Ok(())
}

pub fn target(draft: &mut Draft, stage: &Stage, columns: &[String]) -> Result<Vec<String>> {
    let (kind, encodings) = (stage.get::<String>("target_type_")?, stage.get::<Vec<Vec<f64>>>("encodings_")?);
    let mut classes = stage.maybe::<Vec<Value>>("classes_")?.unwrap_or_else(|| vec![Value::Null]);
    let means = if kind == "multiclass" { stage.get("target_mean_")? } else { vec![stage.get::<f64>("target_mean_")?] };
    classes.drain(..classes.len().saturating_sub(means.len()));
    let options = json!({
        "smooth": stage.get::<Json>("smooth")?,
        "folds": stage.values.get("cv").and_then(Json::as_u64),
        "target_type": if kind == "continuous" { "number" } else { "classes" },
    });
    let encodings = one_each(encodings.chunks(means.len().max(1)).collect(), columns)?;
    let lesson = |(found, encodings): (Categories, &[Vec<f64>])| {
        let encodings = encodings.iter().zip(&means).zip(&classes);
        let encodings =
            encodings.map(|((values, mean), class)| json!({"class": class, "overall": mean, "values": values}));
        Lesson::new(
            found.column,
            options.clone(),
            json!({"levels": found.all, "encodings": Json::from_iter(encodings)}),
        )
    };
    let lessons: Vec<_> = categories(draft, stage, columns)?.into_iter().zip(encodings).map(lesson).collect();
    draft.teach("target_encode", lessons);
    // The fit's rows aren't known, so no table is taken for them.
    draft.learn("(rows)", json!({"rows": 0, "hashes": ["", ""]}));
    draft.use_as_numbers(columns);
    if means.len() == 1 { Ok(columns.into()) } else { Ok(draft.spread(columns)?.concat()) }
}
