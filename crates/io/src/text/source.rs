//! Reads files once, on all threads. Each chunk is decoded as its own cells suggest while the evidence for the whole
//! column adds up; only what the verdict contradicts, or memory couldn't keep, is decoded again.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow_schema::{Schema, SchemaRef};
use indexmap::IndexMap;
use samefit_core::read::Inferred;
use samefit_core::{Condition, Error, Part, Parts, Progress, Result, Source, map_in_order};

use super::chunks::{Chunk, Chunks};
use super::columns::{self, Column};
use super::decode::{self, Guess};
use super::evidence::{Evidence, Rules};
use super::grid::Cells;
use super::table::{MAX_COLUMNS, Origin, Table};
use super::{counted, listed};
use crate::parts::{bundle, part_bytes};
use crate::{Request, memory_limit};

pub struct TextSource {
    tables: Vec<Table>,
    columns: Vec<Column>,
    pieces: Vec<Piece>,
    schema: SchemaRef,
    inferred: Inferred,
    empty_rows: u64,
    part_bytes: u64,
    threads: usize,
}

/// A chunk that holds rows.
struct Piece {
    table: usize,
    /// Its position among its table's chunks.
    chunk: usize,
    rows: usize,
    /// For each column, the array if it is in memory. Empty if none are.
    arrays: Vec<Option<ArrayRef>>,
}

/// What the first pass finds.
#[derive(Default)]
struct Survey {
    columns: IndexMap<String, (Arc<Rules>, Evidence)>,
    /// With the guesses that were kept, by position in `columns`.
    pieces: Vec<(Piece, Vec<(usize, Guess)>)>,
    empty_rows: u64,
}

/// The memory that decoded arrays may take.
struct Budget {
    limit: u64,
    used: AtomicU64,
    is_spent: AtomicBool,
}

impl Budget {
    fn new(limit: u64) -> Self {
        Self { limit, used: AtomicU64::new(0), is_spent: AtomicBool::new(false) }
    }

    /// Refuses everything after its first refusal, so that what is kept is the start of the input.
    fn admits<'a>(&self, arrays: impl Iterator<Item = &'a ArrayRef>) -> bool {
        let bytes: u64 = arrays.map(|array| array.get_array_memory_size() as u64 + 128).sum();
        let is_over = self.used.fetch_add(bytes, Relaxed) + bytes > self.limit;
        !(self.is_spent.fetch_or(is_over, Relaxed) || is_over)
    }
}

impl TextSource {
    pub fn open(tables: Vec<Table>, request: &Request) -> Result<Box<dyn Source + Send>> {
        let limit = memory_limit(request.settings);
        // A thread holds a chunk, the positions of its cells, and up to three chunks' arrays.
        let per_thread = 24 * tables.iter().map(Table::chunk_bytes).max().unwrap_or(1) as u64;
        let threads = request.settings.threads.min((limit / 2 / per_thread) as usize).max(1);
        let Survey { columns: found, pieces, empty_rows } = survey(&tables, request, threads, &Budget::new(limit / 2))?;
        let order: Vec<_> = found.keys().cloned().collect();
        let (columns, inferred) = columns::settle(found.into_values().collect(), &tables, request)?;
        let positions: HashMap<_, _> = columns.iter().enumerate().map(|(at, column)| (column.name(), at)).collect();
        let positions: Vec<_> = order.iter().map(|name| positions.get(name.as_str()).copied()).collect();
        let confirm = |(mut piece, guesses): (Piece, Vec<(usize, Guess)>)| {
            piece.arrays.resize(if guesses.is_empty() { 0 } else { columns.len() }, None);
            for (at, guess) in guesses.into_iter().filter_map(|(found, guess)| Some((positions[found]?, guess))) {
                piece.arrays[at] = guess.confirm(columns[at].reading).filter(|_| columns[at].misfit.is_none());
            }
            piece
        };
        let pieces = pieces.into_iter().map(confirm).collect();
        let schema = Arc::new(Schema::new(columns.iter().map(|column| column.field.clone()).collect::<Vec<_>>()));
        let part_bytes = part_bytes(request.settings);
        let mut source = Self { tables, columns, pieces, schema, inferred, empty_rows, part_bytes, threads };
        source.correct(request, threads, &Budget::new(limit / 2))?;
        Ok(Box::new(source))
    }

    /// Decodes the wrong guesses again, once for all later scans.
    fn correct(&mut self, request: &Request, threads: usize, budget: &Budget) -> Result<()> {
        let readable: Vec<_> = (0..self.columns.len()).filter(|&at| self.columns[at].misfit.is_none()).collect();
        let mut pieces = std::mem::take(&mut self.pieces);
        let (total, rows) = (Some(pieces.iter().map(|piece| piece.rows as u64).sum()), AtomicU64::new(0));
        let mut cursor = Cursor { tables: &self.tables, open: None };
        let items = pieces.iter_mut().filter(|piece| !piece.arrays.is_empty()).filter_map(|piece| {
            rows.fetch_add(piece.rows as u64, Relaxed);
            if budget.is_spent.load(Relaxed) {
                piece.arrays.clear();
                return None;
            }
            let chunk = cursor.chunk_if_needed(piece, &readable).transpose();
            if chunk.is_none() && !budget.admits(piece.arrays.iter().flatten()) {
                piece.arrays.clear();
            }
            chunk.map(|chunk| Ok((piece, chunk?)))
        });
        let work = |(): &mut (), (piece, chunk): (&mut Piece, Chunk)| {
            let arrays = self.arrays(piece, Some(chunk), &readable)?;
            match budget.admits(arrays.iter()) {
                true => readable.iter().zip(arrays).for_each(|(&at, array)| piece.arrays[at] = Some(array)),
                false => piece.arrays.clear(),
            }
            Ok(())
        };
        let tick = || request.settings.report(Progress { stage: "reading", rows: rows.load(Relaxed), total });
        map_in_order(items, threads, || (), work, Ok, tick)?;
        self.pieces = pieces;
        Ok(())
    }

    /// `chunk` is the piece's text, if any of these columns isn't in memory.
    fn arrays(&self, piece: &Piece, chunk: Option<Chunk>, columns: &[usize]) -> Result<Vec<ArrayRef>> {
        let table = &self.tables[piece.table];
        let block = chunk.map(|chunk| (table.split)(table, chunk)).transpose()?;
        let decode = |column: &Column| {
            let block = block.as_ref().filter(|block| block.grid.rows.len() == piece.rows)?;
            match block.names.get_index_of(column.name()) {
                Some(at) => decode::decode(Cells { grid: &block.grid, column: at }, &column.rules, column.reading),
                None => Some(new_null_array(column.field.data_type(), piece.rows)),
            }
        };
        let array = |&at: &usize| piece.arrays.get(at).cloned().flatten().or_else(|| decode(&self.columns[at]));
        columns.iter().map(array).collect::<Option<_>>().ok_or_else(|| changed(table))
    }
}

fn changed(table: &Table) -> Error {
    table.input.unreadable("it changed while it was being read")
}

fn survey(tables: &[Table], request: &Request, threads: usize, budget: &Budget) -> Result<Survey> {
    let known = Mutex::new(HashMap::<String, Arc<Rules>>::new());
    let rules_for = |table: &Table, names: &indexmap::IndexSet<String>| -> Vec<Arc<Rules>> {
        let mut known = known.lock().expect("making rules doesn't panic");
        let new = |name: &String| Arc::new(Rules::new(name, table.origin, request));
        names.iter().map(|name| known.entry(name.clone()).or_insert_with_key(new).clone()).collect()
    };
    let chunks = tables
        .iter()
        .enumerate()
        .flat_map(|(at, table)| Chunks::new(table).enumerate().map(move |(number, chunk)| Ok((at, number, chunk?))));
    let work = |(): &mut (), (at, number, chunk): (usize, usize, Chunk)| {
        let table = &tables[at];
        let block = (table.split)(table, chunk)?;
        let needed = !budget.is_spent.load(Relaxed);
        let columns = rules_for(table, &block.names).into_iter().enumerate().map(|(column, rules)| {
            let (evidence, guess) = decode::survey(Cells { grid: &block.grid, column }, &rules, needed);
            (rules, evidence, guess)
        });
        let piece = Piece { table: at, chunk: number, rows: block.grid.rows.len(), arrays: Vec::new() };
        Ok((piece, columns.collect::<Vec<_>>(), block.empty_rows, block.grid.line))
    };
    let (mut survey, rows) = (Survey::default(), AtomicU64::new(0));
    type Found = Vec<(Arc<Rules>, Evidence, Option<Guess>)>;
    let commit = |(piece, found, empty_rows, line): (Piece, Found, u64, u64)| {
        let is_kept = budget.admits(found.iter().filter_map(|(.., guess)| Some(&guess.as_ref()?.array)));
        let mut guesses = Vec::new();
        for (rules, evidence, guess) in found {
            let entry = survey.columns.entry(rules.name.clone());
            guesses.extend(guess.filter(|_| is_kept).map(|guess| (entry.index(), guess)));
            entry.or_insert_with(|| (rules, Evidence::default())).1.merge(evidence, piece.table);
        }
        if survey.columns.len() > MAX_COLUMNS {
            return Err(tables[piece.table].too_many_columns(line));
        }
        rows.fetch_add(piece.rows as u64, Relaxed);
        survey.empty_rows += empty_rows;
        survey.pieces.extend((piece.rows > 0).then_some((piece, guesses)));
        Ok(())
    };
    let tick = || request.settings.report(Progress { stage: "reading", rows: rows.load(Relaxed), total: None });
    map_in_order(chunks, threads, || (), work, commit, tick)?;
    Ok(survey)
}

/// Reads forward to the text of the pieces that need it.
struct Cursor<'a> {
    tables: &'a [Table],
    /// A table, the position of its next chunk, and its chunks from there.
    open: Option<(usize, usize, Chunks<'a>)>,
}

impl Cursor<'_> {
    fn chunk_if_needed(&mut self, piece: &Piece, columns: &[usize]) -> Result<Option<Chunk>> {
        if columns.iter().all(|&at| piece.arrays.get(at).is_some_and(Option::is_some)) {
            return Ok(None);
        }
        let table = &self.tables[piece.table];
        self.open.take_if(|(open, ..)| *open != piece.table);
        let (_, next, chunks) = self.open.get_or_insert_with(|| (piece.table, 0, Chunks::new(table)));
        loop {
            let chunk = chunks.next().ok_or_else(|| changed(table))??;
            *next += 1;
            if *next > piece.chunk {
                return Ok(Some(chunk));
            }
        }
    }
}

impl Source for TextSource {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn scan(&self, columns: &[usize], _: &[Condition]) -> Result<Parts<'_>> {
        Error::all(columns.iter().filter_map(|&at| self.columns[at].misfit.clone()).collect())?;
        let (schema, columns) = (Arc::new(self.schema.project(columns)?), Arc::<[usize]>::from(columns));
        let mut cursor = Cursor { tables: &self.tables, open: None };
        let weight = |rows: u64, columns: &[usize]| 16 * rows * columns.len().max(1) as u64;
        // Each thread gets a few parts, so that they end together.
        let enough = (weight(self.rows().unwrap_or(0), &columns) / (4 * self.threads as u64)).clamp(1, self.part_bytes);
        let parts = self.pieces.iter().map(move |piece| {
            let (chunk, schema, columns) = (cursor.chunk_if_needed(piece, &columns)?, schema.clone(), columns.clone());
            let bytes =
                weight(piece.rows as u64, &columns) + chunk.as_ref().map_or(0, |chunk| chunk.bytes.len() as u64);
            let part = move || {
                let options = RecordBatchOptions::new().with_row_count(Some(piece.rows));
                Ok(vec![RecordBatch::try_new_with_options(schema, self.arrays(piece, chunk, &columns)?, &options)?])
            };
            Ok((bytes, Box::new(part) as Part))
        });
        // One chunk is too little for a row group, so a writer would have to join and encode them on one thread.
        Ok(bundle(Box::new(parts), enough))
    }

    fn rows(&self) -> Option<u64> {
        Some(self.pieces.iter().map(|piece| piece.rows as u64).sum())
    }

    fn inferred(&self) -> Inferred {
        self.inferred.clone()
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = indexmap::IndexSet::new();
        for table in &self.tables {
            notes.extend(table.notes.iter().cloned());
            let lacks = |column: &&Column| table.origin != Origin::Json && !table.names.contains(column.name());
            let absent: Vec<_> = self.columns.iter().filter(lacks).map(|column| column.name().to_string()).collect();
            if !absent.is_empty() {
                notes.insert(format!("Some files lack {}, which is missing in their rows.", listed(&absent)));
            }
        }
        if self.empty_rows > 0 {
            notes.insert(format!("Skipped {}.", counted(self.empty_rows, "empty row")));
        }
        notes.into_iter().chain(columns::notes(&self.columns)).collect()
    }
}
