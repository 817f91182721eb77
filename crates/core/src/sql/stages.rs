//! The stages of a query, and their text as a chain of named tables.

use std::collections::HashSet;

use super::dialect::{is_awkward, remark, starts_with_mark};
use super::layout::Layout;
use super::terms::{Sql, Term, joined, references};

const LONGEST_COMMENT: usize = 160;

/// Texts refer to terms.
pub enum Stage {
    /// Starts on a table, with these of its columns. The rows so far wait.
    Read {
        table: String,
        columns: Vec<(String, Term)>,
    },
    /// Computes terms on the rows that there are now.
    Compute(Vec<Term>),
    /// Keeps the rows that meet a condition. Of those before it, `rejects` may give a condition and some columns.
    Keep {
        condition: String,
        rejects: Option<(String, Vec<Term>)>,
    },
    Group {
        by: Vec<Term>,
        columns: Vec<(Term, String)>,
    },
    /// Joins these rows to the ones that wait, where the terms of each pair are equal. Those of these rows are last.
    Join {
        on: Vec<(Term, Term)>,
        columns: Vec<Term>,
    },
    /// Puts these rows after the ones that wait. Each has nulls for the other's columns.
    Append {
        columns: Vec<Term>,
    },
}

impl Stage {
    /// All that it reads of its rows.
    fn texts(&self) -> Vec<String> {
        match self {
            Self::Read { .. } => Vec::new(),
            Self::Compute(terms) => vec![joined(terms, " ")],
            Self::Join { on, columns } => vec![joined(on.iter().map(|pair| pair.1).chain(columns.clone()), " ")],
            Self::Append { columns } => vec![joined(columns, " ")],
            Self::Keep { condition, rejects } => {
                let rejects = rejects.iter().flat_map(|(condition, columns)| [condition.clone(), joined(columns, " ")]);
                rejects.chain([condition.clone()]).collect()
            }
            Self::Group { by, columns } => {
                columns.iter().map(|(_, text)| text.clone()).chain([joined(by, " ")]).collect()
            }
        }
    }

    /// What it refers to beside that: the columns that it gives, and those of the rows that wait.
    fn given(&self) -> Option<String> {
        matches!(self, Self::Group { .. } | Self::Join { .. }).then(|| joined(self.columns(), " "))
    }

    /// The terms that must have names, as later stages couldn't compute them.
    fn columns(&self) -> Vec<Term> {
        match self {
            Self::Read { .. } | Self::Keep { .. } => Vec::new(),
            Self::Compute(columns) | Self::Append { columns } => columns.clone(),
            Self::Join { on, columns } => on.iter().flat_map(|&(a, b)| [a, b]).chain(columns.clone()).collect(),
            Self::Group { by, columns } => columns.iter().map(|column| column.0).chain(by.clone()).collect(),
        }
    }
}

pub struct Output {
    pub name: String,
    pub term: Term,
    pub formula: Option<String>,
}

pub enum Ending {
    Rows {
        outputs: Vec<Output>,
        order: Option<Term>,
    },
    /// The rejects of every stage, as columns of these names.
    Rejects(Vec<String>),
}

/// The latest table of a chain, and the terms that are its columns.
#[derive(Default)]
struct Rows {
    table: String,
    columns: HashSet<usize>,
}

struct Writer<'a> {
    sql: &'a Sql,
    layout: Layout<'a>,
    tables: Vec<String>,
    rows: Rows,
    waiting: Vec<Rows>,
    rejects: Vec<String>,
}

/// Each stage comes with a comment, which may be empty.
pub fn write(sql: &Sql, stages: &[(String, Stage)], ending: &Ending) -> String {
    let mut texts: Vec<_> = stages.iter().flat_map(|(_, stage)| stage.texts()).collect();
    let mut columns: Vec<_> = stages.iter().flat_map(|(_, stage)| stage.columns()).collect();
    if let Ending::Rows { outputs, order } = ending {
        texts.push(joined(outputs.iter().map(|output| output.term).chain(*order), " "));
        columns.extend(outputs.iter().filter(|output| is_awkward(&output.name)).map(|output| output.term));
    }
    texts.extend(stages.iter().filter_map(|(_, stage)| stage.given()));
    let layout = Layout::new(sql, texts.iter().map(String::as_str), &columns);
    let (tables, waiting, rejects) = (Vec::new(), Vec::new(), Vec::new());
    let mut writer = Writer { sql, layout, tables, rows: Rows::default(), waiting, rejects };
    let mut comments = Vec::new();
    for (comment, stage) in stages {
        let (text, first) = (stage.texts().concat(), writer.tables.len());
        writer.provide(&text);
        // A verdict's comment goes with the verdict, and not with the values that it reads.
        let place = if matches!(stage, Stage::Keep { .. }) { first.max(writer.tables.len() - 1) } else { first };
        comments.extend((!comment.is_empty()).then_some((place, comment)));
        writer.stage(stage);
    }
    let last = writer.ending(ending);
    for (place, comment) in comments.into_iter().rev() {
        if let Some(table) = writer.tables.get_mut(place) {
            table.insert_str(0, &format!("-- {}\n", remark(comment, LONGEST_COMMENT)));
        }
    }
    format!("{}WITH\n{}\n{last}\n", sql.dialect.depth_note(writer.tables.len()), writer.tables.join(",\n"))
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("\n    {}", joined(items, ",\n    "))
}

impl Writer<'_> {
    fn add_table(&mut self, select: String) {
        self.rows.table = format!("samefit_{}", self.tables.len() + 1);
        self.tables.push(format!("{} AS (\n  {select}\n)", self.rows.table));
    }

    fn name(&self, term: Term) -> String {
        self.layout.expand(&term.to_string())
    }

    /// Adds the columns that `text` needs.
    fn provide(&mut self, text: &str) {
        for layer in self.layout.layers(references(text).map(|(_, id)| id), &self.rows.columns) {
            let from = &self.rows.table;
            let columns =
                layer.iter().map(|id| format!("{} AS {}", self.layout.definition(*id, from), self.layout.names[id]));
            self.add_table(format!("SELECT *,{}\n  FROM {from}", list(columns)));
            self.rows.columns.extend(layer);
        }
    }

    fn stage(&mut self, stage: &Stage) {
        let from = self.rows.table.clone();
        match stage {
            Stage::Read { table, columns } => {
                let used: Vec<_> = columns.iter().filter(|(_, term)| self.layout.is_used(term.id)).collect();
                let read = used
                    .iter()
                    .map(|(name, term)| format!("{} AS {}", self.sql.dialect.column(name), self.name(*term)));
                let select =
                    format!("SELECT{}\n  FROM {table}", list(read.chain(used.is_empty().then(|| "1 AS one".into()))));
                let rows = Rows { table: String::new(), columns: used.iter().map(|(_, term)| term.id).collect() };
                self.waiting.push(std::mem::replace(&mut self.rows, rows));
                self.add_table(select);
            }
            Stage::Compute(_) => {}
            Stage::Keep { condition, rejects } => {
                if let Some((condition, columns)) = rejects {
                    let columns = list(columns.iter().enumerate().map(|(at, term)| format!("{term} AS rejected_{at}")));
                    self.rejects.push(self.layout.expand(&format!("SELECT{columns}\n  FROM {from} WHERE {condition}")));
                }
                self.add_table(self.layout.expand(&format!("SELECT * FROM {from} WHERE {condition}")));
            }
            Stage::Group { by, columns } => {
                let select = list(columns.iter().map(|(term, text)| format!("{text} AS {term}")));
                let by: Vec<_> = by.iter().filter(|&&key| self.sql.value(key).is_none()).collect();
                let by =
                    if by.is_empty() { "HAVING count(*) > 0".into() } else { format!("GROUP BY {}", joined(by, ", ")) };
                self.add_table(self.layout.expand(&format!("SELECT{select}\n  FROM {from}\n  {by}")));
                self.rows.columns = columns.iter().map(|(term, _)| term.id).collect();
            }
            Stage::Join { on, columns } => {
                self.rows = self.waiting.pop().expect("the rows that it joins");
                self.provide(&joined(on.iter().map(|pair| pair.0), " "));
                let ours = &self.rows.table;
                let on = joined(on.iter().map(|(ours, theirs)| format!("{ours} = {theirs}")), " AND ");
                let select =
                    format!("SELECT {ours}.*, {}\n  FROM {ours} LEFT JOIN {from} ON {on}", joined(columns, ", "));
                self.add_table(self.layout.expand(&select));
                self.rows.columns.extend(columns.iter().map(|term| term.id));
            }
            Stage::Append { columns } => {
                self.rows = self.waiting.pop().expect("the rows that it follows");
                let mut own: Vec<_> = self.rows.columns.iter().map(|id| self.layout.names[id].clone()).collect();
                own.sort();
                let added: Vec<_> = columns.iter().map(|&term| self.name(term)).collect();
                let nulls = |names: &[String]| joined(names.iter().map(|name| format!("NULL AS {name}")), ", ");
                let ours = format!("SELECT {}, {} FROM {}", own.join(", "), nulls(&added), self.rows.table);
                self.add_table(format!(
                    "{ours}\n  UNION ALL\n  SELECT {}, {} FROM {from}",
                    nulls(&own),
                    added.join(", ")
                ));
                self.rows.columns.extend(columns.iter().map(|term| term.id));
            }
        }
    }

    fn ending(&mut self, ending: &Ending) -> String {
        match ending {
            Ending::Rows { outputs, order } => {
                self.provide(&joined(outputs.iter().map(|output| output.term).chain(*order), " "));
                let column = |output: &Output| (output.name.clone(), self.name(output.term), output.formula.clone());
                let select = self.select(outputs.iter().map(column).collect());
                // By its table's name, which no output can shadow.
                let order = order.map(|order| format!("\nORDER BY {}.{} ASC", self.rows.table, self.name(order)));
                select + &order.unwrap_or_default()
            }
            Ending::Rejects(names) => {
                self.add_table(self.rejects.join("\n  UNION ALL\n  "));
                self.select(
                    names.iter().enumerate().map(|(at, name)| (name.clone(), format!("rejected_{at}"), None)).collect(),
                )
            }
        }
    }

    /// Each column's name, value and formula. The value is a column if the name is awkward.
    fn select(&self, columns: Vec<(String, String, Option<String>)>) -> String {
        let dialect = self.sql.dialect;
        // An alias can't be computed, but the name of a struct's field can, and a column's can be made from a pattern.
        let is_packed = self.sql.is_spark() && columns.iter().any(|(name, ..)| is_awkward(name));
        let lines = columns.iter().map(|(name, value, formula)| {
            let column = if is_packed {
                format!("{}, {value}", dialect.text(name))
            } else if is_awkward(name) {
                format!("COLUMNS('^{value}()$') AS {}", dialect.quoted(&parted(name)))
            } else {
                format!("{value} AS {}", dialect.quoted(name))
            };
            let comment = formula.as_ref().map(|formula| format!("-- {}\n  ", remark(formula, LONGEST_COMMENT)));
            comment.unwrap_or_default() + &column
        });
        let (lines, from) = (joined(lines, ",\n  "), &self.rows.table);
        if is_packed {
            format!("SELECT packed.* FROM (SELECT named_struct(\n  {lines}\n) AS packed FROM {from})")
        } else {
            format!("SELECT\n  {lines}\nFROM {from}")
        }
    }
}

/// As the alias of DuckDB's `COLUMNS`, with an empty group inside each mark.
fn parted(name: &str) -> String {
    let piece = |(at, ch): (usize, char)| match ch {
        '\\' => r"\\".into(),
        _ if starts_with_mark(&name[at..]) => format!(r"{ch}\1"),
        _ => ch.to_string(),
    };
    name.char_indices().map(piece).collect()
}
