//! A DataFrame's columns, as stages add to them. A vector is the columns that hold its entries.

use std::collections::{HashMap, HashSet};

use arrow_schema::{DataType, Schema};
use indexmap::IndexMap;
use samefit_core::{Error, Result, Type};

use crate::import::draft::Draft;

#[derive(Clone)]
pub struct Entry {
    /// Where the recipe has its values.
    pub column: String,
    /// What it is called as a feature.
    pub name: String,
}

struct Column {
    /// One that isn't a vector has a single entry, under its own name.
    entries: Vec<Entry>,
    is_vector: bool,
    /// Whether a stage made it, and it hasn't been left out since.
    is_made: bool,
}

pub struct Frame<'a> {
    columns: IndexMap<String, Column>,
    /// Those that the recipe has renamed, as nothing else reads them.
    moved: HashSet<String>,
    like: Option<&'a Schema>,
    /// By name in lower case, the position of the last stage that reads a column.
    last_reads: HashMap<String, usize>,
    /// Whether every column that is made is a feature.
    pub keeps_all: bool,
    /// Of the stage being translated.
    pub position: usize,
    /// Whether that stage has more inputs to read.
    pub is_midway: bool,
    /// The columns that an indexer or a bucketizer made.
    pub codes: HashSet<String>,
    /// The input that the target is made from.
    pub label: Option<String>,
}

/// These columns, with a copy in place of each that comes again or `is_shared`.
pub fn distinct<'a>(
    draft: &mut Draft,
    columns: impl Iterator<Item = &'a String>,
    is_shared: impl Fn(&str) -> bool,
) -> Vec<String> {
    let (mut seen, mut copies) = (HashSet::new(), Vec::new());
    let own = |column: &'a String| {
        if seen.insert(column) && !is_shared(column) {
            return column.clone();
        }
        let copy = draft.fresh(column);
        copies.push((column.clone(), copy.clone()));
        copy
    };
    let columns = columns.map(own).collect();
    draft.rename(copies, true);
    columns
}

impl<'a> Frame<'a> {
    pub fn new(like: Option<&'a Schema>, last_reads: HashMap<String, usize>, keeps_all: bool) -> Self {
        Self {
            columns: IndexMap::new(),
            moved: HashSet::new(),
            like,
            last_reads,
            keeps_all,
            position: 0,
            is_midway: false,
            codes: HashSet::new(),
            label: None,
        }
    }

    /// The column that Spark, which ignores case, takes `name` for. One that no stage has made is an input.
    pub fn find(&mut self, draft: &mut Draft, name: &str) -> Result<String> {
        if self.has(name) {
            return Ok(name.into());
        }
        let given = self.like.iter().flat_map(|like| like.fields()).map(|field| field.name());
        let alike = self.columns.keys().chain(given).filter(|known| known.eq_ignore_ascii_case(name));
        let name = alike.min_by_key(|known| *known != name).map_or(name, String::as_str).to_string();
        if !self.has(&name) {
            draft.add_input(&name)?;
            self.put(&name, false);
            if let Some(ty) = self.given_type(draft, &name).map(Type::of).filter(|&ty| ty != Type::Null) {
                draft.settle(&name, ty, &[]);
            }
        }
        Ok(name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.columns.contains_key(name)
    }

    /// Whether the model's input may have a column of this name.
    pub fn may_be_given(&self, name: &str) -> bool {
        self.like.is_none_or(|like| like.fields().iter().any(|field| field.name().eq_ignore_ascii_case(name)))
    }

    /// Makes any codes among these columns doubles, as Spark's are, for a stage that tells those from integers.
    pub fn as_doubles<'c>(&self, draft: &mut Draft, columns: impl IntoIterator<Item = &'c String>) {
        let codes = columns.into_iter().filter(|column| self.codes.contains(*column));
        draft.map("cast", codes.map(|column| (column.clone(), "float".into())));
    }

    /// The type that `like` gives a column's input.
    pub fn given_type(&self, draft: &Draft, column: &str) -> Option<&'a DataType> {
        Some(self.like?.field_with_name(draft.origin(column)?).ok()?.data_type())
    }

    pub fn is_vector(&self, name: &str) -> bool {
        self.columns.get(name).is_some_and(|column| column.is_vector)
    }

    pub fn entries(&mut self, draft: &mut Draft, name: &str) -> Result<Vec<Entry>> {
        let name = self.find(draft, name)?;
        Ok(self.columns[&name].entries.clone())
    }

    pub fn scalar(&mut self, draft: &mut Draft, name: &str) -> Result<String> {
        let name = self.find(draft, name)?;
        if self.is_vector(&name) {
            return Err(Error::recipe(format!("It reads the vector `{name}`, where samefit needs a plain column.")));
        }
        Ok(name)
    }

    /// Adds a column that isn't a vector.
    pub fn put(&mut self, name: &str, is_made: bool) {
        let entries = vec![Entry { column: name.into(), name: name.into() }];
        self.columns.shift_remove(name);
        self.codes.remove(name);
        self.moved.remove(name);
        self.columns.insert(name.into(), Column { entries, is_vector: false, is_made });
    }

    pub fn put_vector(&mut self, name: &str, entries: Vec<Entry>) {
        self.columns.insert(name.into(), Column { entries, is_vector: true, is_made: true });
    }

    pub fn made(&self) -> Vec<String> {
        self.columns.iter().filter(|(_, column)| column.is_made).map(|(name, _)| name.clone()).collect()
    }

    /// Says which columns a `select` gives.
    pub fn show(&mut self, is_shown: impl Fn(&str, bool) -> bool) {
        self.columns.iter_mut().for_each(|(name, column)| column.is_made = is_shown(name, column.is_made));
    }

    /// Whether the recipe still has a column of this name.
    pub fn holds(&self, column: &str) -> bool {
        !self.moved.contains(column)
    }

    /// Follows a column of the recipe that is given another name.
    pub fn follow(&mut self, old: &str, new: &str) {
        let entries = self.columns.values_mut().flat_map(|column| &mut column.entries);
        entries.filter(|entry| entry.column == old).for_each(|entry| entry.column = new.into());
    }

    /// The recipe's columns that must outlast this stage as they are.
    fn needed(&self) -> HashSet<&str> {
        let next = self.position + usize::from(!self.is_midway);
        let is_needed = |(name, column): &(&String, &Column)| {
            let is_read = self.last_reads.get(&name.to_lowercase()).is_some_and(|&last| last >= next);
            is_read || (self.keeps_all && column.is_made)
        };
        self.columns
            .iter()
            .filter(is_needed)
            .flat_map(|(_, column)| &column.entries)
            .map(|entry| entry.column.as_str())
            .collect()
    }

    /// Starts each of the `outputs` as its input, for steps to change in place.
    pub fn start(&mut self, draft: &mut Draft, inputs: &[String], outputs: &[String]) -> Result<()> {
        let inputs = inputs.iter().map(|name| self.scalar(draft, name)).collect::<Result<Vec<_>>>()?;
        let (same, pairs): (Vec<_>, Vec<_>) = inputs.iter().zip(outputs).partition(|(input, output)| input == output);
        let changed: HashSet<_> = same.into_iter().map(|(input, _)| input.as_str()).collect();
        // A vector keeps the values that it was assembled from.
        let vectors = self.columns.values_mut().filter(|column| column.is_vector);
        let mut held: Vec<_> =
            vectors.flat_map(|vector| &mut vector.entries).filter(|entry| changed.contains(&*entry.column)).collect();
        let copies = distinct(draft, held.iter().map(|entry| &entry.column), |_| true);
        held.iter_mut().zip(copies).for_each(|(entry, copy)| entry.column = copy);
        let mut needed = self.needed();
        needed.extend(changed);
        let (mut moved, mut copied) = (Vec::new(), Vec::new());
        for (input, output) in pairs {
            if self.has(output) || draft.fresh(output) != *output {
                return Err(Error::recipe(format!("It makes `{output}`, and a column already has that name.")));
            }
            if needed.insert(input) { &mut moved } else { &mut copied }.push((input.clone(), output.clone()));
        }
        self.moved.extend(moved.iter().map(|(input, _)| input.clone()));
        draft.rename(copied, true);
        draft.rename(moved, false);
        outputs.iter().for_each(|output| self.put(output, true));
        Ok(())
    }

    /// Starts a vector as another, and gives the columns for steps to change in place.
    pub fn start_vector(&mut self, draft: &mut Draft, input: &str, output: &str) -> Result<Vec<String>> {
        let input = self.find(draft, input)?;
        if !self.is_vector(&input) {
            return Err(Error::recipe(format!(
                "It reads the vector `{input}`, which no stage makes. Start the pipeline with its VectorAssembler."
            )));
        }
        let (entries, needed) = (self.columns[&input].entries.clone(), self.needed());
        let columns = distinct(draft, entries.iter().map(|entry| &entry.column), |column| needed.contains(column));
        let moved = entries.into_iter().zip(&columns).map(|(entry, column)| Entry { column: column.clone(), ..entry });
        self.put_vector(output, moved.collect());
        draft.use_as_numbers(&columns);
        Ok(columns)
    }
}
