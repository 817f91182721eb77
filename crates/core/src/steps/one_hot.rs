use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Step;
use super::levels::{Counted, Lumping, OnUnseen};
use crate::error::{Error, Result, each};
use crate::expr::Function;
use crate::graph::NodeId;
use crate::levels::Levels;
use crate::ops::{Curve, Real};
use crate::plan::{Ask, Effect, Field, Form, Halt, Suits, Table, Undo, When};
use crate::recipe::Columns;
use crate::types::{Type, Value};

const MOST_COLUMNS: usize = 10_000;

/// Gives a 0 or 1 column for each level, `<column>_<level>`, in rising order; then `_other` if levels were lumped,
/// and `_missing` if the fit saw a gap.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OneHot {
    columns: Columns,
    /// Lumps levels with fewer rows than this.
    min_count: Option<u64>,
    /// Lumps all but this many of the commonest levels.
    max_levels: Option<usize>,
    /// Lumps all but the fewest levels that cover this share of the rows.
    coverage: Option<f64>,
    /// Leaves out one level, which all zeros then mean.
    drop: Dropped,
    /// What a level that the fit didn't see gives. By default `_other` if there is one; else zeros or, if a level was
    /// dropped, an error.
    unseen: Option<Unseen>,
    /// Adds the columns, named `<column><suffix>_<level>`, and leaves the source as it is.
    suffix: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Dropped {
    #[default]
    None,
    First,
    Last,
    /// The first, where there would be exactly two columns.
    IfBinary,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Unseen {
    Zeros,
    Error,
    /// Drops the row.
    Drop,
}

#[derive(Serialize, Deserialize)]
struct Learned {
    /// With null last, if the fit saw a gap.
    levels: Levels,
    other: bool,
    /// The lumped levels, where `unseen` must tell them from new ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lumped: Option<Levels>,
}

impl OneHot {
    fn learn(&self, ask: &mut Ask, x: NodeId, lumping: Lumping) -> Result<Learned, Halt> {
        let counted = Counted::of(ask, x)?;
        if self.columns.is_selector() {
            counted.require_categories(ask.column)?;
        }
        let gaps = counted.missing > 0;
        let (mut levels, lumped) = lumping.split(counted);
        levels.extend(gaps.then_some(Value::Null));
        let (other, is_strict) = (!lumped.is_empty(), matches!(self.unseen, Some(Unseen::Error | Unseen::Drop)));
        Ok(Learned { levels: Levels::new(levels), other, lumped: (other && is_strict).then(|| Levels::new(lumped)) })
    }

    fn flags(
        &self,
        table: &mut Table,
        field: &Field,
        x: NodeId,
        learned: &Learned,
        prefix: &str,
    ) -> Result<Vec<Field>> {
        let (levels, value) = (learned.levels.values(), field.operand());
        let mut code = table.lookup(&learned.levels, &[x]);
        let mut unseen = table.missing(code);
        let named = levels.iter().take_while(|level| **level != Value::Null);
        let mut flags: Vec<_> = named
            .enumerate()
            .map(|(at, level)| (at, level.to_string(), format!("{value} <=> {}", level.literal())))
            .collect();
        let named = flags.len();
        if learned.other {
            code = table.curve(Curve::Fill(Real(levels.len() as f64)), code);
            table.count(&field.name, Effect::Lumped, unseen, code);
            flags.push((levels.len(), "other".into(), format!("is_other_level({})", field.argument())));
        }
        if named < levels.len() {
            flags.push((named, "missing".into(), format!("isnull({})", field.argument())));
        }
        let dropped = match self.drop {
            Dropped::None => None,
            Dropped::First => Some(0),
            Dropped::Last => Some(named.saturating_sub(1)),
            Dropped::IfBinary => (flags.len() == 2).then_some(0),
        };
        let dropped = dropped.filter(|&at| at < flags.len()).map(|at| flags.remove(at));
        if let Some(lumped) = &learned.lumped {
            let position = table.lookup(lumped, &[x]);
            let not_lumped = table.missing(position);
            unseen = table.graph.call(Function::And, &[unseen, not_lumped], Type::Boolean);
        }
        let action = match self.unseen {
            Some(Unseen::Error) => Some(OnUnseen::Refuse("Set `unseen: zeros` or `unseen: drop` to let them by.")),
            Some(Unseen::Drop) => Some(OnUnseen::Drop),
            _ if learned.other => None,
            None if dropped.is_some() => Some(OnUnseen::Refuse(
                "All zeros would mean the dropped level. Set `unseen: zeros` to accept that, or `unseen: drop`.",
            )),
            _ => Some(OnUnseen::Count),
        };
        action.map_or(Ok(()), |action| action.apply(table, &field.name, When::Transform, unseen, x, code))?;
        let other = if table.graph[x].ty == Type::Text { Value::Text("other".into()) } else { Value::Null };
        let meanings =
            flags.iter().chain(&dropped).map(|(position, ..)| levels.get(*position).unwrap_or(&other).clone());
        let meanings = Levels::new(meanings.chain(dropped.is_none().then_some(Value::Null)).collect());
        let flag = |(at, (position, level, formula)): (usize, (usize, String, String))| {
            let node = table.curve(Curve::Flag(position as u32), code);
            let made = table.made(field, node, Form::Flag, formula).undone(Undo::Flag(meanings.clone(), at));
            let made = if learned.other { made.blurred("lumped levels don't come back") } else { made };
            Field { name: format!("{prefix}{level}"), ..made }
        };
        Ok(flags.into_iter().enumerate().map(flag).collect())
    }
}

impl Step for OneHot {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let lumping =
            Lumping { min_count: self.min_count, max_levels: self.max_levels, coverage: self.coverage }.validate()?;
        let fields = table.choose(&self.columns, Suits::CATEGORIES)?;
        let keys = each(&fields, |field| table.key(field))?;
        let learned =
            each(fields.iter().zip(&keys), |(field, &x)| table.learn(&field.name, |ask| self.learn(ask, x, lumping)))?;
        let widths = fields
            .iter()
            .zip(&learned)
            .filter_map(|(field, learned)| Some((learned.as_ref()?.levels.len(), &field.name)));
        let total: usize = widths.clone().map(|(width, _)| width).sum();
        if let Some((width, name)) = widths.max().filter(|_| total > MOST_COLUMNS) {
            let message = format!(
                "This would make {total} columns, {width} of them for `{name}`, and the limit is {MOST_COLUMNS}. Lump rare levels \
                 (`min_count`, or the `lump` step), or use `hash`, `target_encode` or `ordinal`."
            );
            return Err(Error::data(message).in_column(name));
        }
        for ((field, x), learned) in fields.iter().zip(keys).zip(learned) {
            let prefix = format!("{}{}_", field.name, self.suffix.as_deref().unwrap_or_default());
            let flags = match learned {
                Some(learned) => self.flags(table, field, x, &learned, &prefix)?,
                None => {
                    let node = table.pending(&[x], Type::Float);
                    vec![Field {
                        name: prefix,
                        ..table.made(field, node, Form::Flags, format!("one_hot({})", field.argument()))
                    }]
                }
            };
            table.spread(field, self.suffix.is_some() || table.is_kept(&field.name), flags);
        }
        Ok(())
    }
}
