use std::fmt::Display;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Step;
use super::levels::{Counted, Lumping, OnUnseen, Ties, listed};
use crate::error::{Error, Result, each};
use crate::expr::Function;
use crate::graph::NodeId;
use crate::levels::Levels;
use crate::ops::{Curve, Real};
use crate::plan::{Ask, Codes, Effect, Field, Form, Halt, Suits, Table, Undo, When};
use crate::recipe::Columns;
use crate::stats::Order;
use crate::types::{Type, Value};

const MOST_COLUMNS: usize = 10_000;

/// Gives a 0 or 1 column for each level, `<column>_<level>`, in rising order; then `_other` if levels were lumped,
/// and `_missing` if the fit saw a gap.
///
/// Example: `{columns: city, min_count: 50}`
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OneHot {
    columns: Columns,
    /// The levels, in order, in place of those that the fit sees. A `null` among them is the level of a gap.
    levels: Option<Vec<Value>>,
    /// The columns hold codes from 0, and each code has a flag, seen or not: all that `ordinal` or `bin` can give, or
    /// else up to the largest of the fit.
    codes: bool,
    /// Lumps levels with fewer rows than this.
    min_count: Option<u64>,
    /// Lumps levels with less than this share of the rows.
    min_share: Option<f64>,
    /// Lumps all but this many of the commonest levels.
    max_levels: Option<usize>,
    /// Which of equally common levels `max_levels` keeps: those that come `first` (the default) or `last`.
    ties: Ties,
    /// Lumps all but the fewest levels that cover this share of the rows.
    coverage: Option<f64>,
    /// Where a gap that the fit saw goes.
    missing: Missing,
    /// Leaves out one level, which all zeros then mean. `{level: LEVEL}` says which.
    drop: Dropped,
    /// What a level that the fit didn't see gives. By default `_other` if there is one; else zeros or, if a level was
    /// dropped, an error.
    unseen: Option<Unseen>,
    /// How levels are spelt in the columns' names.
    names: Spelling,
    /// Adds the columns, named `<column><suffix>_<level>`, and leaves the source as it is.
    suffix: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Missing {
    /// To the last column.
    #[default]
    Last,
    /// It is a level like any other: it can be lumped, and comes before `_other`.
    Level,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Spelling {
    /// `1`, `true`, `other` and `missing`.
    #[default]
    Plain,
    /// `1.0` for a float, `True`, `infrequent_sklearn` and `nan`.
    Sklearn,
}

impl Spelling {
    /// `None` is the lumped levels.
    fn of(self, level: Option<&Value>) -> String {
        match (self, level) {
            (Self::Plain, None) => "other".into(),
            (Self::Plain, Some(Value::Null)) => "missing".into(),
            (Self::Sklearn, None) => "infrequent_sklearn".into(),
            (Self::Sklearn, Some(Value::Null)) => "nan".into(),
            (Self::Sklearn, Some(Value::Float(x))) => format!("{x:?}"),
            (Self::Sklearn, Some(Value::Boolean(b))) => if *b { "True" } else { "False" }.into(),
            (_, Some(level)) => level.to_string(),
        }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Dropped {
    #[default]
    None,
    First,
    Last,
    /// The first, where there would be exactly two columns.
    IfBinary,
    Level(Value),
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Unseen {
    Zeros,
    Error,
    /// Drops the row.
    Drop,
    /// Zeros, even if there is an `_other`.
    Ignore,
    /// A further column, `_unseen`.
    Column,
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

/// A column to be: its code, the end of its name, and its formula.
type Flag = (usize, String, String);

impl OneHot {
    fn learn(&self, ask: &mut Ask, x: NodeId, ty: Type, lumping: Lumping) -> Result<Learned, Halt> {
        let counted = Counted::of_categories(ask, x, &self.columns)?;
        let counted = match (&self.levels, self.missing) {
            (Some(levels), _) => counted.only(listed("levels", levels, ask.column, ty, true)?),
            (None, Missing::Level) => counted.with_missing(),
            (None, Missing::Last) => counted,
        };
        let gaps = counted.missing > 0;
        let (mut levels, lumped) = lumping.split(counted);
        levels.extend(gaps.then_some(Value::Null));
        let (other, is_strict) = (!lumped.is_empty(), !matches!(self.unseen, None | Some(Unseen::Zeros)));
        Ok(Learned { levels: Levels::new(levels), other, lumped: (other && is_strict).then(|| Levels::new(lumped)) })
    }

    /// The columns in order, and the one that is left out.
    fn layout(&self, field: &Field, learned: &Learned, codes: Option<&Codes>) -> Result<(Vec<Flag>, Option<Flag>)> {
        let (levels, value, argument) = (learned.levels.values(), field.operand(), field.argument());
        let flag = |(at, level): (usize, &Value)| {
            let formula = if *level == Value::Null {
                format!("isnull({argument})")
            } else {
                format!("{value} <=> {}", level.literal())
            };
            (at, self.names.of(codes.map_or(Some(level), |codes| codes.levels.values().get(at))), formula)
        };
        let mut flags: Vec<_> = levels.iter().enumerate().map(flag).collect();
        let is_gap_apart = self.missing == Missing::Last && self.levels.is_none();
        let named = levels.len() - usize::from(is_gap_apart && levels.last() == Some(&Value::Null));
        if learned.other {
            flags.insert(named, (levels.len(), self.names.of(None), format!("is_other_level({argument})")));
        }
        let dropped = match &self.drop {
            Dropped::None => None,
            Dropped::First => Some(0),
            Dropped::Last => Some(named.saturating_sub(1)),
            Dropped::IfBinary => (flags.len() == 2).then_some(0),
            Dropped::Level(level) => {
                let is_it = |flag: &Flag| {
                    levels.get(flag.0).is_some_and(|known| level.to_type(known.ty()).as_ref() == Some(known))
                };
                let message =
                    format!("`{}` has no column for {}, so that can't be dropped.", field.name, level.quoted());
                Some(flags.iter().position(is_it).ok_or_else(|| Error::data(message).in_column(&field.name))?)
            }
        };
        let dropped = dropped.filter(|&at| at < flags.len()).map(|at| flags.remove(at));
        if self.unseen == Some(Unseen::Column) {
            flags.push((levels.len() + 1, "unseen".into(), format!("is_unseen_level({argument})")));
        }
        Ok((flags, dropped))
    }

    fn flags(
        &self,
        table: &mut Table,
        field: &Field,
        x: NodeId,
        learned: &Learned,
        prefix: &str,
    ) -> Result<Vec<Field>> {
        let levels = learned.levels.values();
        let (flags, dropped) = self.layout(field, learned, table.codes.get(&x).filter(|_| self.codes))?;
        let mut code = table.lookup(&learned.levels, &[x]);
        let (mut unseen, mut rare) = (table.missing(code), table.missing(code));
        if let Some(lumped) = &learned.lumped {
            let position = table.lookup(lumped, &[x]);
            let not_lumped = table.missing(position);
            unseen = table.graph.call(Function::And, &[unseen, not_lumped], Type::Boolean);
            if matches!(self.unseen, Some(Unseen::Ignore | Unseen::Column)) {
                rare = table.graph.call(Function::Not, &[not_lumped], Type::Boolean);
            }
        }
        if learned.other {
            code = table.curve(Curve::Fill(Real(levels.len() as f64)), code);
            table.count(&field.name, Effect::Lumped, rare, code);
        }
        if self.unseen == Some(Unseen::Column) || (self.unseen == Some(Unseen::Ignore) && learned.other) {
            code = table.unless(code, unseen, (levels.len() + 1) as f64);
        }
        let action = match self.unseen {
            Some(Unseen::Error) => Some(OnUnseen::Refuse("Set `unseen: zeros` or `unseen: drop` to let them by.")),
            Some(Unseen::Drop) => Some(OnUnseen::Drop),
            None | Some(Unseen::Zeros) if learned.other => None,
            None if dropped.is_some() => Some(OnUnseen::Refuse(
                "All zeros would mean the dropped level. Set `unseen: zeros` to accept that, or `unseen: drop`.",
            )),
            _ => Some(OnUnseen::Count),
        };
        action.map_or(Ok(()), |action| action.apply(table, &field.name, When::Transform, unseen, x, code))?;
        let other = if table.graph[x].ty == Type::Text { Value::Text("other".into()) } else { Value::Null };
        let meaning = |&(at, ..): &Flag| levels.get(at).or((at == levels.len()).then_some(&other)).cloned();
        let meanings = flags.iter().chain(&dropped).map(|flag| meaning(flag).unwrap_or_default());
        let meanings = Levels::new(meanings.chain(dropped.is_none().then_some(Value::Null)).collect());
        let flag = |(at, (position, level, formula)): (usize, Flag)| {
            let node = table.curve(Curve::Flag(position as u32), code);
            let made = table.made(field, node, Form::Flag, formula).undone(Undo::Flag(meanings.clone(), at));
            let made = if learned.other { made.blurred("lumped levels don't come back") } else { made };
            let made =
                if self.levels.is_some() { made.blurred("levels that aren't listed don't come back") } else { made };
            Field { name: format!("{prefix}{level}"), ..made }
        };
        Ok(flags.into_iter().enumerate().map(flag).collect())
    }
}

fn learn_codes(ask: &mut Ask, x: NodeId, known: Option<usize>) -> Result<Learned, Halt> {
    let count = match known {
        Some(count) => count as f64,
        None => match ask.moments(x, Order::Range)? {
            moments if moments.count() == 0 => return Err(ask.no_values("Drop it.")),
            moments if moments.min() < 0.0 => {
                return Err(
                    Error::data(format!("`{}` holds {}, and codes start at 0.", ask.column, moments.min())).into()
                );
            }
            moments => moments.max().floor() + 1.0,
        },
    };
    if count > MOST_COLUMNS as f64 {
        return Err(too_wide(count, count, ask.column).into());
    }
    Ok(Learned { levels: Levels::new((0..count as i64).map(Value::Integer).collect()), other: false, lumped: None })
}

fn too_wide(total: impl Display, width: impl Display, name: &str) -> Error {
    let message = format!(
        "This would make {total} columns, {width} of them for `{name}`, and the limit is {MOST_COLUMNS}. Lump rare \
         levels (`min_count`, or the `lump` step), or use `hash`, `target_encode` or `ordinal`."
    );
    Error::data(message).in_column(name)
}

impl Step for OneHot {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let &Self { min_count, min_share, max_levels, ties, coverage, .. } = self;
        let lumping = Lumping { min_count, min_share, max_levels, ties, coverage }.validate()?;
        if self.codes && (lumping.is_asked_for() || self.levels.is_some()) {
            return Err(Error::recipe("`codes` gives every code a column, so it takes no `levels` and lumps nothing."));
        }
        let fields = table.choose(&self.columns, if self.codes { Suits::NUMBERS } else { Suits::CATEGORIES })?;
        let keys = each(&fields, |field| if self.codes { table.number(field) } else { table.key(field) })?;
        let learned = each(fields.iter().zip(&keys), |(field, &x)| {
            let (ty, known) = (table.graph[x].ty, table.codes.get(&x).map(|codes| codes.count));
            table.learn(&field.name, |ask| {
                if self.codes { learn_codes(ask, x, known) } else { self.learn(ask, x, ty, lumping) }
            })
        })?;
        let widths = fields
            .iter()
            .zip(&learned)
            .filter_map(|(field, learned)| Some((learned.as_ref()?.levels.len(), &field.name)));
        let total: usize = widths.clone().map(|(width, _)| width).sum();
        if let Some((width, name)) = widths.max().filter(|_| total > MOST_COLUMNS) {
            return Err(too_wide(total, width, name));
        }
        for ((field, x), learned) in fields.iter().zip(keys).zip(learned) {
            let prefix = format!("{}{}_", field.name, self.suffix.as_deref().unwrap_or_default());
            let flags = match learned {
                Some(learned) => self.flags(table, field, x, &learned, &prefix)?,
                None => {
                    let node = table.pending(&[x], Type::Float);
                    vec![Field {
                        name: prefix.clone(),
                        ..table.made(field, node, Form::Flags, format!("one_hot({})", field.argument()))
                    }]
                }
            };
            table.spread(field, self.suffix.is_some() || table.is_kept(&field.name), &prefix, flags);
        }
        Ok(())
    }
}
