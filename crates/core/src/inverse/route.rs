//! How far back one output column can go, and that in words.

use std::fmt;

use serde::Serialize;

use crate::plan::{Field, Link, Trail, Undo, identifier};
use crate::recipe::Recipe;
use crate::types::Type;

/// A formula that names its argument twice would double at each step.
const LONGEST_FORMULA: usize = 2000;

pub struct Route<'a> {
    /// The steps that can be undone, latest first.
    pub links: Vec<&'a Link>,
    /// The step that can't.
    pub stop: Option<&'a Link>,
    /// The column that it was made from.
    pub origin: &'a str,
}

/// The way back from an output column.
#[derive(Clone, Debug, Serialize)]
pub struct Inverse {
    /// The column that comes back. `None` if a step on the way can't be undone.
    pub column: Option<String>,
    /// As far back as it goes.
    pub formula: String,
    /// What doesn't come back, each with its step.
    pub losses: Vec<String>,
}

impl<'a> Route<'a> {
    pub fn of(field: &'a Field) -> Self {
        let (mut links, mut stop, mut trail, mut ty) = (Vec::new(), None, &field.trail, field.ty);
        loop {
            let link = match trail {
                Trail::Start(origin) => return Self { links, stop, origin },
                Trail::Step(link) => &**link,
            };
            let earlier = match link.undo {
                Undo::Needless => Some(ty),
                Undo::Floats(..) if ty.is_number() => Some(Type::Float),
                Undo::Codes(..) | Undo::Flag(..) if ty.is_number() || ty == Type::Boolean => Some(link.levels_type()),
                _ => None,
            };
            match earlier.filter(|_| stop.is_none()) {
                Some(earlier) => {
                    links.push(link);
                    ty = earlier;
                }
                None => _ = stop.get_or_insert(link),
            }
            trail = &link.before;
        }
    }

    pub fn losses(&self, recipe: &Recipe) -> Vec<String> {
        let blurs = self
            .links
            .iter()
            .filter_map(|link| Some(format!("{} loses information: {}", link.label(recipe), link.loss?)));
        blurs
            .chain(self.stop.map(|link| format!("{} loses information, and can't be undone", link.label(recipe))))
            .collect()
    }

    /// `None` for a column that is as it began.
    pub fn explain(&self, name: &str, recipe: &Recipe) -> Option<Inverse> {
        if self.links.is_empty() && self.stop.is_none() && self.origin == name {
            return None;
        }
        let mut formula = identifier(name);
        for link in &self.links {
            let template = match &link.undo {
                Undo::Floats(_, template) => template,
                Undo::Codes(..) => "level_of({})",
                Undo::Flag(..) => "level_of({}, …)",
                Undo::Needless | Undo::Impossible => continue,
            };
            formula = substitute(template, if formula.len() > LONGEST_FORMULA { "…" } else { &formula });
        }
        Some(Inverse { column: self.stop.is_none().then(|| self.origin.into()), formula, losses: self.losses(recipe) })
    }
}

/// Brackets a compound `argument` unless it is the whole of a function's.
fn substitute(template: &str, argument: &str) -> String {
    let mut depth = 0;
    let is_compound = !argument.starts_with('`') || !argument.ends_with('`');
    let is_compound = is_compound
        && argument.chars().any(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0 && c == ' '
        });
    let mut pieces = template.split("{}");
    let first = pieces.next().unwrap_or_default().to_string();
    pieces.fold(first, |text, rest| {
        let stands_alone = (text.ends_with('(') || text.ends_with(", ")) && rest.starts_with([')', ',']);
        if is_compound && !stands_alone {
            format!("{text}({argument}){rest}")
        } else {
            format!("{text}{argument}{rest}")
        }
    })
}

impl Link {
    /// As in "step 2 (log)".
    pub fn label(&self, recipe: &Recipe) -> String {
        self.step.map_or_else(String::new, |step| format!("step {} ({})", step + 1, recipe.steps()[step].name))
    }

    /// A column that had no values is encoded as text.
    pub fn levels_type(&self) -> Type {
        if self.ty == Type::Null { Type::Text } else { self.ty }
    }
}

impl fmt::Display for Inverse {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let formula = self.column.as_ref().map(|column| format!("{column} = {}", self.formula));
        write!(f, "{}", formula.iter().chain(&self.losses).map(String::as_str).collect::<Vec<_>>().join("; "))
    }
}
