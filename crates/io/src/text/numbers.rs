//! A chunk's column of numbers, parsed once for both its evidence and its array.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use samefit_core::Type;
use samefit_core::read::Decimal;
use wide::u8x16;

use super::evidence::{Evidence, Fact, Rules};
use super::grid::Cells;
use super::number::{self, Number};
use super::short::{self, EMPTY, OTHER, POWERS, RUN, Run};
use super::table::Origin;

pub struct Numbers {
    /// What [`Run::parse`] gives for each row.
    digits: Vec<i64>,
    places: Vec<u8>,
    /// The numbers that it can't read, and their rows.
    others: Vec<(usize, Number)>,
}

impl Numbers {
    /// `None` if a cell is neither missing nor a number with this decimal mark.
    pub fn parse(cells: Cells, rules: &Rules, decimal: Decimal) -> Option<(Self, Evidence)> {
        let mark = number::marks(decimal).0 as u8;
        let is_hopeless = |cell: &str| number::parse(cell, decimal).is_none() && rules.facts(cell).has_value();
        if cells.iter().take(4).any(|(_, cell)| is_hopeless(cell.trim_ascii())) {
            return None;
        }
        let (mut digits, mut places) = (Vec::with_capacity(cells.len()), Vec::with_capacity(cells.len()));
        let (text, mut run) = (cells.grid.text.as_bytes(), Run::default());
        for start in (0..cells.len()).step_by(RUN) {
            let count = RUN.min(cells.len() - start);
            cells.each_range(
                start..start + count,
                #[inline(always)]
                |lane, cell| run.set(lane, text, cell),
            );
            let parsed = run.parse(mark);
            digits.extend_from_slice(&parsed.0[..count]);
            places.extend_from_slice(&parsed.1[..count]);
        }
        if rules.markers.iter().any(|marker| number::parse(marker, decimal).is_some()) {
            let marked = cells.iter().zip(&mut places).filter(|((_, cell), _)| rules.missing(cell).is_some());
            marked.for_each(|(_, places)| *places = OTHER);
        }
        let mut numbers = Self { digits, places, others: Vec::new() };
        let mut evidence = numbers.evidence_of_short(cells, rules);
        numbers.read_others(cells, rules, decimal, &mut evidence)?;
        let present = cells.len() - memchr::memchr_iter(EMPTY, &numbers.places).count();
        evidence.set_count(Fact::Number, present as u64);
        Some((numbers, evidence))
    }

    /// A few short numbers say all that the rest do.
    fn evidence_of_short(&self, cells: Cells, rules: &Rules) -> Evidence {
        let short = || self.places.iter().zip(&self.digits).enumerate().filter(|(_, (places, _))| **places < EMPTY);
        let marked = || short().filter(|(_, (places, _))| **places > 0);
        let mut telling = vec![short().next()];
        if self.places.iter().fold(0, |all, places| all | places) & 15 != 0 {
            telling.push(marked().find(|&(_, (&places, digits))| digits % POWERS[usize::from(places)] != 0));
            telling.push(marked().next());
            // This one's mark can't be grouping thousands.
            telling.push(
                marked().find(|&(_, (&places, digits))| places != 3 || !(1000..1_000_000).contains(&digits.abs())),
            );
        }
        if rules.origin == Origin::Json {
            telling.push(short().find(|&(at, _)| !cells.grid.is_quoted(cells.grid.rows[at], cells.column)));
        }
        telling.sort();
        let mut evidence = Evidence::default();
        for row in telling.into_iter().flatten().map(|(at, _)| cells.grid.rows[at]) {
            evidence.add(rules.facts(cells.grid.cell(row, cells.column)), cells, row);
        }
        evidence
    }

    fn read_others(&mut self, cells: Cells, rules: &Rules, decimal: Decimal, evidence: &mut Evidence) -> Option<()> {
        let (mut seen, mut missing) = ([false; 3], Vec::new());
        for at in memchr::memchr_iter(OTHER, &self.places) {
            let row = cells.grid.rows[at];
            let cell = cells.grid.cell(row, cells.column).trim_ascii();
            // Long numbers of one kind say the same, so only the first needs a closer look.
            if let Some(number) = number::parse_long(cell, decimal).filter(|_| rules.missing(cell).is_none()) {
                let kind = usize::from(matches!(number, Number::Float(_))) + usize::from(number.to_integer().is_none());
                if !std::mem::replace(&mut seen[kind], true)
                    || rules.origin == Origin::Json && !evidence.facts.has(Fact::Unquoted)
                {
                    evidence.add(rules.facts(cell), cells, row);
                }
                self.others.push((at, number));
                continue;
            }
            let facts = rules.facts(cell);
            match facts.has_value() {
                true => self.others.push((at, number::parse(cell, decimal).filter(|_| facts.has(Fact::Number))?)),
                false => missing.push(at),
            }
            evidence.add(facts, cells, row);
        }
        missing.into_iter().for_each(|at| self.places[at] = EMPTY);
        Some(())
    }

    /// `None` if integers are wanted and a number has a fraction.
    pub fn into_array(self, ty: Type) -> Option<ArrayRef> {
        let nulls = Some(self.presence()).filter(|nulls| nulls.null_count() > 0);
        let Self { mut digits, places, others } = self;
        if ty == Type::Float {
            let mut values: Vec<_> =
                digits.into_iter().zip(places).map(|(n, places)| short::to_float(n, places)).collect();
            others.into_iter().for_each(|(at, number)| values[at] = number.to_float());
            return Some(Arc::new(Float64Array::new(values.into(), nulls)));
        }
        for (n, places) in digits.iter_mut().zip(places).filter(|&(_, places)| places & 15 != 0) {
            let power = POWERS[usize::from(places)];
            *n = (*n % power == 0).then_some(*n / power)?;
        }
        for (at, number) in others {
            digits[at] = number.to_integer()?;
        }
        Some(Arc::new(Int64Array::new(digits.into(), nulls)))
    }

    fn presence(&self) -> NullBuffer {
        let (groups, rest) = self.places.as_chunks();
        let last = std::array::from_fn(|at| rest.get(at).copied().unwrap_or(EMPTY));
        let bits = |group: &[u8; 16]| (!u8x16::new(*group).simd_eq(u8x16::splat(EMPTY)).to_bitmask() as u16).to_le();
        let bits: Vec<_> = groups.iter().chain([&last]).map(bits).collect();
        NullBuffer::new(BooleanBuffer::new(Buffer::from_vec(bits), 0, self.places.len()))
    }
}
