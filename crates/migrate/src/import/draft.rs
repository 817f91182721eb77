//! A fitted file in the making: its inputs, its steps, and what each has learned.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use samefit_core::{Alternatives, Error, Fitted, Result, Type};
use serde_json::{Value as Json, json};

use super::Imported;
use super::stage::Stage;

/// Every type that a step or an expression can read.
pub const ANY_TYPE: &[Type] =
    &[Type::Boolean, Type::Integer, Type::Float, Type::Text, Type::Date, Type::Timestamp, Type::Instant];

struct Input {
    /// `Other` until a stage shows what it is.
    ty: Type,
    /// What else it may be.
    alternatives: Vec<Type>,
    is_settled: bool,
    is_read: bool,
}

struct Step {
    name: &'static str,
    options: Json,
    learned: IndexMap<String, Arc<Json>>,
    /// The title of the stage that it comes from.
    stage: String,
}

/// What a step does to one column. Null options are left out, and null is learned by a step that learns nothing.
pub struct Lesson {
    pub column: String,
    pub options: Json,
    pub learned: Json,
}

impl Lesson {
    pub fn new(column: &str, options: Json, learned: Json) -> Self {
        Self { column: column.into(), options, learned }
    }

    /// For `one_hot`, of a column that holds this many codes.
    pub fn of_codes(column: &str, options: Json, count: usize) -> Self {
        // More are refused by the step, and needn't be listed.
        const MOST: usize = 1_000_000;
        Self::new(column, options, json!({"levels": Vec::from_iter(0..count.min(MOST)), "other": false}))
    }
}

/// The columns that a step made from one. A recipe names them together, so that a new fit can find other levels.
struct Flags {
    prefix: String,
    names: Vec<String>,
}

#[derive(Default)]
pub struct Draft {
    inputs: IndexMap<String, Input>,
    steps: Vec<Step>,
    stage: String,
    /// Every name that a column has had.
    taken: HashSet<String>,
    /// For each column that still has an input's type, that input.
    origins: HashMap<String, String>,
    /// By the first of them.
    flags: HashMap<String, Flags>,
    /// The columns that can have no gap.
    pub complete: HashSet<String>,
    pub target: Option<String>,
    /// By input, what is known of the labels.
    pub labels: IndexMap<String, Arc<Json>>,
    pub notes: Vec<String>,
}

/// A column's name in an expression.
pub fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn refusal(title: &str, mut error: Error) -> Error {
    if !error.message.starts_with("The stage ") {
        error.message = format!("The stage {title} can't be imported. {}", error.message);
        (error.step, error.others) = (None, Vec::new());
    }
    error
}

impl Draft {
    /// Puts the steps that `work` adds, and its errors, down to this stage.
    pub fn during<T>(&mut self, stage: &Stage, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.stage, stage.title());
        let done = work(self).map_err(|error| refusal(&stage.title(), error));
        self.stage = outer;
        done
    }

    pub fn note(&mut self, note: impl AsRef<str>) {
        self.notes.push(format!("{}: {}", self.stage, note.as_ref()));
    }

    pub fn add_input(&mut self, name: &str) -> Result<()> {
        if !self.taken.insert(name.into()) {
            return Err(Error::recipe(format!("Two columns would be named `{name}`. Rename one.")).in_column(name));
        }
        self.inputs.insert(
            name.into(),
            Input { ty: Type::Other, alternatives: Vec::new(), is_settled: false, is_read: false },
        );
        self.origins.insert(name.into(), name.into());
        Ok(())
    }

    /// The input whose type a column has.
    pub fn origin(&self, column: &str) -> Option<&String> {
        self.origins.get(column)
    }

    fn open_input(&mut self, column: &str) -> Option<&mut Input> {
        self.inputs.get_mut(self.origins.get(column)?).filter(|input| !input.is_settled)
    }

    /// Takes a column's input to be a `ty`, unless more is known.
    pub fn suppose(&mut self, column: &str, ty: Type, alternatives: &[Type]) {
        if let Some(input) = self.open_input(column) {
            input.ty = if input.ty == Type::Other { ty } else { input.ty };
            input.alternatives.extend(alternatives);
        }
    }

    /// Says that a column is read, and may be of any type unless a stage shows which.
    pub fn suppose_anything(&mut self, column: &str) {
        self.open_input(column).into_iter().for_each(|input| input.is_read = true);
    }

    /// Gives a column's input this type, whatever was supposed.
    pub fn settle(&mut self, column: &str, ty: Type, alternatives: &[Type]) {
        if let Some(input) = self.open_input(column) {
            *input = Input { ty, alternatives: alternatives.into(), is_settled: true, is_read: true };
        }
    }

    /// Says that a step turns these numbers into others.
    pub fn use_as_numbers(&mut self, columns: &[String]) {
        for column in columns {
            self.suppose(column, Type::Float, &[]);
            self.origins.remove(column);
        }
    }

    /// The inputs' types, and the others that some may have.
    pub fn types(&self) -> (IndexMap<String, Type>, Alternatives) {
        let (mut types, mut alternatives) = (IndexMap::new(), Alternatives::new());
        for (name, input) in &self.inputs {
            let is_unknown = input.is_read && input.ty == Type::Other;
            let (ty, possible) = if is_unknown { (Type::Float, ANY_TYPE) } else { (input.ty, &input.alternatives[..]) };
            let others: Vec<_> =
                ANY_TYPE.iter().copied().filter(|other| *other != ty && possible.contains(other)).collect();
            types.insert(name.clone(), ty);
            alternatives.extend((!others.is_empty()).then(|| (name.clone(), others)));
        }
        (types, alternatives)
    }

    /// This name or, if a column has had it, a numbered one.
    pub fn fresh(&mut self, name: &str) -> String {
        let mut names = std::iter::once(name.to_string()).chain((2..).map(|number| format!("{name}_{number}")));
        names.find(|name| self.taken.insert(name.clone())).expect("some number is free")
    }

    pub fn step(&mut self, name: &'static str, options: Json) {
        self.steps.push(Step { name, options, learned: IndexMap::new(), stage: self.stage.clone() });
    }

    /// Adds one step for each distinct set of options.
    pub fn teach(&mut self, name: &'static str, lessons: impl IntoIterator<Item = Lesson>) {
        let mut groups = IndexMap::<String, Vec<Lesson>>::new();
        lessons.into_iter().for_each(|lesson| groups.entry(lesson.options.to_string()).or_default().push(lesson));
        for lessons in groups.into_values() {
            let columns: Vec<_> = lessons.iter().map(|lesson| lesson.column.clone()).collect();
            let mut options = json!({"columns": self.spell(&columns)});
            for (key, value) in
                lessons[0].options.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
            {
                options[key] = value.clone();
            }
            let learned = lessons.into_iter().filter(|lesson| !lesson.learned.is_null());
            let learned = learned.map(|lesson| (lesson.column, Arc::new(lesson.learned))).collect();
            self.steps.push(Step { name, options, learned, stage: self.stage.clone() });
        }
    }

    /// Adds a step that learns nothing.
    pub fn apply(&mut self, name: &'static str, columns: &[String], options: &Json) {
        self.teach(name, columns.iter().map(|column| Lesson::new(column, options.clone(), Json::Null)));
    }

    /// Adds to what the latest step has learned.
    pub fn learn(&mut self, topic: &str, learned: Json) {
        self.steps
            .last_mut()
            .into_iter()
            .for_each(|step| _ = step.learned.insert(topic.into(), Arc::new(learned.clone())));
    }

    /// Takes back the filling of a column with text, and the supposition that it is text.
    pub fn unfill(&mut self, column: &str) {
        self.open_input(column)
            .into_iter()
            .filter(|input| input.ty == Type::Text)
            .for_each(|input| input.ty = Type::Other);
        self.steps.retain_mut(|step| {
            if !step.learned.get(column).is_some_and(|learned| learned["fill"].is_string()) {
                return true;
            }
            step.learned.shift_remove(column);
            step.options["columns"].as_array_mut().into_iter().for_each(|names| names.retain(|name| name != column));
            self.complete.remove(column);
            !step.learned.is_empty()
        });
    }

    /// Adds a step whose keys are columns, unless there are none.
    pub fn map(&mut self, name: &'static str, entries: impl IntoIterator<Item = (String, String)>) {
        let entries: IndexMap<_, _> = entries.into_iter().collect();
        if !entries.is_empty() {
            self.step(name, json!(entries));
        }
    }

    /// Replaces each column with the expression for its quoted name.
    pub fn derive(&mut self, columns: &[String], expression: impl Fn(&str) -> String) {
        columns.iter().for_each(|column| _ = self.complete.remove(column));
        self.map("derive", columns.iter().map(|column| (column.clone(), expression(&quoted(column)))));
    }

    /// Replaces each number with whether it is above the threshold. A gap isn't.
    pub fn binarize(&mut self, columns: &[String], threshold: f64) {
        self.use_as_numbers(columns);
        self.derive(columns, |x| format!("if({x} > {threshold:?}, 1.0, 0.0)"));
        self.complete.extend(columns.iter().cloned());
    }

    /// Gives columns new names, as `(old, new)`. With `keep`, the old ones stay too.
    pub fn rename(&mut self, pairs: Vec<(String, String)>, keep: bool) {
        pairs.iter().for_each(|(old, _)| self.suppose_anything(old));
        let facts: Vec<_> =
            pairs.iter().map(|(old, _)| (self.origin(old).cloned(), self.complete.contains(old))).collect();
        for ((_, new), (origin, is_complete)) in pairs.iter().zip(facts) {
            self.taken.insert(new.clone());
            self.origins.remove(new);
            self.origins.extend(origin.map(|origin| (new.clone(), origin)));
            _ = if is_complete { self.complete.insert(new.clone()) } else { self.complete.remove(new) };
        }
        if keep {
            self.map("derive", pairs.into_iter().map(|(old, new)| (new, quoted(&old))));
        } else {
            self.map("rename", pairs);
        }
    }

    /// Those of these columns that may have gaps, which a step is about to rule out.
    fn gappy(&mut self, columns: &[String]) -> Option<Vec<String>> {
        let gappy: Vec<_> = columns.iter().filter(|column| self.complete.insert((*column).clone())).cloned().collect();
        (!gappy.is_empty()).then(|| self.spell(&gappy))
    }

    pub fn refuse_gaps(&mut self, columns: &[String]) {
        self.gappy(columns).into_iter().for_each(|columns| self.step("require", json!({"present": columns})));
    }

    pub fn drop_gaps(&mut self, columns: &[String]) {
        self.gappy(columns).into_iter().for_each(|columns| self.step("drop_missing", json!({"columns": columns})));
    }

    /// For each of these columns, those that the latest steps made in its place.
    pub fn spread(&mut self, columns: &[String]) -> Result<Vec<Vec<String>>> {
        let fitted = self.fitted()?;
        let flags = |column: &String| {
            let prefix = format!("{column}_");
            let names = fitted.flags(&prefix).to_vec();
            self.taken.extend(names.clone());
            self.complete.extend(names.clone());
            self.flags.extend(names.first().map(|first| (first.clone(), Flags { prefix, names: names.clone() })));
            names
        };
        Ok(columns.iter().map(flags).collect())
    }

    /// Where each run of columns starts, and its flags if it is all of some.
    fn runs<'a>(&'a self, columns: &'a [String]) -> impl Iterator<Item = (usize, Option<&'a Flags>)> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let at = next;
            let flags = self.flags.get(columns.get(at)?).filter(|flags| columns[at..].starts_with(&flags.names));
            next += flags.map_or(1, |flags| flags.names.len());
            Some((at, flags))
        })
    }

    fn spell(&self, columns: &[String]) -> Vec<String> {
        self.runs(columns)
            .map(|(at, flags)| flags.map_or_else(|| columns[at].clone(), |flags| format!("{}*", flags.prefix)))
            .collect()
    }

    fn fitted(&self) -> Result<Fitted> {
        let mut recipe = self.target.as_ref().map_or(json!({}), |target| json!({"target": target}));
        recipe["steps"] = self.steps.iter().map(|step| json!({step.name: step.options})).collect();
        let learned = self.steps.iter().map(|step| step.learned.clone()).collect();
        Fitted::from_learned(recipe, self.types(), learned, self.labels.clone()).map_err(|error| {
            let stage = error.step.as_ref().map(|(position, _)| &self.steps[position - 1].stage);
            stage.filter(|stage| !stage.is_empty()).map_or(error.clone(), |stage| refusal(stage, error))
        })
    }

    /// The features are these `columns`, under these `names`. With `extras`, columns that no stage reads pass through.
    pub fn finish(mut self, columns: &[String], names: &[String], extras: bool) -> Result<Imported> {
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
            return Err(Error::recipe(format!("Two features are both named `{name}`. Rename one.")).in_column(name));
        }
        columns.iter().for_each(|column| self.suppose_anything(column));
        let mut renamed = Vec::new();
        for (at, flags) in self.runs(columns) {
            let (prefix, count) = flags.map_or(("", 1), |flags| (&flags.prefix, flags.names.len()));
            let pairs = || columns[at..].iter().zip(&names[at..]).take(count);
            let shared = pairs().find_map(|(old, new)| new.strip_suffix(old.strip_prefix(prefix)?));
            let shared = shared.filter(|_| flags.is_some()).unwrap_or(prefix);
            renamed.extend((shared != prefix).then(|| (format!("{prefix}*"), format!("{shared}*"))));
            let odd = pairs().filter(|(old, new)| new.strip_prefix(shared) != old.strip_prefix(prefix));
            renamed.extend(odd.map(|(old, new)| (old.clone(), new.clone())));
        }
        let selected = self.spell(columns);
        self.step("select", if extras { json!({"columns": selected, "extras": true}) } else { json!(selected) });
        self.map("rename", renamed);
        let fitted = self.fitted()?;
        Ok(Imported { features: fitted.feature_names().map(String::from).collect(), fitted, notes: self.notes })
    }
}
