//! A random forest, as lists of its nodes that each row walks down.

use super::terms::{Sql, Term, joined};
use crate::forest::{Answers, Forest};
use crate::types::Type::{Float, Integer};
use crate::types::Value;

impl Sql {
    /// On the `wanted` rows.
    pub fn forest(&self, forest: &Forest, wanted: Term, columns: &[Term]) -> Term {
        let (s, (trees, answers)) = (self, forest.parts());
        let (mut roots, mut lists, mut height) = (Vec::new(), [const { Vec::new() }; 4], 1);
        for tree in trees {
            let (root, mut depths) = (lists[0].len() as i64, vec![0; tree.len()]);
            roots.push(Value::Integer(root));
            for (at, node) in tree.iter().enumerate() {
                let (next, is_leaf) = (node.next as usize, node.next as usize == at);
                if !is_leaf {
                    let depth = depths[at] + 1;
                    (depths[next], depths[next + 1], height) = (depth, depth, height.max(depth));
                }
                let threshold = if is_leaf { Value::Null } else { Value::Float(node.threshold.max(f64::MIN)) };
                let [slot, answer] = [node.slot, node.answer].map(|n| Value::Integer(n.into()));
                let values = [threshold, slot, Value::Integer(root + next as i64), answer];
                lists.iter_mut().zip(values).for_each(|(list, value)| list.push(value));
            }
        }
        let list = |at: usize, ty, what| s.list(&lists[at], ty, wanted, what);
        let [threshold, slot, next] = [(0, Float, "thresholds"), (1, Integer, "slots"), (2, Integer, "branches")]
            .map(|(at, ty, what)| s.item(list(at, ty, what), "_sum"));
        // A slot is twice its column's position, and one more if gaps go right. A leaf leads to itself.
        let value = s.item(s.formula(Float, s.array(&joined(columns, ", "))), s.dialect.shifted_right(&slot, 1));
        let step = format!("{next} + CAST(coalesce({value} > {threshold}, {slot} % 2 = 1) AS INT)");
        let leaf = s.fold(&s.sequence(1, height), "_item", &step);
        let heard = s.map(s.list(&roots, Integer, wanted, "roots"), &s.item(list(3, Integer, "answers"), leaf));
        let heard = term!(s, Integer, "CASE WHEN {wanted} THEN {heard} END");
        match answers {
            Answers::Numbers(numbers) => {
                let values: Vec<_> = numbers.iter().map(|&x| Value::Float(x)).collect();
                let [share, least, most] =
                    [1.0 / trees.len() as f64, numbers[0], numbers[numbers.len() - 1]].map(|x| s.float(x));
                let each = s.map(heard, &s.item(s.list(&values, Float, wanted, "numbers"), "_item"));
                let mean = s.fold(&each, &s.float(0.0).to_string(), &format!("_sum + {share} * _next"));
                term!(s, Float, "CASE WHEN {wanted} THEN least(greatest({mean}, {least}), {most}) END")
            }
            Answers::Classes(classes) => {
                let (size, lambda) = (s.dialect.pick("size", "len"), s.dialect.lambda("_vote"));
                let count = format!("{size}(filter({heard}, {lambda} _vote = _item))");
                let votes = s.formula(Integer, s.map(s.sequence(0, i32::from(*classes) - 1), &count));
                let most = s.dialect.pick("array_max", "list_max");
                term!(s, Integer, "CASE WHEN {wanted} THEN array_position({votes}, {most}({votes})) - 1 END")
            }
        }
    }
}
