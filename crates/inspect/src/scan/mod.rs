//! One pass over a table. What it finds in any part of the rows merges with the rest, to the same result.

mod census;
mod cubes;
mod draw;
mod lens;
mod sieve;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_array::{ArrayRef, RecordBatch};
use samefit_core::read::Read;
use samefit_core::toolkit::{Column, Input, Moments, Stat, garbled, simd};
use samefit_core::{Fitted, Part, Progress, Result, Settings, Source, Type, map_in_order};
use serde::{Deserialize, Serialize};

pub use self::census::Census;
pub use self::cubes::Cubes;
pub use self::draw::{Draw, Row};
use self::lens::Lens;
pub use self::sieve::Sieve;
use crate::cells::{Cells, ODD, for_each_block, mix};
use crate::cut::{Coder, Cut};

/// What to gather of one column, beside its [start](Scan::start).
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub name: String,
    pub ty: Type,
    /// Each has its classes counted.
    pub cuts: Vec<Cut>,
    /// Has its classes counted within each class of each of the scan's facets.
    pub crossed: Option<Cut>,
}

impl Job {
    pub fn new(name: &str, ty: Type) -> Self {
        Self { name: name.into(), ty, cuts: Vec::new(), crossed: None }
    }
}

/// What a scan found in one column. It gathers those of the optional parts that its start has.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Found {
    pub basics: Option<Basics>,
    pub cubes: Option<Cubes>,
    pub sieve: Option<Sieve>,
    pub search: Option<Stat>,
    /// What the sieve or the search gave, once it is [settled](Found::settle).
    pub quantiles: Vec<f64>,
    /// For each cut, by class.
    pub counts: Vec<Vec<u64>>,
    /// For each facet, by its class and then the column's.
    pub crossed: Vec<Vec<u64>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Basics {
    pub missing: u64,
    pub null: u64,
    pub marked: u64,
    pub moments: Moments,
    pub census: Census,
}

impl Basics {
    pub fn new(most_levels: usize) -> Self {
        Self { missing: 0, null: 0, marked: 0, moments: Moments::default(), census: Census::new(most_levels) }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Partial {
    pub(crate) rows: u64,
    pub(crate) columns: Vec<Found>,
    pub(crate) draw: Option<Draw>,
}

fn merge_some<T>(ours: &mut Option<T>, theirs: Option<T>, merge: impl FnOnce(&mut T, T)) {
    if let (Some(ours), Some(theirs)) = (ours, theirs) {
        merge(ours, theirs);
    }
}

impl Partial {
    pub fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        merge_some(&mut self.draw, other.draw, Draw::merge);
        for (ours, theirs) in self.columns.iter_mut().zip(other.columns) {
            merge_some(&mut ours.basics, theirs.basics, |ours, theirs| {
                ours.missing += theirs.missing;
                ours.null += theirs.null;
                ours.marked += theirs.marked;
                ours.moments.merge(&theirs.moments);
                ours.census.merge(theirs.census);
            });
            merge_some(&mut ours.cubes, theirs.cubes, Cubes::merge);
            merge_some(&mut ours.sieve, theirs.sieve, Sieve::merge);
            merge_some(&mut ours.search, theirs.search, Stat::merge);
            let counts = ours.counts.iter_mut().chain(&mut ours.crossed).flatten();
            counts
                .zip(theirs.counts.iter().chain(&theirs.crossed).flatten())
                .for_each(|(ours, theirs)| *ours += theirs);
        }
    }

    /// Only for another process that runs this very version.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("statistics are plain data")
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        postcard::from_bytes(bytes).map_err(garbled)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Scan {
    read: Read,
    jobs: Vec<Job>,
    /// Each has one cut.
    facets: Vec<Job>,
    /// If present, the columns are those of its [probe](Fitted::probe).
    #[serde(skip)]
    lens: Option<Fitted>,
    #[serde(skip)]
    start: Partial,
}

/// A job, ready for batches.
struct Bound {
    position: usize,
    input: Input,
    cuts: Vec<Coder>,
    crossed: Option<(Coder, usize)>,
}

impl Scan {
    pub(crate) fn new(read: &Read, lens: Option<&Fitted>, facets: Vec<Job>, draw: Option<Draw>) -> Self {
        let start = Partial { draw, ..Partial::default() };
        Self { read: read.clone(), jobs: Vec::new(), facets, lens: lens.cloned(), start }
    }

    pub(crate) fn add(&mut self, job: Job, mut start: Found) {
        start.counts = job.cuts.iter().map(|cut| vec![0; cut.classes()]).collect();
        if let Some(cut) = &job.crossed {
            start.crossed = self.facets.iter().map(|facet| vec![0; facet.cuts[0].classes() * cut.classes()]).collect();
        }
        self.start.columns.push(start);
        self.jobs.push(job);
    }

    pub(crate) fn jobs(&self) -> &[Job] {
        &self.jobs
    }

    /// What it finds in no rows.
    pub fn start(&self) -> Partial {
        self.start.clone()
    }

    /// The positions of the columns that it reads, among these.
    pub fn columns(&self, names: &[&str]) -> Vec<usize> {
        let read = self.names();
        (0..names.len()).filter(|&at| self.lens.is_some() || read.contains(names[at])).collect()
    }

    fn names(&self) -> std::collections::HashSet<&str> {
        self.jobs.iter().chain(&self.facets).map(|job| job.name.as_str()).collect()
    }

    /// Scans `source`, which may be any part of the table and need hold only [`Scan::columns`].
    pub fn run(&self, source: &dyn Source, settings: &Settings) -> Result<Partial> {
        let wanted = self.names();
        let lens = self.lens.as_ref().map(|fitted| Lens::new(fitted, source, &wanted, settings)).transpose()?;
        let source = lens.as_ref().map_or(source, |lens| lens);
        let schema = source.schema();
        let names = schema.fields().iter().map(|field| field.name().as_str()).enumerate();
        let (columns, names): (Vec<_>, Vec<_>) = names.filter(|(_, name)| wanted.contains(name)).unzip();
        let positions: HashMap<_, _> = names.into_iter().zip(0..).collect();
        let bind = |job: &Job| {
            let position = *positions.get(job.name.as_str()).ok_or_else(|| garbled("a column is absent"))?;
            let cuts = job.cuts.iter().map(|cut| cut.coder(job.ty)).collect();
            let crossed = job.crossed.as_ref().map(|cut| (cut.coder(job.ty), cut.classes()));
            Ok(Bound { position, input: Input::new(&job.name, job.ty, &self.read), cuts, crossed })
        };
        let jobs = self.jobs.iter().map(bind).collect::<Result<Vec<_>>>()?;
        let facets = self.facets.iter().map(bind).collect::<Result<Vec<_>>>()?;
        let rows = AtomicU64::new(0);
        let work = |partial: &mut Partial, part: Part| {
            part()?.iter().try_for_each(|batch| {
                rows.fetch_add(batch.num_rows() as u64, Relaxed);
                partial.update(batch, &jobs, &facets)
            })
        };
        let tick = || settings.report(Progress { stage: "profiling", rows: rows.load(Relaxed), total: source.rows() });
        let partials = map_in_order(source.scan(&columns, &[])?, settings.threads, || self.start(), work, Ok, tick)?;
        let mut partials = partials.into_iter();
        let mut all = partials.next().expect("the calling thread has a state");
        partials.for_each(|partial| all.merge(partial));
        Ok(all)
    }

    /// For another process of this very version. Values whose type varies need JSON.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (json, lens) = (serde_json::to_string(self).expect("plain data"), self.lens.as_ref().map(Fitted::to_json));
        postcard::to_stdvec(&(json, lens, &self.start)).expect("plain data")
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (json, lens, start): (&str, Option<&str>, _) = postcard::from_bytes(bytes).map_err(garbled)?;
        let lens = lens.map(Fitted::from_json).transpose()?;
        Ok(Self { lens, start, ..serde_json::from_str(json).map_err(garbled)? })
    }
}

impl Partial {
    fn update(&mut self, batch: &RecordBatch, jobs: &[Bound], facets: &[Bound]) -> Result<()> {
        self.rows += batch.num_rows() as u64;
        let array = |job: &Bound| -> &ArrayRef { batch.column(job.position) };
        let classes = |facet: &Bound| Ok(facet.cuts[0].codes(&Cells::whole(array(facet), &facet.input)?));
        let facets = facets.iter().map(classes).collect::<Result<Vec<_>>>()?;
        let mut row_hashes = vec![0u64; if self.draw.is_some() { batch.num_rows() } else { 0 }];
        let mut hashes = Vec::new();
        for (job, found) in jobs.iter().zip(&mut self.columns) {
            if let Some(basics) = &mut found.basics {
                basics.null += array(job).logical_null_count() as u64;
            }
            for_each_block(array(job), &job.input, |cells, rows| {
                if let Some(row_hashes) = row_hashes.get_mut(rows.clone()) {
                    cells.hash(&mut hashes);
                    fold_into(row_hashes, &hashes);
                }
                found.update(cells, &hashes, job);
                if let Some((coder, classes)) = &job.crossed {
                    let codes = coder.codes(cells);
                    for (facet, counts) in facets.iter().zip(&mut found.crossed) {
                        for (&segment, &class) in facet[rows.clone()].iter().zip(&codes) {
                            counts[usize::from(segment) * classes + usize::from(class)] += 1;
                        }
                    }
                }
            })?;
        }
        let Some(draw) = &mut self.draw else { return Ok(()) };
        row_hashes.iter_mut().for_each(|hash| *hash = mix(*hash));
        draw.update(&row_hashes, jobs.iter().map(|job| (array(job), &job.input)))
    }
}

fn fold_into(rows: &mut [u64], cells: &[u64]) {
    simd::vectorised(
        #[inline(always)]
        move || {
            for (row, cell) in rows.iter_mut().zip(cells) {
                *row = row.wrapping_mul(ODD).wrapping_add(*cell);
            }
        },
    );
}

impl Found {
    /// A scan that gathers the basics also draws rows, so it has the `hashes`.
    fn update(&mut self, cells: &Cells, hashes: &[u64], job: &Bound) {
        if let Some(basics) = &mut self.basics {
            basics.missing += cells.missing();
            basics.marked += cells.marked;
            basics.moments.update(cells.numbers());
            basics.census.update(&cells.values, hashes);
        }
        if let Some(cubes) = &mut self.cubes {
            cubes.update(cells.numbers());
        }
        if let Some(search) = &mut self.search {
            search.update(&[cells.floats()]);
        }
        let sifted =
            self.sieve.as_mut().map(|sieve| Cells::of(Type::Float, Column::Floats(sieve.sift(cells.numbers()))));
        for (coder, counts) in job.cuts.iter().zip(&mut self.counts) {
            coder.count(sifted.as_ref().filter(|_| matches!(coder, Coder::Edges(_))).unwrap_or(cells), counts);
        }
    }

    /// Closes a scan of every row. Returns whether the `search` needs another.
    pub fn settle(&mut self, job: &Job, shares: &[f64]) -> bool {
        if let Some(mut sieve) = self.sieve.take() {
            for (cut, counts) in job.cuts.iter().zip(&mut self.counts) {
                cut.edges().into_iter().for_each(|edges| sieve.complete(edges, counts));
            }
            if self.search.is_none() {
                self.quantiles = sieve.quantiles(shares).unwrap_or_default();
                self.search = self.quantiles.is_empty().then(|| Stat::for_quantiles(shares));
                return self.search.is_some();
            }
        }
        if let Some(search) = self.search.take_if(Stat::finish) {
            self.quantiles = search.quantiles();
        }
        self.search.is_some()
    }
}
