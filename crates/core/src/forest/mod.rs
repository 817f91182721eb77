//! A random forest over columns of floats that may have gaps: how it is stored, and how it predicts.

mod grow;
mod train;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow_cast::base64::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize, Serializer};
pub use train::{Examples, train};

use crate::column::{Column, NULL, Truth};

/// A column's bins, at most. Bin 0 is for its gaps.
const BINS: usize = 1024;

/// Cheap to clone. A fitted file holds it as one string.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Forest(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    text: String,
    width: usize,
    answers: Answers,
    trees: Vec<Vec<Node>>,
}

/// What the leaves stand for.
#[derive(Debug, Serialize, Deserialize)]
pub enum Answers {
    /// The forest gives the mean of its trees' numbers.
    Numbers(Vec<f64>),
    /// It gives the commonest of this many classes, and of a tie the first.
    Classes(u8),
}

/// The stored form, as base64 of postcard.
#[derive(Serialize, Deserialize)]
struct Packed {
    /// For each column, the upper ends of its bins from bin 1 on.
    edges: Vec<Vec<f64>>,
    answers: Answers,
    /// Each tree's nodes, breadth first.
    trees: Vec<Vec<Code>>,
}

/// A node in one number, which takes two or three bytes.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Code(usize);

/// Rows in the bins above `bin` go right.
#[derive(Clone, Copy)]
struct Split {
    column: usize,
    bin: usize,
    gaps_go_right: bool,
}

impl Code {
    fn leaf(answer: usize) -> Self {
        Self(answer << 1)
    }

    fn split(Split { column, bin, gaps_go_right }: Split) -> Self {
        Self((column * BINS + bin) << 2 | usize::from(gaps_go_right) << 1 | 1)
    }

    fn answer(self) -> usize {
        self.0 >> 1
    }

    fn as_split(self) -> Option<Split> {
        let (place, gaps_go_right) = (self.0 >> 2, self.0 & 2 != 0);
        (self.0 & 1 != 0).then_some(Split { column: place / BINS, bin: place % BINS, gaps_go_right })
    }
}

/// A row moves on to `next` or, if its value in `slot` is above the threshold, to the node after that. A column has
/// two slots, with a gap as the lowest number in one and the highest in the other. A leaf leads to itself.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub threshold: f64,
    pub slot: u16,
    pub answer: u16,
    pub next: u32,
}

impl Packed {
    /// `None` if it names something that isn't there.
    fn nodes(&self, codes: &[Code]) -> Option<Vec<Node>> {
        let answers = match &self.answers {
            Answers::Numbers(numbers) => numbers.len(),
            Answers::Classes(classes) => usize::from(*classes),
        };
        let mut unclaimed = 1;
        let node = |(at, code): (u32, &Code)| {
            (at < unclaimed).then_some(())?;
            let Some(Split { column, bin, gaps_go_right }) = code.as_split() else {
                let answer = u16::try_from(code.answer()).ok().filter(|_| code.answer() < answers)?;
                return Some(Node { threshold: f64::INFINITY, slot: 0, answer, next: at });
            };
            let edges = self.edges.get(column)?;
            let threshold = if bin == 0 { f64::NEG_INFINITY } else { *edges.get(bin - 1)? };
            let slot = u16::try_from(2 * column + usize::from(gaps_go_right)).ok()?;
            unclaimed += 2;
            Some(Node { threshold, slot, answer: 0, next: unclaimed - 2 })
        };
        let nodes: Vec<_> = (0..).zip(codes).map(node).collect::<Option<_>>()?;
        (nodes.len() == unclaimed as usize).then_some(nodes)
    }

    fn unpack(self, text: String) -> Option<Forest> {
        let trees: Vec<_> = self.trees.iter().map(|codes| self.nodes(codes)).collect::<Option<_>>()?;
        let (width, answers) = (self.edges.len(), self.answers);
        (width > 0 && !trees.is_empty()).then(|| Forest(Arc::new(Inner { text, width, answers, trees })))
    }

    fn into_forest(self) -> Forest {
        let text = BASE64_STANDARD.encode(postcard::to_stdvec(&self).expect("a forest is plain data"));
        self.unpack(text).expect("a trained forest is whole")
    }
}

impl TryFrom<String> for Forest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let packed = BASE64_STANDARD.decode(&text).ok().and_then(|bytes| postcard::from_bytes::<Packed>(&bytes).ok());
        packed.and_then(|packed| packed.unpack(text)).ok_or("its forest isn't whole")
    }
}

impl Serialize for Forest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.text)
    }
}

impl PartialEq for Forest {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.text == other.0.text
    }
}

impl Eq for Forest {}

impl Hash for Forest {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.text.len().hash(state);
    }
}

impl Forest {
    /// A node's slot must be able to name each.
    pub const MOST_COLUMNS: usize = 1 << 15;

    /// Each tree's nodes, and what their answers stand for.
    pub fn parts(&self) -> (&[Vec<Node>], &Answers) {
        (&self.0.trees, &self.0.answers)
    }

    /// How many columns it reads.
    pub fn width(&self) -> usize {
        self.0.width
    }

    /// Overwrites `out` with a number, or a class's position, on the `wanted` rows. The others are missing.
    pub fn predict(&self, wanted: &[Truth], columns: &[&Column], out: &mut Vec<f64>) {
        out.clear();
        out.resize(wanted.len(), NULL);
        let rows: Vec<_> = (0..wanted.len()).filter(|&row| wanted[row] == Truth::True).collect();
        let cells = rows.iter().flat_map(|&row| columns.iter().map(move |column| column.floats()[row]));
        let slots: Vec<_> = cells.flat_map(|x| [x.max(f64::NEG_INFINITY), x.min(f64::INFINITY)]).collect();
        match &self.0.answers {
            Answers::Numbers(numbers) => {
                let share = 1.0 / self.0.trees.len() as f64;
                rows.iter().for_each(|&row| out[row] = 0.0);
                self.ask_trees(&slots, |at, answer| out[rows[at]] += share * numbers[answer]);
                // Rounding in the sum mustn't take it past every leaf: a constant column stays constant.
                let (least, most) = (numbers[0], numbers[numbers.len() - 1]);
                rows.iter().for_each(|&row| out[row] = out[row].max(least).min(most));
            }
            &Answers::Classes(classes) => {
                let classes = usize::from(classes);
                let mut votes = vec![0u32; rows.len() * classes];
                self.ask_trees(&slots, |at, answer| votes[at * classes + answer] += 1);
                for (&row, votes) in rows.iter().zip(votes.chunks(classes)) {
                    out[row] = (0..classes).rev().max_by_key(|&class| votes[class]).map_or(NULL, |class| class as f64);
                }
            }
        }
    }

    /// Tree by tree, calls `hear` with each row's position and answer.
    fn ask_trees(&self, slots: &[f64], mut hear: impl FnMut(usize, usize)) {
        // Several rows descend in step, so that each one's loads overlap with the others'.
        const LANES: usize = 16;
        let stride = 2 * self.0.width;
        for nodes in &self.0.trees {
            for (group, rows) in slots.chunks(LANES * stride).enumerate() {
                let (mut lanes, mut moved) = ([0u32; LANES], true);
                let lanes = &mut lanes[..rows.len() / stride];
                while std::mem::take(&mut moved) {
                    for (lane, at) in lanes.iter_mut().enumerate() {
                        let node = nodes[*at as usize];
                        moved |= node.next != *at;
                        *at = node.next + u32::from(rows[lane * stride + usize::from(node.slot)] > node.threshold);
                    }
                }
                for (lane, &at) in lanes.iter().enumerate() {
                    hear(group * LANES + lane, nodes[at as usize].answer.into());
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parallel::Settings;

    #[test]
    fn a_damaged_forest_is_refused_or_still_safe_to_run() {
        let x: Vec<f64> = (0..6).map(|row| if row == 3 { f64::NAN } else { f64::from(row) }).collect();
        for classes in [None, Some(3)] {
            let (targets, counts, weights) = (vec![0.0, 0.0, 1.0, 2.0, 1.0, 2.0], vec![1; 6], vec![1.0; 6]);
            let examples = Examples { columns: vec![x.clone()], targets, classes, counts, weights };
            let bytes = BASE64_STANDARD.decode(&train(&examples, &Settings::default()).unwrap().0.text).unwrap();
            let mut refused = 0;
            for (at, byte) in (0..bytes.len()).flat_map(|at| [0, 1, 3, 0x7f, 0xff].map(|byte| (at, byte))) {
                let mut bytes = bytes.clone();
                bytes[at] = byte;
                match Forest::try_from(BASE64_STANDARD.encode(bytes)) {
                    Ok(forest) => {
                        let (column, mut out) = (Column::Floats(x.clone()), Vec::new());
                        forest.predict(&[Truth::True; 6], &vec![&column; forest.width()], &mut out);
                        assert_eq!(out.len(), 6);
                    }
                    Err(_) => refused += 1,
                }
            }
            assert!(refused > bytes.len());
        }
    }
}
