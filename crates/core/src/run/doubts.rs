//! The inputs of an import whose types its source didn't say, as single rows settle them.

use super::row::Given;
use crate::error::Result;
use crate::fitted::Fitted;
use crate::types::{Type, Value};

pub struct Doubts {
    /// The fit as it was saved.
    saved: Fitted,
    /// The rows' columns.
    names: Vec<String>,
    inputs: Vec<Doubt>,
}

struct Doubt {
    position: usize,
    guess: Type,
    /// What the program takes it for.
    ty: Type,
}

impl Doubts {
    pub fn of(fitted: &Fitted, names: &[&str]) -> Option<Self> {
        let doubtful = names.iter().enumerate().filter(|(_, name)| !fitted.alternatives(name).is_empty());
        let typed = doubtful.filter_map(|(position, name)| Some((position, *fitted.inputs().get(*name)?)));
        let inputs: Vec<_> = typed.map(|(position, ty)| Doubt { position, guess: ty, ty }).collect();
        let names = || names.iter().map(|name| name.to_string()).collect();
        (!inputs.is_empty()).then(|| Self { saved: fitted.clone(), names: names(), inputs })
    }

    /// Gives each input the type of its value, where the guess can't hold that. If one changes, calls `bind` with the
    /// fit that has those types.
    pub fn settle<'a, T>(
        &mut self,
        get: &mut impl FnMut(usize) -> Result<Given<'a>>,
        bind: impl FnOnce(&Fitted, &[&str]) -> Result<T>,
    ) -> Result<Option<T>> {
        let wanted = |&Doubt { position, guess, ty }: &Doubt| {
            Ok(match get(position)?.into_value() {
                Value::Null => ty,
                value if value.to_type(guess).is_some() => guess,
                value if self.saved.alternatives(&self.names[position]).contains(&value.ty()) => value.ty(),
                _ => guess,
            })
        };
        let types: Vec<_> = self.inputs.iter().map(wanted).collect::<Result<_>>()?;
        if self.inputs.iter().map(|doubt| &doubt.ty).eq(&types) {
            return Ok(None);
        }
        let named = self.inputs.iter().map(|doubt| &self.names[doubt.position]).zip(types.iter().copied());
        let bound = bind(&self.saved.typed_as(named)?, &self.names.iter().map(String::as_str).collect::<Vec<_>>())?;
        self.inputs.iter_mut().zip(types).for_each(|(doubt, ty)| doubt.ty = ty);
        Ok(Some(bound))
    }
}
