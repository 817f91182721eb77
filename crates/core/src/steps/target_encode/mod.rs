mod shrink;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shrink::Group;

use super::levels::require_categories;
use super::{Step, has_suffix};
use crate::error::{Error, Result, each};
use crate::graph::NodeId;
use crate::levels::Levels;
use crate::ops::{Curve, Op, Real};
use crate::plan::{Ask, Effect, Field, Form, Halt, Suits, Table};
use crate::recipe::Columns;
use crate::stats::Order;
use crate::types::{Type, Value};

const MOST_CLASSES: usize = 100;
const MOST_FOLDS: u32 = 1000;

/// Replaces each level with the target's mean in its rows, shrunk toward the overall mean. Missing is a level, and an
/// unseen one takes the overall mean. The fit's own rows get values learned from the other folds, so that no row sees
/// its label. A target of two classes gives the share of the later one; of more, `<column>_<class>` for each.
///
/// Example: `{columns: city, folds_by: id}`
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TargetEncode {
    columns: Columns,
    /// How many rows' weight the overall mean has. `auto` (the default) gives it more where the target varies more
    /// within a level, as scikit-learn does.
    smooth: Option<Smooth>,
    /// How many folds the fit's rows are dealt into. 5 by default.
    folds: Option<u32>,
    /// A column, such as an id, whose hash picks a row's fold. By default its position does, which a table on Spark
    /// doesn't have.
    folds_by: Option<String>,
    /// By default a numeric target is a `number`, and any other is `classes`.
    target_type: Option<TargetType>,
    /// Adds a column with this after its name, and leaves the source as it is.
    suffix: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected `auto` or a number")]
enum Smooth {
    Rows(f64),
    Auto(Auto),
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Auto {
    Auto,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum TargetType {
    /// Encodes its mean.
    Number,
    /// Encodes the share of each class.
    Classes,
}

#[derive(Serialize, Deserialize)]
struct Learned {
    levels: Levels,
    encodings: Vec<Encoding>,
}

/// One output column.
#[derive(Serialize, Deserialize)]
struct Encoding {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    class: Option<Value>,
    overall: f64,
    /// By level.
    values: Levels,
}

/// What is learned of the target by some keys.
struct Cells {
    /// End to end, in rising order.
    keys: Vec<Value>,
    /// For each output column, its class and a group for each key.
    columns: Vec<(Option<Value>, Vec<Group>)>,
}

#[derive(Clone, Copy)]
struct Target {
    node: NodeId,
    ty: TargetType,
}

impl Target {
    fn cells(self, ask: &mut Ask, by: &[NodeId]) -> Result<Cells, Halt> {
        if self.ty == TargetType::Number {
            let (keys, groups) =
                ask.grouped_moments(self.node, by, Order::Variance, |moments| match moments.count() as f64 {
                    0.0 => Group::default(),
                    count if moments.min() == moments.max() => {
                        Group { count, sum: moments.min() * count, scatter: 0.0 }
                    }
                    count => Group { count, sum: moments.sum(), scatter: moments.variance(0) * count },
                })?;
            return Ok(Cells { keys, columns: vec![(None, groups)] });
        }
        // The classes come first, so that an id or free text for a target is refused before it is crossed with the keys.
        let (classes, crossed) = (ask.counts(&[self.node]), ask.counts(&[by, &[self.node]].concat()));
        let classes: Vec<_> = classes?.0.into_iter().filter(|class| *class != Value::Null).collect();
        if classes.len() > MOST_CLASSES {
            let found = classes.len();
            let message = format!(
                "The target has {found} classes, and the limit is {MOST_CLASSES}. If it is a quantity, `cast` it to a number."
            );
            return Err(Error::data(message).into());
        }
        let encoded = if classes.len() == 2 { &classes[1..] } else { &classes[..] };
        let mut columns: Vec<_> = encoded.iter().map(|class| (Some(class.clone()), Vec::new())).collect();
        let ((values, counts), mut keys) = (crossed?, Vec::new());
        let rows: Vec<_> = values.chunks(by.len() + 1).map(|row| row.split_at(by.len())).zip(counts).collect();
        for cell in rows.chunk_by(|((a, _), _), ((b, _), _)| a == b) {
            keys.extend_from_slice(cell[0].0.0);
            let labelled =
                cell.iter().map(|((_, class), count)| (&class[0], *count)).filter(|(class, _)| **class != Value::Null);
            let count = labelled.clone().map(|(_, count)| count).sum();
            for (class, groups) in &mut columns {
                let ones =
                    labelled.clone().find(|(found, _)| Some(*found) == class.as_ref()).map_or(0, |(_, ones)| ones);
                groups.push(Group::of_flags(count, ones));
            }
        }
        Ok(Cells { keys, columns })
    }
}

fn floats(values: impl IntoIterator<Item = f64>) -> Result<Levels> {
    let too_large = || Error::data("The target's values are too large to average. Take a log of it first.");
    let values = values.into_iter().map(|x| x.is_finite().then_some(Value::Float(x)).ok_or_else(too_large));
    Ok(Levels::new(values.collect::<Result<_>>()?))
}

impl TargetEncode {
    fn smooth(&self) -> Option<f64> {
        if let Some(Smooth::Rows(rows)) = self.smooth { Some(rows) } else { None }
    }

    fn folds(&self) -> u32 {
        self.folds.unwrap_or(5)
    }

    fn learn(&self, ask: &mut Ask, x: NodeId, target: Target) -> Result<Learned, Halt> {
        let Cells { keys, columns } = target.cells(ask, &[x])?;
        require_categories(&self.columns, ask.column, &keys, None)?;
        if columns.first().is_none_or(|(_, groups)| groups.iter().all(|group| group.count == 0.0)) {
            return Err(Error::data("The target has no values in the rows that reach this step.").into());
        }
        let encode = |(class, groups): (Option<Value>, Vec<Group>)| {
            let overall = Group::all(groups.iter().copied());
            let values = floats(groups.iter().map(|group| group.shrunk(overall, self.smooth())))?;
            floats([overall.scatter]).map(|_| Encoding { class, overall: overall.mean(), values })
        };
        Ok(Learned { levels: Levels::new(keys), encodings: columns.into_iter().map(encode).collect::<Result<_>>()? })
    }

    /// Its levels are those of `cell`, a level in one fold, and each is encoded as a fit on the other folds would.
    fn learn_out_of_fold(&self, ask: &mut Ask, cell: NodeId, target: Target) -> Result<Learned, Halt> {
        let Cells { keys, columns } = target.cells(ask, &[cell])?;
        let cells = keys.iter().map(|cell| cell.as_float().unwrap_or_default() as usize);
        let pairs: Vec<_> = cells.map(|cell| [cell / self.folds() as usize, cell % self.folds() as usize]).collect();
        let fold = |&[_, fold]: &[usize; 2]| fold;
        let encode = |(class, groups): (Option<Value>, Vec<Group>)| {
            let mut folds = vec![Group::default(); self.folds() as usize];
            pairs.iter().zip(&groups).for_each(|(pair, &group)| folds[fold(pair)] = folds[fold(pair)].join(group));
            let (outside, mut values) = (Group::others(&folds), Vec::with_capacity(groups.len()));
            if outside.iter().any(|rest| rest.count == 0.0) {
                return Err(Error::data(
                    "All the labelled rows are in one fold, so they have no others to learn from. Give more rows, or a \
                     `folds_by` that has more values.",
                ));
            }
            for level in pairs.chunk_by(|[a, _], [b, _]| a == b) {
                let others = Group::others(&groups[values.len()..][..level.len()]);
                values.extend(
                    level.iter().zip(others).map(|(pair, rest)| rest.shrunk(outside[fold(pair)], self.smooth())),
                );
            }
            Ok(Encoding { class, overall: Group::all(folds).mean(), values: floats(values)? })
        };
        let encodings = columns.into_iter().map(encode).collect::<Result<_>>()?;
        Ok(Learned { levels: Levels::new(keys), encodings })
    }

    fn target(&self, table: &mut Table) -> Result<Target> {
        let field = table.target()?;
        let is_quantity = field.ty.is_number() && field.form != Form::Code;
        let ty = self.target_type.unwrap_or(if is_quantity { TargetType::Number } else { TargetType::Classes });
        let is_number = ty == TargetType::Number;
        table.named(std::slice::from_ref(&field.name), if is_number { Suits::NUMBERS } else { Suits::CATEGORIES })?;
        Ok(Target { node: if is_number { table.number(&field)? } else { table.key(&field)? }, ty })
    }

    /// Each row's fold, as a float.
    fn fold(&self, table: &mut Table, encoded: &[Field]) -> Result<NodeId> {
        let Some(name) = &self.folds_by else {
            let position = table.graph.add(Op::RowNumber, &[], Type::Integer);
            return Ok(table.graph.add(Op::Fold(self.folds()), &[position], Type::Float));
        };
        let field = table.named(std::slice::from_ref(name), Suits::CATEGORIES)?.remove(0);
        if table.is_from_label(field.node) || encoded.iter().any(|level| level.node == field.node) {
            let message = format!(
                "Folds can't go by `{name}`: those that follow the label or a level leak the label. Use an id of the row."
            );
            return Err(Error::recipe(message).in_column(name));
        }
        let key = table.key(&field)?;
        let hash = table.graph.add(Op::Hash { buckets: self.folds(), ty: table.graph[key].ty }, &[key], Type::Float);
        Ok(table.curve(Curve::Fill(Real(0.0)), hash))
    }

    fn put(&self, table: &mut Table, field: &Field, key: NodeId, learned: &Learned) -> Result<()> {
        let position = table.lookup(&learned.levels, &[key]);
        let mut made = Vec::new();
        for Encoding { class, overall, values } in &learned.encodings {
            let value = table.pick(values, position, Type::Float);
            let y = table.curve(Curve::Fill(Real(*overall)), value);
            table.learned_from_target(y);
            let class = class.as_ref().map(|class| format!(", {}", class.literal())).unwrap_or_default();
            made.push(table.made(field, y, Form::Plain, format!("target_encode({}{class})", field.argument())));
        }
        let unseen = table.missing(position);
        table.count(&field.name, Effect::Unseen, unseen, position);
        if made.len() == 1 {
            return table.put(made.remove(0), self.suffix.as_deref());
        }
        let classes = learned.encodings.iter().filter_map(|encoding| encoding.class.as_ref());
        let named = made
            .into_iter()
            .zip(classes)
            .map(|(made, class)| Field { name: format!("{}{class}", self.prefix(field)), ..made });
        table.spread(field, self.suffix.is_some() || table.is_kept(&field.name), &self.prefix(field), named);
        Ok(())
    }

    /// Until the classes are known, later steps may name the one column or any of the several.
    fn put_pending(&self, table: &mut Table, field: &Field, x: NodeId, target: Target) -> Result<()> {
        let (node, formula) = (table.pending(&[x], Type::Float), format!("target_encode({})", field.argument()));
        table.learned_from_target(node);
        table.put(table.made(field, node, Form::Plain, formula.clone()), self.suffix.as_deref())?;
        if target.ty == TargetType::Classes && table.graph[target.node].ty != Type::Boolean {
            let several =
                Field { name: self.prefix(field), ty: Type::Float, ..table.made(field, node, Form::Flags, formula) };
            table.spread(field, true, &self.prefix(field), [several]);
        }
        Ok(())
    }

    fn prefix(&self, field: &Field) -> String {
        format!("{}{}_", field.name, self.suffix.as_deref().unwrap_or_default())
    }
}

impl Step for TargetEncode {
    fn plan(&self, table: &mut Table) -> Result<()> {
        if !(2..=MOST_FOLDS).contains(&self.folds()) {
            return Err(Error::recipe(format!("`folds` must be from 2 to {MOST_FOLDS}. It is {}.", self.folds())));
        }
        if let Some(rows) = self.smooth().filter(|&rows| rows < 0.0) {
            return Err(Error::recipe(format!("`smooth` is a number of rows, so it can't be {rows}.")));
        }
        let target = self.target(table)?;
        let mut fields = table.choose(&self.columns, Suits::CATEGORIES)?;
        fields.retain(|field| !(self.columns.is_selector() && Some(&field.name) == self.folds_by.as_ref()));
        if let Some(field) = fields.iter().find(|field| table.is_from_label(field.node)) {
            let message =
                format!("`{}` is the target or is made from it, so it can't be encoded by the target.", field.name);
            return Err(Error::recipe(message).in_column(&field.name));
        }
        let (keys, fold) = (each(&fields, |field| table.key(field))?, self.fold(table, &fields)?);
        for (field, x) in fields.iter().zip(keys) {
            let (mut key, mut learned) = (x, table.learn(&field.name, |ask| self.learn(ask, x, target))?);
            if let Some(full) = learned.as_ref().filter(|_| table.is_out_of_fold()) {
                let position = table.lookup(&full.levels, &[x]);
                let cell = table.graph.add(Op::Cell(self.folds()), &[position, fold], Type::Float);
                let topic = format!("{} (out of fold)", field.name);
                // Until these are known the full fit's values stand in, as later steps have nothing more to learn.
                if let Some(folded) = table.learn(&topic, |ask| self.learn_out_of_fold(ask, cell, target))? {
                    (key, learned) = (cell, Some(folded));
                }
            }
            match learned {
                Some(learned) => self.put(table, field, key, &learned)?,
                None => self.put_pending(table, field, x, target)?,
            }
        }
        Ok(())
    }

    fn needs_positions(&self) -> bool {
        self.folds_by.is_none()
    }

    fn makes(&self, column: &str) -> bool {
        has_suffix(column, &self.suffix)
    }
}
