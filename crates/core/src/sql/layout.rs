//! Decides which terms get a name, and in which layers those are computed.

use std::cell::Ref;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;

use super::terms::{About, Kind, Sql, Term, references};

/// A longer formula isn't written inside another.
const LONGEST_INLINE: usize = 110;
/// A single short operation may be written twice, which saves a layer.
const LONGEST_REPEATED: usize = 90;

pub struct Layout<'a> {
    terms: Ref<'a, IndexMap<(Kind, String), About>>,
    used: BTreeMap<usize, Uses>,
    /// Of the terms that are columns.
    pub names: HashMap<usize, String>,
}

#[derive(Default)]
struct Uses {
    count: usize,
    is_inside: bool,
    is_column: bool,
}

impl<'a> Layout<'a> {
    /// For these texts, which refer to terms. The `columns` among those must have names.
    pub fn new<'t>(sql: &'a Sql, texts: impl IntoIterator<Item = &'t str>, columns: &[Term]) -> Self {
        let mut layout = Self { terms: sql.terms.borrow(), used: BTreeMap::new(), names: HashMap::new() };
        layout.count_uses(texts);
        columns.iter().for_each(|term| _ = layout.used.entry(term.id).and_modify(|uses| uses.is_column = true));
        layout.choose_names();
        layout
    }

    fn count_uses<'t>(&mut self, texts: impl IntoIterator<Item = &'t str>) {
        let mut used = BTreeMap::<_, Uses>::new();
        texts.into_iter().flat_map(references).for_each(|(_, id)| used.entry(id).or_default().count += 1);
        // A term refers only to earlier ones.
        let mut below = usize::MAX;
        while let Some((&id, _)) = used.range(..below).next_back() {
            // What stands in a lambda would be computed for each element.
            let times = if ["->", "lambda"].iter().any(|mark| self.term(id).1.contains(mark)) { 3 } else { 1 };
            for inner in self.inner(id) {
                let uses = used.entry(inner).or_default();
                (uses.count, uses.is_inside) = (uses.count + times, true);
            }
            below = id;
        }
        self.used = used;
    }

    fn choose_names(&mut self) {
        let (mut lengths, mut numbers, mut names) = (HashMap::new(), HashMap::new(), HashMap::new());
        for (&id, uses) in &self.used {
            let (kind, text) = self.term(id);
            let own = text.len() - self.inner(id).map(|inner| inner.to_string().len() + 2).sum::<usize>();
            let length = own + self.inner(id).map(|inner| lengths[&inner]).sum::<usize>();
            let is_simple = |inner| names.contains_key(&inner) || self.term(inner).0 == Kind::Literal;
            let is_named = match kind {
                Kind::Literal => false,
                Kind::Formula if uses.is_column => true,
                Kind::Formula if uses.count == 2 && length <= LONGEST_REPEATED && self.inner(id).all(is_simple) => {
                    false
                }
                Kind::Formula => uses.count > 1 || (uses.is_inside && length > LONGEST_INLINE),
                Kind::List | Kind::Staged(_) | Kind::Column(_) => true,
            };
            if is_named {
                let stem = Some(self.terms[id].stem.as_str()).filter(|stem| !stem.is_empty()).unwrap_or("value");
                let number = numbers.entry(stem).and_modify(|number| *number += 1).or_insert(0);
                names.insert(id, format!("{stem}_{number}"));
            }
            lengths.insert(id, names.get(&id).map_or(length, String::len));
        }
        self.names = names;
    }

    pub fn term(&self, id: usize) -> (Kind, &str) {
        let ((kind, text), _) = self.terms.get_index(id).expect("a term of this query");
        (*kind, text)
    }

    /// The terms that a term refers to.
    pub fn inner(&self, id: usize) -> impl Iterator<Item = usize> {
        let (kind, text) = self.term(id);
        references(if matches!(kind, Kind::Literal | Kind::List) { "" } else { text }).map(|(_, inner)| inner)
    }

    pub fn is_used(&self, id: usize) -> bool {
        self.used.contains_key(&id)
    }

    /// The columns that `roots` need beyond those that are `there`. Each layer needs only the ones before it.
    pub fn layers(&self, roots: impl IntoIterator<Item = usize>, there: &HashSet<usize>) -> Vec<Vec<usize>> {
        let (mut needed, mut waiting) = (BTreeSet::new(), roots.into_iter().collect::<Vec<_>>());
        while let Some(id) = waiting.pop() {
            if !there.contains(&id) && needed.insert(id) {
                waiting.extend(self.inner(id));
            }
        }
        let (mut layers, mut depths) = (Vec::<Vec<usize>>::new(), HashMap::<usize, usize>::new());
        for id in needed {
            let depth = self.inner(id).filter_map(|inner| depths.get(&inner).copied()).max().unwrap_or(0);
            let is_named = self.names.contains_key(&id);
            if is_named {
                layers.resize(layers.len().max(depth + 1), Vec::new());
                layers[depth].push(id);
            }
            depths.insert(id, depth + usize::from(is_named));
        }
        layers
    }

    /// How a term is computed from the table `from`.
    pub fn definition(&self, id: usize, from: &str) -> String {
        match self.term(id) {
            (Kind::Literal | Kind::List, text) => text.into(),
            (_, text) => self.expand(&text.replace('@', from)),
        }
    }

    /// With each term's name or, if it has none, the term itself.
    pub fn expand(&self, text: &str) -> String {
        let (mut whole, mut copied) = (String::new(), 0);
        for (place, id) in references(text) {
            whole.push_str(&text[copied..place.start]);
            let inner = self.names.get(&id).cloned().unwrap_or_else(|| self.definition(id, ""));
            let is_bare = self.names.contains_key(&id) || is_closed(self.term(id));
            if is_bare || stands_apart(&text[..place.start], &text[place.end..]) {
                whole.push_str(&inner);
            } else {
                whole.extend(["(", &inner, ")"]);
            }
            copied = place.end;
        }
        whole + &text[copied..]
    }
}

/// Whether no operator beside it could take a part of it. A formula that starts with `CASE` is that one `CASE`.
fn is_closed((kind, text): (Kind, &str)) -> bool {
    let mut depth = 0;
    let is_one_call = text.chars().all(|ch| {
        depth += i32::from("([".contains(ch)) - i32::from(")]".contains(ch));
        depth > 0 || ch != ' '
    });
    !text.starts_with('-')
        && (kind == Kind::Literal || is_one_call || (text.starts_with("CASE") && text.ends_with("END")))
}

/// Whether what is between these has no operator beside it.
fn stands_apart(before: &str, after: &str) -> bool {
    let (before, after) = (before.trim_end(), after.trim_start());
    let opens = before.is_empty() || ["(", ",", "WHEN", "THEN", "ELSE", "WHERE"].iter().any(|it| before.ends_with(it));
    opens
        && (after.is_empty() || [")", ",", "WHEN", "THEN", "ELSE", "END", "AS "].iter().any(|it| after.starts_with(it)))
}
