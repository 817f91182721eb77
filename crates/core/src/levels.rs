//! A learned list of values, or of combinations of values, in which rows are looked up.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::column::Column;
use crate::keys::{Keys, key_at};
use crate::simd;
use crate::types::{Type, Value};

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Levels(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    /// How many values make one level.
    width: usize,
    values: Vec<Value>,
    index: OnceLock<Keys>,
}

impl Levels {
    pub fn new(values: Vec<Value>) -> Self {
        Self::combinations(1, values)
    }

    /// Each run of `width` values is a level.
    pub fn combinations(width: usize, values: Vec<Value>) -> Self {
        Self(Arc::new(Inner { width, values, index: OnceLock::new() }))
    }

    pub fn values(&self) -> &[Value] {
        &self.0.values
    }

    pub fn len(&self) -> usize {
        self.0.values.len() / self.0.width
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The same levels as values of `ty`. A fitted file holds dates and times as text.
    pub fn as_type(&self, ty: Type) -> Self {
        if self.values().iter().all(|value| value.ty() == ty || value.ty() == Type::Null) {
            return self.clone();
        }
        Self::new(self.values().iter().map(|value| value.to_type(ty).unwrap_or_default()).collect())
    }

    /// Readies the levels for looking up columns of these types.
    pub fn index(&self, types: &[Type]) {
        self.0.index.get_or_init(|| {
            let mut columns: Vec<_> = types.iter().map(|&ty| Column::new(ty)).collect();
            for level in self.values().chunks_exact(types.len()) {
                for ((value, column), &ty) in level.iter().zip(&mut columns).zip(types) {
                    if value.ty() == ty {
                        column.push(value)
                    } else {
                        column.push(&value.to_type(ty).unwrap_or_default())
                    }
                }
            }
            Keys::of_rows(&columns.iter().collect::<Vec<_>>())
        });
    }

    pub fn positions(&self, columns: &[&Column], out: &mut Vec<f64>) {
        let keys = self.0.index.get().expect("indexed when the lookup was planned");
        out.clear();
        if columns[0].len() == 1 {
            return out.push(keys.get(key_at(columns, 0, &mut Vec::new())).map_or(f64::NAN, f64::from));
        }
        let mut positions = Vec::new();
        keys.get_each(columns, &mut positions, u32::MAX);
        // A signed number converts more quickly.
        simd::map(&positions, out, |at| if at == u32::MAX { f64::NAN } else { f64::from(at as i32) });
    }
}

impl PartialEq for Levels {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.0.width == other.0.width && self.values() == other.values())
    }
}

impl Eq for Levels {}

impl Hash for Levels {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.len(), self.values().first()).hash(state);
    }
}

impl Serialize for Levels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.width {
            1 => serializer.collect_seq(self.values()),
            width => serializer.collect_seq(self.values().chunks(width)),
        }
    }
}

impl<'de> Deserialize<'de> for Levels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a list of levels")]
        enum Stored {
            Single(Vec<Value>),
            Combined(Vec<Vec<Value>>),
        }

        Ok(match Stored::deserialize(deserializer)? {
            Stored::Single(values) => Self::new(values),
            Stored::Combined(levels) => Self::combinations(levels[0].len().max(1), levels.concat()),
        })
    }
}
