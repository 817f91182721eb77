//! A recipe as SQL functions: one for each column that a step makes, and one that says which rows stay.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::dialect::{Dialect, is_awkward, name_parts, remark};
use super::layout::Layout;
use super::nodes::Nodes;
use super::scope::Scope;
use super::terms::{Term, joined, references, stem};
use crate::error::{Error, Result};
use crate::graph::NodeId;
use crate::plan::{Check, Effect};
use crate::types::Type;

const SPARK: Dialect = Dialect::Spark;

struct Catalog<'a> {
    nodes: Nodes<'a>,
    /// The catalog and schema, then how each name begins.
    prefix: Vec<String>,
    names: HashSet<String>,
    statements: String,
}

pub fn functions(scope: &Scope) -> Result<String> {
    let (plan, export) = (scope.fitted.plan(), scope.export);
    if let Some(pass) = plan.passes.first() {
        let message = "It reads other rows, and a function sees one. Export to `spark-sql`, and make a view of that.";
        return Err(scope.fitted.recipe().locate(Some(pass.step), Error::recipe(message)));
    }
    if export.rejects || !export.keep.is_empty() || !export.tables.is_empty() {
        return Err(Error::recipe(
            "`rejects`, `keep` and `table` are for a query, and `unity-catalog` gives functions.",
        ));
    }
    let prefix = name_parts(export.prefix.as_deref().unwrap_or("samefit_"))?;
    if prefix.iter().any(|part| part.contains(|ch: char| !ch.is_alphanumeric() && !"_-".contains(ch))) {
        return Err(Error::recipe("`prefix` takes letters, digits, `_` and `-`, as in main.features.churn_."));
    }
    let mut nodes = Nodes::new(scope, SPARK, false);
    let checks: Vec<_> = plan.checks.iter().filter(|check| scope.applies(check)).collect();
    let needed: Vec<_> = scope.outputs.iter().filter_map(|field| nodes.needs(field)).collect();
    nodes.write(checks.iter().flat_map(|check| Nodes::reads(check)).chain(needed))?;
    let mut catalog = Catalog { nodes, prefix, names: HashSet::new(), statements: String::new() };

    let condition = catalog.keeps(&checks).map(|call| format!("\n-- WHERE {call}"));
    let mut about = HashMap::<_, Vec<_>>::new();
    for (at, check) in checks.iter().enumerate().filter(|(_, check)| check.effect == Effect::Refused) {
        about.entry(check.subject).or_default().push(at);
    }
    let mut columns = Vec::new();
    for field in &scope.outputs {
        let alias = remark(&SPARK.quoted(&field.name), 200);
        let Some(node) = catalog.nodes.needs(field) else {
            columns.push(format!(
                "{} AS {alias}",
                remark(&SPARK.quoted(field.untouched(scope.graph).unwrap_or_default()), 200)
            ));
            continue;
        };
        let own = catalog.reach([node]).into_iter().filter_map(|node| about.get(&Some(node)));
        let own: Vec<_> = own.flatten().collect::<BTreeSet<_>>().into_iter().map(|&at| checks[at]).collect();
        let (value, ty) = (catalog.nodes.output(field), catalog.nodes.output_type(field));
        let call = catalog.function(&field.name, &field.formula, &own, Some(node), (&value.to_string(), ty));
        columns.push(format!("{call} AS {alias}"));
    }
    let (version, table) = (env!("CARGO_PKG_VERSION"), remark(&SPARK.table(export.table())?, 200));
    Ok(format!(
        "-- Written by samefit {version} for Spark 4's SQL functions. Together they give the recipe's output:\n\
         -- SELECT\n--   {}\n-- FROM {table}{}\n{}",
        joined(columns, ",\n--   "),
        condition.unwrap_or_default(),
        catalog.statements
    ))
}

/// `name`, with a number if it is taken.
fn unique(name: String, taken: &mut HashSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{name}_{number}"));
    [name.clone()].into_iter().chain(numbered).find(|name| taken.insert(name.to_lowercase())).expect("a free number")
}

impl Catalog<'_> {
    /// Unlike the graph's own, it takes no longer for a wide table.
    fn reach(&self, roots: impl IntoIterator<Item = NodeId>) -> BTreeSet<NodeId> {
        let (mut reached, mut waiting) = (BTreeSet::new(), roots.into_iter().collect::<Vec<_>>());
        while let Some(node) = waiting.pop() {
            if reached.insert(node) {
                waiting.extend(&self.nodes.graph[node].args);
            }
        }
        reached
    }

    /// The function for the rules about whole rows, if there are any.
    fn keeps(&mut self, checks: &[&Check]) -> Option<String> {
        let last = checks.iter().rposition(|check| check.subject.is_none())?;
        let comment = "Whether the row stays: no filter drops it, and no step puts it in quarantine.";
        Some(self.function("keeps", comment, &checks[..=last], None, ("true", "BOOLEAN")))
    }

    /// Adds a statement, and gives a call of its function.
    fn function(
        &mut self,
        name: &str,
        comment: &str,
        checks: &[&Check],
        node: Option<NodeId>,
        result: (&str, &str),
    ) -> String {
        let (nodes, (value, returns)) = (&self.nodes, result);
        let reached = self.reach(checks.iter().flat_map(|check| Nodes::reads(check)).chain(node));
        let indices: HashSet<_> = reached.iter().map(|node| node.index()).collect();
        let limits = nodes.limits.iter().filter(|(at, ..)| indices.contains(at));
        let mut branches: Vec<_> = limits.map(|(_, rows, why)| nodes.failure(*rows, why, None)).collect();
        branches.extend(checks.iter().map(|check| match check.effect {
            Effect::Refused => nodes.refusal(check),
            _ => format!("WHEN {} THEN false", nodes.term(check.rows)),
        }));
        let body = if branches.is_empty() {
            value.into()
        } else {
            format!("CASE\n    {}\n    ELSE {value}\n  END", joined(branches, "\n    "))
        };

        // A column that is read only as floats may hold fractions, whatever the fit's did.
        let mut types = HashMap::new();
        for node in reached.iter().map(|&node| &nodes.graph[node]) {
            if let Some(name) = node.input() {
                let ty = types.entry(name).or_insert(node.ty);
                *ty = if matches!(*ty, Type::Float | Type::Null) { node.ty } else { *ty };
            }
        }
        let mut inputs: Vec<(&str, Term, Type)> =
            types.into_iter().map(|(name, ty)| (name, nodes.columns[name], ty)).collect();
        inputs.sort_by_key(|(_, term, _)| term.id);

        let (mut layout, mut taken) = (Layout::new(&nodes.sql, [body.as_str()], &[]), HashSet::new());
        let mut parameters = Vec::new();
        for &(name, term, ty) in &inputs {
            let parameter = SPARK.quoted(&unique(stem(name), &mut taken));
            parameters.push(format!("{parameter} {}", SPARK.type_name(if ty == Type::Null { Type::Text } else { ty })));
            layout.names.insert(term.id, parameter);
        }
        let layers =
            layout.layers(references(&body).map(|(_, id)| id), &inputs.iter().map(|(_, term, _)| term.id).collect());
        let (body, note) = (with_layers(&mut layout, &body, &layers), SPARK.depth_note(layers.len()));

        let (start, place) = self.prefix.split_last().expect("a name has a part");
        let name = unique(format!("{start}{}", stem(name)), &mut self.names);
        let name = joined(place.iter().chain([&name]).map(|part| SPARK.quoted(part)), ".");
        self.statements += &format!(
            "\n{note}CREATE OR REPLACE FUNCTION {name}({})\nRETURNS {returns}\nCOMMENT {}\nRETURN\n  {body};\n",
            parameters.join(", "),
            SPARK.message(comment)
        );
        let argument =
            |name: &str| if is_awkward(name) { SPARK.column(name) } else { remark(&SPARK.quoted(name), 200) };
        format!("{name}({})", joined(inputs.iter().map(|(name, ..)| argument(name)), ", "))
    }
}

/// An expression has no way to name a value but a lambda's parameter, so each layer is a list of one struct.
fn with_layers(layout: &mut Layout, body: &str, layers: &[Vec<usize>]) -> String {
    let mut text = String::new();
    for (layer, number) in layers.iter().zip(1..) {
        let fields = layer.iter().map(|id| format!("'{}', {}", layout.names[id], layout.definition(*id, "")));
        text += &format!("transform(array(named_struct(\n    {})), _{number}_ ->\n  ", joined(fields, ",\n    "));
        for id in layer {
            layout.names.entry(*id).and_modify(|name| *name = format!("_{number}_.{name}"));
        }
    }
    text + &layout.expand(body) + &")[0]".repeat(layers.len())
}
