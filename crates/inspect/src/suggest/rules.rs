//! The rules of thumb.

use std::collections::HashSet;

use arrow_schema::Schema;
use indexmap::IndexMap;
use samefit_core::{AMBIGUOUS_KEY, Type};
use serde_json::json;

use super::signs::{self, Series};
use super::yaml::Steps;
use crate::evidence::share;
use crate::examine::Examined;
use crate::profile::{Column, Kind, Verdict};
use crate::words::{amount, percent, sql_name};

/// Shares of a column that are missing. Under the first, random gaps cost their rows, up to that share of the table.
const FEW: f64 = 0.05;
const FLAGGED: f64 = 0.2;
const UNTRUSTED: f64 = 0.3;
const USELESS: f64 = 0.8;
const SKEWED: f64 = 1.0;
const EXACT_IN_FLOATS: f64 = (1u64 << 53) as f64;
/// Numbers of levels.
const ALL_FLAGS: u64 = 20;
const COMMON_FLAGS: u64 = 100;

#[derive(Default)]
pub struct Advice {
    pub warnings: Vec<String>,
    pub kept: IndexMap<String, &'static str>,
    pub needs_zone: bool,
    pub has_infinities: bool,
    /// Columns whose gaps were sentinels, and so may mean something.
    pub flagged: HashSet<usize>,
    pub casts: Steps,
    flags: Steps,
    drops: Steps,
    rows: Steps,
    derived: Steps,
    series: Steps,
    fills: Steps,
    shapes: Steps,
    encodings: Steps,
    scalings: Steps,
    /// The share of the fit's rows that may still be dropped.
    spare: f64,
    /// The names in use.
    taken: HashSet<String>,
}

/// What the rules know of a table.
struct Setting<'a> {
    examined: &'a Examined,
    target: Option<usize>,
    groupings: Vec<(usize, Vec<u16>)>,
    series: Vec<Series>,
}

fn is_feature(column: &Column) -> bool {
    matches!(column.kind, Kind::Number | Kind::Category) && column.missing_rate() <= USELESS
}

/// The sampled rows that have a label, and every amount whose gaps go to quarantine.
fn fitted_rows(examined: &Examined, target: Option<usize>) -> Vec<usize> {
    let is_needed = |(at, column): &(usize, &Column)| {
        Some(*at) == target || (signs::is_money(column) && column.missing_rate() <= UNTRUSTED)
    };
    let needed: Vec<_> =
        examined.columns.iter().enumerate().filter(is_needed).map(|(at, _)| &examined.sample.columns[at]).collect();
    (0..examined.sample.weights.len()).filter(|&row| !needed.iter().any(|cells| cells.is_missing(row))).collect()
}

fn gaps(column: &Column) -> String {
    let verdict = column.gap.as_ref().map(|gap| format!(", which {}", gap.describe())).unwrap_or_default();
    format!("{} missing{verdict}", percent(column.missing_rate()))
}

impl Advice {
    pub fn stages(&self) -> [&Steps; 10] {
        let Self { casts, flags, drops, rows, derived, series, fills, shapes, encodings, scalings, .. } = self;
        [casts, flags, drops, rows, derived, series, fills, shapes, encodings, scalings]
    }

    pub fn give(&mut self, examined: &Examined, target: Option<usize>, schema: &Schema) {
        let columns = &examined.columns;
        (self.spare, self.taken) = (FEW, columns.iter().map(|column| column.name.clone()).collect());
        let is_ambiguous = |at: usize| schema.field(at).metadata().contains_key(AMBIGUOUS_KEY);
        let is_huge = |at: usize| {
            Type::may_overflow(schema.field(at).data_type())
                && columns[at].numbers.as_ref().is_some_and(|numbers| numbers.max >= EXACT_IN_FLOATS)
        };
        let fitted_rows = fitted_rows(examined, target);
        let is_unfitted = |at: usize| fitted_rows.iter().all(|&row| examined.sample.columns[at].is_missing(row));
        let is_grouping = |at: usize| {
            let is_usable = !is_ambiguous(at) && !is_huge(at) && !is_unfitted(at);
            Some(at) != target && is_feature(&columns[at]) && !signs::is_money(&columns[at]) && is_usable
        };
        let has_gaps = columns.iter().any(|column| column.missing > 0 && column.kind == Kind::Number);
        let series = if has_gaps { Series::find(examined, target) } else { Vec::new() };
        let setting = Setting { examined, target, groupings: examined.groupings(is_grouping), series };
        for (at, column) in columns.iter().enumerate() {
            let name = &column.name;
            let mut keep = |why| _ = self.kept.insert(name.clone(), why);
            match column.kind {
                _ if Some(at) == target => {
                    if column.missing > 0 {
                        let reason = format!("{} with no label can't teach anything", amount(column.missing, "row"));
                        self.rows.add("drop_missing", json!({"when": "fit"}), name, reason);
                    }
                }
                _ if is_ambiguous(at) => keep("can be read in two ways, until `read` gives `date_order` or `decimal`"),
                _ if is_huge(at) => keep("integers too large for a step, which are probably ids"),
                Kind::Other => keep("of a type that can only pass through"),
                Kind::Empty => self.drops.add("drop", json!({}), name, "no values"),
                Kind::Constant => {
                    if (FEW..=USELESS).contains(&column.missing_rate()) {
                        self.flag(column, "one value, so only its gaps tell anything");
                    }
                    self.drops.add("drop", json!({}), name, "constant");
                }
                Kind::Id => keep("an id, or text that is mostly unique, so not a feature"),
                _ if column.missing_rate() > USELESS => {
                    if self.flagged.contains(&at)
                        || column.gap.as_ref().is_some_and(|gap| gap.verdict == Verdict::Depends)
                    {
                        self.flag(column, "whether it is there may still tell something");
                    }
                    self.drops.add(
                        "drop",
                        json!({}),
                        name,
                        format!("{} missing, too much to use", percent(column.missing_rate())),
                    );
                }
                _ if is_unfitted(at) => {
                    self.drops.add("drop", json!({}), name, "no values in the rows that are fitted")
                }
                Kind::Time if column.ty == Type::Text => keep("times as text; parse them to get features"),
                Kind::Time => self.calendar(column),
                Kind::Number => self.number(&setting, at),
                Kind::Category => self.category(&setting, at),
            }
        }
    }

    /// Whether a step may add a column of this name.
    fn claim(&mut self, name: String) -> bool {
        self.taken.insert(name)
    }

    fn flag(&mut self, column: &Column, reason: &str) {
        if self.claim(format!("{}_missing", column.name)) {
            self.flags.add("flag_missing", json!({}), &column.name, reason);
        }
    }

    fn calendar(&mut self, column: &Column) {
        self.kept.insert(column.name.clone(), "a time, whose calendar gives the features");
        let day = if column.ty == Type::Date { 1.0 } else { samefit_core::time::DAY as f64 };
        let days = column.numbers.as_ref().map_or(0.0, |numbers| (numbers.max - numbers.min) / day);
        let has_hours = column
            .numbers
            .as_ref()
            .is_some_and(|numbers| numbers.quantiles.values().any(|time| time % (day / 2.0) != 0.0));
        let cycles = [
            ("hour", 24, column.ty != Type::Date && has_hours),
            ("dayofweek", 7, days >= 7.0),
            ("month", 12, days >= 180.0),
        ];
        for (function, period, _) in cycles.into_iter().filter(|&(.., is_spanned)| is_spanned) {
            let name = format!("{}_{function}", column.name);
            if ["", "_sin", "_cos"].into_iter().all(|end| self.claim(format!("{name}{end}"))) {
                self.needs_zone |= column.ty == Type::Instant;
                self.derived.add(
                    "derive",
                    json!({&name: format!("{function}({})", sql_name(&column.name))}),
                    &column.name,
                    format!("its {function}"),
                );
                self.fills.add("impute", json!({}), &name, "filled in case a row has no time");
                self.encodings.add(
                    "cyclic",
                    json!({"period": period}),
                    &name,
                    "a cycle, whose end lies next to its start",
                );
            }
        }
    }

    fn number(&mut self, setting: &Setting, at: usize) {
        let column = &setting.examined.columns[at];
        let (name, rate) = (&column.name, column.missing_rate());
        let Some(numbers) = &column.numbers else { return self.drops.add("drop", json!({}), name, "no finite values") };
        self.has_infinities |= column.infinite > 0;
        if !signs::is_money(column) {
            self.fill(setting, at);
        } else if rate > UNTRUSTED {
            self.flag(column, "whether there is an amount may tell something");
            return self.drops.add(
                "drop",
                json!({}),
                name,
                format!("money is never filled, and {} is too much to quarantine", percent(rate)),
            );
        } else if column.missing > 0 {
            let rule = json!({"where": format!("{} is not null", sql_name(name)), "invalid": "quarantine"});
            self.rows.add(
                "require",
                rule,
                name,
                format!("money is never filled, so its {} go to quarantine", amount(column.missing, "gap")),
            );
            if self.warnings.is_empty() {
                self.warnings.push(
                    "Some rows go to quarantine: run it with `--rejects FILE`, or in Python with `recipe.run`.".into(),
                );
            }
        }
        let skewness = numbers.skewness.unwrap_or_default();
        if column.distinct > 10 && (skewness > SKEWED || (numbers.negatives > 0 && skewness < -SKEWED)) {
            let (kind, values) = match (numbers.negatives, numbers.zeros) {
                (0, 0) => ("ln", "all positive"),
                (0, _) => ("log1p", "with zeros"),
                _ => ("signed", "with negatives"),
            };
            let (mut options, mut reason) = (json!({"kind": kind}), format!("skewness {skewness:.1}, {values}"));
            let is_sparse = share(numbers.zeros, column.present) > 0.5;
            let is_linear =
                setting.target.is_some_and(|target| signs::is_better_unlogged(setting.examined, at, target));
            if (is_sparse || is_linear) && self.claim(format!("{name}_log")) {
                options["suffix"] = "_log".into();
                reason += if is_sparse {
                    "; mostly zeros, so the plain values stay too"
                } else {
                    "; the plain values follow the target better, so they stay too"
                };
                self.scalings.add("scale", json!({}), &format!("{name}_log"), SCALED);
            }
            self.shapes.add("log", options, name, reason);
        }
        self.scalings.add("scale", json!({}), name, SCALED);
    }

    fn fill(&mut self, setting: &Setting, at: usize) {
        let Setting { examined, groupings, series, .. } = setting;
        let column = &examined.columns[at];
        let (name, rate) = (&column.name, column.missing_rate());
        if column.missing == 0 {
            return self.fills.add("impute", json!({}), name, "no gaps now, and filled if later rows have some");
        }
        let is_telling =
            self.flagged.contains(&at) || column.gap.as_ref().is_some_and(|gap| gap.verdict == Verdict::Depends);
        if rate > UNTRUSTED {
            self.flag(column, &format!("{}. That is too much to trust a fill", gaps(column)));
            return self.fills.add("impute", json!({}), name, "the fill only holds the place, and the flag says so");
        }
        if rate > FLAGGED || is_telling {
            self.flag(column, &format!("{} missing, and the gap itself may tell something", percent(rate)));
        }
        if let Some(series) = series.iter().find(|series| series.suits(examined, at)) {
            let (time, entity) =
                (&examined.columns[series.time].name, series.entity.map(|at| &examined.columns[at].name));
            let within = entity.map(|entity| format!(" of the same `{entity}`")).unwrap_or_default();
            let options = json!({"by": entity.into_iter().collect::<Vec<_>>(), "order_by": time, "ties": "any"});
            self.series.add(
                "fill",
                options,
                name,
                format!("{} missing in a time series, so it takes the last value{within}", percent(rate)),
            );
            return self.fills.add("impute", json!({}), name, "for the gaps before a series' first value");
        }
        if rate < FEW && !is_telling && rate <= self.spare {
            self.spare -= rate;
            self.rows.add(
                "drop_missing",
                json!({"when": "fit"}),
                name,
                format!("{}. So few rows can be left out of the fit", gaps(column)),
            );
            return self.fills.add("impute", json!({}), name, "later rows can't be left out, so their gaps are filled");
        }
        match examined.best_grouping(at, groupings) {
            Some((by, score)) => {
                let by = &examined.columns[by].name;
                let reason = format!("{}. Filled by `{by}`, which explains {} of it", gaps(column), percent(score));
                self.fills.add("impute", json!({"by": by}), name, reason);
            }
            None => {
                self.fills.add("impute", json!({}), name, format!("{}. No group explains its values", gaps(column)))
            }
        }
    }

    fn category(&mut self, setting: &Setting, at: usize) {
        let column = &setting.examined.columns[at];
        let is_random = column.gap.as_ref().is_none_or(|gap| gap.verdict != Verdict::Depends);
        // Flags give gaps a level of their own, which is truer than a fill where they mean something.
        let is_level = column.ty == Type::Text
            && column.distinct <= COMMON_FLAGS
            && (!is_random || column.missing_rate() > UNTRUSTED);
        if !is_level {
            self.fill(setting, at);
        }
        let (name, levels) = (&column.name, amount(column.distinct, "level"));
        let gaps = if is_level { format!("; {}, so a gap is a level of its own", gaps(column)) } else { String::new() };
        match column.distinct {
            _ if column.ty == Type::Boolean => {}
            count if count <= ALL_FLAGS && !is_level => {
                self.encodings.add("one_hot", json!({}), name, "few levels, so a flag for each")
            }
            count if count <= ALL_FLAGS => self.encodings.add("one_hot", json!({}), name, format!("{levels}{gaps}")),
            ..=COMMON_FLAGS => {
                let least = (setting.examined.rows / 1000).clamp(2, 50);
                self.encodings.add(
                    "one_hot",
                    json!({"min_count": least}),
                    name,
                    format!("{levels}, so the rare ones share a flag{gaps}"),
                );
            }
            _ => {
                let other = if setting.target.is_some() { ". `target_encode` may do better" } else { "" };
                self.encodings.add("frequency", json!({}), name, format!("{levels}, too many for flags{other}"));
                self.scalings.add("scale", json!({}), name, SCALED);
            }
        }
    }
}

const SCALED: &str = "on one scale, as linear models and distances need";
