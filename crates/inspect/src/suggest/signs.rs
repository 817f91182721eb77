//! What names and the sample tell of a column's part in a table.

use std::collections::HashSet;

use samefit_core::{Type, Value};

use crate::cells::Cells;
use crate::cut::Cut;
use crate::examine::Examined;
use crate::profile::{Column, Kind};
use crate::words;

const MONEY: [&str; 28] = [
    "dollar", "money", "sale", "wage", "amount", "amt", "balance", "charge", "cost", "debt", "deposit", "fare", "fee",
    "paid", "pay", "payment", "premium", "price", "profit", "refund", "revenue", "salary", "spend", "spent", "tax",
    "usd", "eur", "gbp",
];
/// With one of these, a name is about money without being an amount of it.
const NOT_MONEY: [&str; 16] = [
    "count", "num", "number", "n", "rate", "ratio", "pct", "percent", "share", "day", "month", "year", "type", "code",
    "id", "score",
];
const MOST_ENTITIES: usize = 20;

pub fn is_money(column: &Column) -> bool {
    let words = words::of_name(&column.name);
    let is_among =
        |word: &String, list: &[&str]| list.contains(&word.as_str()) || list.contains(&word.trim_end_matches('s'));
    let is_about = [words.first(), words.last()].into_iter().flatten().any(|word| is_among(word, &NOT_MONEY));
    column.ty.is_number() && column.distinct > 2 && !is_about && words.iter().any(|word| is_among(word, &MONEY))
}

/// Whether text is numbers, but for sentinels and a stray word in a hundred. Leading zeros and few levels speak for codes.
pub fn spells_numbers(column: &Column, cells: &Cells) -> bool {
    let is_number = |text: &str| {
        let is_code =
            text.starts_with('+') || (text.starts_with('0') && text[1..].starts_with(|c: char| c.is_ascii_digit()));
        !is_code && text.len() < 19 && text.parse::<f64>().is_ok_and(f64::is_finite)
    };
    let is_sentinel =
        |text: &str| column.sentinels.iter().any(|(value, _)| matches!(value, Value::Text(word) if word == text));
    let texts = || cells.values.texts().iter().flatten().filter(|text| !is_sentinel(text));
    let is_measured = || !column.sentinels.is_empty() || texts().any(|text| text.contains('.'));
    let is_stray = |text: &&str| text.trim().parse::<f64>().is_err();
    let is_numeric = || {
        texts().filter(is_stray).count() * 100 <= texts().count()
            && texts().all(|text| is_stray(&text) || is_number(text.trim()))
    };
    column.ty == Type::Text && column.distinct > 5 && is_numeric() && is_measured()
}

/// The share of the target's variation that a column explains by itself.
pub fn gives_away(examined: &Examined, column: usize, target: usize) -> f64 {
    let (own, rows) = (&examined.columns[column], examined.sample.weights.iter().sum::<f64>());
    let cut = match own.kind {
        Kind::Number | Kind::Time if own.numbers.is_some() => {
            Cut::evenly(&examined.sample.spread(column), (rows as usize / 10).clamp(2, 200))
        }
        _ => own.level_cut(),
    };
    examined.explained(target, (&cut.codes(&examined.sample.columns[column]), cut.classes()))
}

/// Whether a column as it is follows a numeric or two-level target more closely than its log does.
pub fn is_better_unlogged(examined: &Examined, column: usize, target: usize) -> bool {
    let (sample, labels) = (&examined.sample, &examined.sample.columns[target]);
    let label = |row: usize| labels.numbers().get(row).copied().unwrap_or(f64::from(examined.codes[target][row]));
    let closeness = |shape: fn(f64) -> f64| {
        let rows = sample.columns[column]
            .numbers()
            .iter()
            .enumerate()
            .filter(|(row, x)| x.is_finite() && !labels.is_missing(*row));
        let points: Vec<_> = rows.map(|(row, &x)| (shape(x), label(row), sample.weights[row])).collect();
        let mean = |f: &dyn Fn(f64, f64) -> f64| {
            points.iter().map(|&(x, y, w)| f(x, y) * w).sum::<f64>() / points.iter().map(|p| p.2).sum::<f64>()
        };
        let (mx, my) = (mean(&|x, _| x), mean(&|_, y| y));
        mean(&|x, y| (x - mx) * (y - my)).powi(2) / mean(&|x, _| (x - mx).powi(2)) / mean(&|_, y| (y - my).powi(2))
    };
    let is_ordered = examined.columns[target].ty.is_number() || examined.columns[target].distinct == 2;
    is_ordered && closeness(|x| x) > closeness(|x| x.abs().ln_1p().copysign(x)) + 0.002
}

/// A table whose rows follow each of its entities through time.
pub struct Series {
    pub time: usize,
    pub entity: Option<usize>,
    /// Whether most entities have a row at most times.
    is_panel: bool,
    /// The sampled rows of one entity that follow each other.
    neighbours: Vec<(usize, usize)>,
}

impl Series {
    /// The ways to see a table so: those in which no entity has two rows at one time.
    pub fn find(examined: &Examined, target: Option<usize>) -> Vec<Self> {
        let columns = || examined.columns.iter().enumerate().filter(|&(at, _)| Some(at) != target);
        let times = columns()
            .filter(|(_, column)| column.kind == Kind::Time && column.ty.is_time() && column.missing == 0)
            .take(2);
        let is_key = |column: &Column| column.kind == Kind::Id || column.ty == Type::Text || column.ty == Type::Integer;
        let mut keys: Vec<_> = columns()
            .filter(|(_, c)| is_key(c) && c.missing == 0 && (2..=examined.rows / 3).contains(&c.distinct))
            .collect();
        keys.sort_by_key(|(_, column)| (column.kind == Kind::Number, column.distinct));
        let entities = || keys.iter().take(MOST_ENTITIES).map(|&(at, _)| Some(at)).chain([None]);
        times.flat_map(|(time, _)| entities().filter_map(move |entity| Self::of(examined, time, entity))).collect()
    }

    fn of(examined: &Examined, time: usize, entity: Option<usize>) -> Option<Self> {
        let (sample, columns) = (&examined.sample, &examined.columns);
        let key = |row: usize| (entity.map(|at| sample.columns[at].value(row)), sample.columns[time].value(row));
        let mut seen = HashSet::new();
        (0..sample.weights.len()).all(|row| seen.insert(key(row))).then_some(())?;
        let mut rows: Vec<_> = (0..sample.weights.len()).map(|row| (key(row), row)).collect();
        rows.sort_unstable();
        let neighbours =
            rows.windows(2).filter(|pair| pair[0].0.0 == pair[1].0.0).map(|pair| (pair[0].1, pair[1].1)).collect();
        let cells = entity.map(|at| columns[at].distinct as f64 * columns[time].distinct as f64);
        let is_panel = cells.is_some_and(|cells| {
            (cells / 2.0..=cells * 1.1).contains(&(examined.rows as f64))
                && 2 * columns[time].distinct <= examined.rows + 1
        });
        Some(Self { time, entity, is_panel, neighbours })
    }

    /// Whether a column's last value is a fair guess of its next.
    pub fn suits(&self, examined: &Examined, column: usize) -> bool {
        let (values, spread) = (examined.sample.columns[column].numbers(), examined.columns[column].deviation());
        let Some(spread) = spread.filter(|_| Some(column) != self.entity) else { return false };
        let steps: Vec<_> = self
            .neighbours
            .iter()
            .map(|&(a, b)| ((values[a] - values[b]) / spread).powi(2))
            .filter(|x| x.is_finite())
            .collect();
        // Under 1, the last value is nearer to the next than the mean is.
        self.is_panel || (steps.len() >= 30 && steps.iter().sum::<f64>() < steps.len() as f64)
    }
}
