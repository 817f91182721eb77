//! MurmurHash3 in 64-bit arithmetic. Spark's own `hash` has another seed and another ending.

use super::terms::{Sql, Term};
use crate::types::Type::{self, Integer, Text};

const MASK: u32 = u32::MAX;

impl Sql {
    /// As the `hash` step spells a level.
    fn spelling(&self, level: Term) -> Term {
        let s = self;
        match level.ty {
            Type::Float => {
                let [whole, written] = [s.cast(level, Type::Float, Integer), level].map(|x| s.cast_to(x, Text));
                // Up to 15 digits with no exponent, a float has only one spelling.
                let is_plain = format!("length({written}) <= 16 AND {}", s.matches(written, s.own_regex("^[-0-9.]+$")));
                let is_whole = format!("{level} % 1 = 0 AND abs({level}) < {}", s.float(i64::MAX as f64));
                let text = term!(s, Text, "CASE WHEN {is_whole} THEN {whole} WHEN {is_plain} THEN {written} END");
                let why = "`hash` has a float whose text isn't sure here. `cast` it to an integer, or `round` it";
                s.limit(term!(s, Type::Boolean, "{level} IS NOT NULL AND {text} IS NULL"), why);
                text
            }
            Type::Instant => s.formula(Text, format!("{} || 'Z'", s.cast(level, Type::Timestamp, Text))),
            ty => s.cast(level, ty, Text),
        }
    }

    pub fn hash(&self, level: Term, buckets: u32) -> Term {
        let text = self.spelling(level);
        // As a signed number, a factor is small enough that no product overflows.
        let times = |x: &str, factor: u32| format!("(({x} * {}) & {MASK})", factor as i32);
        let rotated =
            |x: &str, bits: u32| format!("((({x} << {bits}) | {}) & {MASK})", self.dialect.shifted_right(x, 32 - bits));
        let xor = |a: &str, b: &str| self.dialect.pick(format!("({a} ^ {b})"), format!("xor({a}, {b})"));

        let bytes = term!(self, Text, "hex({text})");
        let length = self.dialect.shifted_right(format!("length({bytes})"), 1);
        // The last word holds the bytes that are left over, if any.
        let words = format!("regexp_extract_all({bytes} || '00000000', '.{{8}}', 0)");
        let digits = "substr(_item, 7, 2) || substr(_item, 5, 2) || substr(_item, 3, 2) || substr(_item, 1, 2)";
        let number = self
            .dialect
            .pick(format!("CAST(conv({digits}, 16, 10) AS BIGINT)"), format!("CAST('0x' || {digits} AS BIGINT)"));
        let words = self.formula(Integer, self.map(words, &times(&number, 0xcc9e_2d51)));
        let words = self.formula(Integer, self.map(words, &times(&rotated("_item", 15), 0x1b87_3593)));
        let blocks = self.formula(Integer, self.dialect.shifted_right(&length, 2));
        let whole = self.dialect.pick(format!("slice({words}, 1, {blocks})"), format!("{words}[1:{blocks}]"));
        let step = format!("({} * 5 + {}) & {MASK}", rotated(&xor("_sum", "_next"), 13), 0xe654_6b64u32);
        let hash = self.formula(Integer, self.fold(&whole, &self.integer(0).to_string(), &step));
        let hash = xor(&xor(&hash.to_string(), &self.item(words, blocks)), &length);
        let mixed = [(16, 0x85eb_ca6b), (13, 0xc2b2_ae35), (16, 1)].into_iter().fold(
            self.formula(Integer, hash),
            |hash, (bits, factor)| {
                self.formula(Integer, times(&xor(&hash.to_string(), &self.dialect.shifted_right(hash, bits)), factor))
            },
        );
        term!(self, Integer, "least({mixed}, 4294967296 - {mixed}) % {buckets}")
    }
}
