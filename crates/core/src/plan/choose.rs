//! Resolves a step's `columns`.

use std::collections::HashSet;

use super::{Field, Form, Table};
use crate::error::{Error, Result, each};
use crate::recipe::{Columns, Family, Selector};
use crate::types::Type;

/// The columns that a step works on.
#[derive(Clone, Copy)]
pub struct Suits<'a> {
    /// The types that it takes when it isn't told which.
    pub usual: &'a dyn Fn(Type) -> bool,
    /// The types that it can take.
    pub able: &'a dyn Fn(Type) -> bool,
    /// What it takes, as in "this step needs {}".
    pub needs: &'a str,
    /// Whether a selector picks booleans, flags and codes too.
    pub marks: bool,
}

impl Suits<'_> {
    pub const ANY: Self = Self { usual: &|_| true, able: &|_| true, needs: "", marks: false };
    pub const NUMBERS: Self = Self {
        usual: &|ty| Family::Number.holds(ty),
        able: &|ty| Family::Number.holds(ty) || ty == Type::Boolean,
        needs: "numbers",
        marks: false,
    };
    pub const PLAIN: Self = Self { usual: &|ty| ty != Type::Other, needs: "plain values", ..Self::CATEGORIES };
    pub const CATEGORIES: Self =
        Self { usual: &|ty| ty == Type::Text, able: &|ty| ty != Type::Other, needs: "categories", marks: false };
}

impl Table<'_> {
    /// The named columns in the order given, or the selected ones in the table's.
    pub fn choose(&mut self, columns: &Columns, suits: Suits) -> Result<Vec<Field>> {
        match columns {
            Columns::Named(names) => self.named(names, suits),
            Columns::Selected(selector) => self.selected(selector, suits),
        }
    }

    pub fn named(&mut self, names: &[String], suits: Suits) -> Result<Vec<Field>> {
        let spelt = |name: &String| self.flags_named(name).unwrap_or_else(|| vec![name.clone()]);
        let (names, mut seen): (Vec<_>, _) = (names.iter().flat_map(spelt).collect(), HashSet::new());
        each(names.iter().filter(|name| seen.insert(*name)), |name| {
            let field = self.field(name)?;
            if (suits.able)(field.ty) {
                return Ok(field);
            }
            let advice = match self.strays(&field) {
                Some(strays) => strays,
                None if field.ty == Type::Text => {
                    "If it holds numbers, `cast` it first. If it holds categories, encode it."
                }
                None if field.ty == Type::Other => "Convert it before samefit reads it: a UUID, say, to text.",
                None => "Make a column that suits with `derive` or `cast`.",
            };
            let message = format!("`{name}` is {}, and this step needs {}. {advice}", field.ty, suits.needs);
            Err(Error::recipe(message).in_column(name))
        })
    }

    fn selected(&mut self, selector: &Selector, suits: Suits) -> Result<Vec<Field>> {
        let Selector { family, matches, except } = selector;
        each(except.iter(), |name| self.field(name))?;
        let except: HashSet<_> = except.iter().collect();
        let is_wanted = |field: &&Field| {
            !except.contains(&field.name) && matches.as_ref().is_none_or(|pattern| pattern.is_match(&field.name))
        };
        let mut fields: Vec<Field> = self.fields().into_iter().filter(is_wanted).cloned().collect();
        fields.retain(|field| !self.is_protected(field));
        if family.is_some() || !(suits.usual)(Type::Other) {
            each(&fields, |field| {
                self.strays(field).map_or(Ok(()), |strays| Err(Error::data(strays).in_column(&field.name)))
            })?;
        }
        let takes = if family.is_some() || matches.is_some() { suits.able } else { suits.usual };
        fields.retain(|field| {
            let is_mark = field.form != Form::Plain || (field.ty == Type::Boolean && *family != Some(Family::Boolean));
            takes(field.ty) && family.is_none_or(|family| family.holds(field.ty)) && (suits.marks || !is_mark)
        });
        match matches {
            Some(pattern) if fields.is_empty() && !self.has_unknown_flags() => {
                Err(Error::recipe(format!("No column that this step can take matches `{pattern}`.")))
            }
            _ => Ok(fields),
        }
    }

    /// Keeps an expression or a cast from guessing what the reader wouldn't.
    pub(super) fn refuse_ambiguous(&self, field: &Field) -> Result<()> {
        let is_ambiguous = field.untouched(self.graph).is_some_and(|input| self.inputs.ambiguous.contains(input));
        let doubt = self.strays(field).filter(|_| is_ambiguous);
        doubt.map_or(Ok(()), |doubt| Err(Error::data(doubt).in_column(&field.name)))
    }

    /// What the reader said of a column of numbers with some stray text, if no step has dealt with it.
    fn strays(&self, field: &Field) -> Option<&str> {
        let input = field.untouched(self.graph).filter(|_| field.ty == Type::Text)?;
        self.inputs.strays.get(input).map(String::as_str)
    }
}
