//! A `SQLTransformer` that works on one row at a time.

use samefit_core::{Error, Expression, Query, Result, Selected, Type};
use serde_json::json;

use super::frame::Frame;
use crate::import::draft::{ANY_TYPE, Draft};
use crate::import::stage::Stage;

fn query(stage: &Stage) -> Result<Query> {
    Query::parse(&stage.get::<String>("statement")?, "__THIS__")
}

pub fn reads(stage: &Stage) -> Result<Vec<String>> {
    let Query { items, condition } = query(stage)?;
    let read = |item| match item {
        Selected::All(_) => Vec::new(),
        Selected::Column(name) => vec![name],
        Selected::Named(_, expression) => expression.columns.into_keys().collect(),
    };
    Ok(items
        .into_iter()
        .flat_map(read)
        .chain(condition.into_iter().flat_map(|test| test.columns.into_keys()))
        .collect())
}

pub fn makes(stage: &Stage) -> Vec<String> {
    let items = query(stage).into_iter().flat_map(|query| query.items);
    items.filter_map(|item| if let Selected::Named(name, _) = item { Some(name) } else { None }).collect()
}

/// Readies the columns that an expression reads.
fn prepare(draft: &mut Draft, frame: &mut Frame, expression: &Expression) -> Result<()> {
    frame.as_doubles(draft, expression.columns.keys());
    let (mut are_integers, mut may_be_integers) = (true, false);
    for (name, &ty) in &expression.columns {
        let column = frame.scalar(draft, name)?;
        draft.suppose(&column, ty, ANY_TYPE);
        if column != *name {
            draft.rename(vec![(column.clone(), name.clone())], true);
        }
        let given = frame.given_type(draft, &column);
        are_integers &= given.is_some_and(|ty| ty.is_integer() || ty.is_decimal());
        may_be_integers |= draft.origin(&column).is_some() && given.is_none_or(|ty| Type::of(ty) == Type::Integer);
    }
    if expression.divides_decimals && !expression.columns.is_empty() {
        let doubt = format!(
            "Spark rounds a quotient of integers and decimal literals to a few places, and samefit doesn't. In `{}`, write \
             such a literal as 2.0D.",
            expression.text
        );
        if are_integers {
            return Err(Error::recipe(doubt));
        }
        may_be_integers.then(|| draft.note(doubt));
    }
    Ok(())
}

pub fn translate(draft: &mut Draft, frame: &mut Frame, stage: &Stage) -> Result<()> {
    let Query { items, condition } = query(stage)?;
    // A name that the statement both gives and reads is the table's column, if there is one.
    for item in &items {
        let Selected::Named(_, expression) = item else { continue };
        for name in expression.columns.keys() {
            if frame.may_be_given(name) {
                frame.find(draft, name)?;
            }
        }
    }
    if let Some(condition) = condition {
        prepare(draft, frame, &condition)?;
        draft.step("filter", json!(condition.text));
    }
    let (mut derived, mut replaced, mut shown, mut hidden) = (Vec::new(), Vec::new(), Vec::new(), None);
    for item in items {
        match item {
            Selected::All(except) => hidden = Some(except),
            // Any other passes through by itself.
            Selected::Column(name) if !frame.keeps_all => shown.push(name),
            Selected::Column(name) => {
                let column = frame.find(draft, &name)?;
                draft.suppose_anything(&column);
                shown.push(column);
            }
            Selected::Named(name, expression) => {
                prepare(draft, frame, &expression)?;
                // Where a name is used again, the rest of the statement still reads the old column.
                let column = draft.fresh(&name);
                if column == name {
                    frame.put(&name, true);
                } else {
                    replaced.push((column.clone(), name.clone()));
                }
                derived.push((column, expression.text));
                shown.push(name);
            }
        }
    }
    draft.map("derive", derived);
    for (column, name) in replaced {
        let mut pairs = vec![(column, name.clone())];
        if frame.holds(&name) {
            let before = draft.fresh(&format!("{name}_before"));
            frame.follow(&name, &before);
            pairs.push((name.clone(), before));
        }
        draft.rename(pairs, false);
        frame.put(&name, true);
    }
    let is_among = |names: &[String], name: &str| names.iter().any(|other| other.eq_ignore_ascii_case(name));
    frame.show(|name, was| {
        is_among(&shown, name) || (was && hidden.as_ref().is_some_and(|hidden| !is_among(hidden, name)))
    });
    Ok(())
}
