//! MurmurHash3 in 64-bit arithmetic. Spark's own `hash` has another seed and another ending.

use super::terms::{Refusal, Sql, Term, Written};
use crate::types::Type::{self, Integer, Text};

const MASK: u32 = u32::MAX;

impl Sql {
    pub fn hash(&self, level: Term, buckets: u32) -> Written {
        let text = match level.ty {
            Type::Float | Type::Instant => {
                let what = format!("the hash of {}", level.ty);
                return Err(Refusal { step: "hash", what, advice: "`cast` it to an integer, a date or text first." });
            }
            ty => self.cast(level, ty, Text)?,
        };
        // As a signed number, a factor is small enough that no product overflows.
        let times = |x: &str, factor: u32| format!("(({x} * {}) & {MASK})", factor as i32);
        let rotated = |x: &str, bits: u32| format!("((({x} << {bits}) | ({x} >> {})) & {MASK})", 32 - bits);
        let xor = |a: &str, b: &str| self.dialect.pick(format!("({a} ^ {b})"), format!("xor({a}, {b})"));
        let map = |list: &str, body: &str| {
            format!(
                "{}({list}, {} {body})",
                self.dialect.pick("transform", "list_transform"),
                self.dialect.lambda("_word")
            )
        };

        let bytes = term!(self, Text, "hex({text})");
        // The last word holds the bytes that are left over, if any.
        let words = format!("regexp_extract_all({bytes} || '00000000', '.{{8}}', 0)");
        let digits = "substr(_word, 7, 2) || substr(_word, 5, 2) || substr(_word, 3, 2) || substr(_word, 1, 2)";
        let number = self
            .dialect
            .pick(format!("CAST(conv({digits}, 16, 10) AS BIGINT)"), format!("CAST('0x' || {digits} AS BIGINT)"));
        let words = self.formula(Integer, map(&words, &times(&number, 0xcc9e_2d51)));
        let words = self.formula(Integer, map(&words.to_string(), &times(&rotated("_word", 15), 0x1b87_3593)));
        let blocks = term!(self, Integer, "length({bytes}) >> 3");
        let whole = self.dialect.pick(format!("slice({words}, 1, {blocks})"), format!("{words}[1:{blocks}]"));
        let step = format!("({} * 5 + {}) & {MASK}", rotated(&xor("_sum", "_next"), 13), 0xe654_6b64u32);
        let hash = self.formula(Integer, self.fold(&whole, &self.integer(0).to_string(), &step));
        let hash = xor(&xor(&hash.to_string(), &self.item(words, blocks)), &format!("(length({bytes}) >> 1)"));
        let mixed = [(16, 0x85eb_ca6b), (13, 0xc2b2_ae35), (16, 1)].into_iter().fold(
            self.formula(Integer, hash),
            |hash, (bits, factor)| {
                self.formula(Integer, times(&xor(&hash.to_string(), &format!("({hash} >> {bits})")), factor))
            },
        );
        Ok(term!(self, Integer, "least({mixed}, 4294967296 - {mixed}) % {buckets}"))
    }
}
