//! The scans that every report starts from.
//!
//! The first takes each column's moments and levels, and draws a sample of rows. That settles the cuts, whose classes
//! the second counts while it looks for quantiles. Further scans read only columns whose quantiles are still to find.

use std::collections::HashMap;

use arrow_schema::{DataType, SchemaRef};
use samefit_core::read::Read;
use samefit_core::toolkit::Inputs;
use samefit_core::toolkit::map_all;
use samefit_core::{Error, Fitted, Purpose, Result, Settings, Type, did_you_mean};

use crate::cut::Cut;
use crate::facet::{Facet, Facets};
use crate::profile::{Column, Draft, SHARES};
use crate::sample::Sample;
use crate::scan::{Basics, Draw, Found, Job, Scan};
use crate::table::Table;

/// Looking for a column's quantiles can take some megabytes, so a wide table's are found in a few groups.
const SEARCHED: usize = 256;
const MOST_GROUPS: usize = 6;
/// How many values a scan may hold to pick quantiles from. With more rows, they are searched for, which is slower.
const ROOM: usize = 1 << 25;

#[derive(Default)]
pub struct Request<'a> {
    pub read: Read,
    pub facets: Facets<'a>,
    /// If present, the columns are those of its [probe](Fitted::probe).
    pub lens: Option<&'a Fitted>,
    /// If present, only these columns.
    pub only: Option<&'a [String]>,
    /// By column, what to count in order to compare it with another table's.
    pub references: HashMap<&'a str, Reference>,
}

pub struct Reference {
    pub ty: Type,
    /// Takes the place of the column's own bins.
    pub bins: Cut,
    /// Tells the values that the other table could have had from the rest.
    pub known: Option<Cut>,
}

pub struct Examined {
    pub rows: u64,
    pub columns: Vec<Column>,
    /// For each column, the counts of its reference's `known`.
    pub known: Vec<Option<Vec<u64>>>,
    pub sample: Sample,
    /// For each column, the class of each sampled row among its bins.
    pub codes: Vec<Vec<u16>>,
    pub by: Option<Facet>,
    pub time: Option<Facet>,
}

impl Examined {
    pub fn positions(&self) -> HashMap<&str, usize> {
        self.columns.iter().map(|column| column.name.as_str()).zip(0..).collect()
    }

    pub fn find(&self, name: &str) -> Result<usize> {
        find(name, self.columns.iter().map(|column| column.name.as_str()))
    }

    /// A column's sampled classes, and how many classes there are.
    pub fn classes(&self, column: usize) -> (&[u16], usize) {
        (&self.codes[column], self.columns[column].bins.cut.classes())
    }
}

/// The position of a column that the user named.
pub fn find<'a>(name: &str, names: impl Iterator<Item = &'a str> + Clone) -> Result<usize> {
    names.clone().position(|known| known == name).ok_or_else(|| {
        Error::data(format!("The table has no column `{name}`.{}", did_you_mean(name, names))).in_column(name)
    })
}

/// Calls `work` on all threads, and gives its results in order.
pub fn map<T: Send, U: Send>(
    items: impl Iterator<Item = T> + Send,
    settings: &Settings,
    work: impl Fn(T) -> U + Sync,
) -> Result<Vec<U>> {
    map_all(items, settings.threads, |item| Ok(work(item)))
}

impl Request<'_> {
    pub fn reading(read: &Read) -> Self {
        Self { read: read.clone(), ..Self::default() }
    }

    fn schema(&self, table: &dyn Table) -> Result<SchemaRef> {
        let Some(fitted) = self.lens else { return Ok(table.schema()) };
        Ok(fitted.probe()?.fitted.bind(table.schema(), Purpose::InSample)?.schema())
    }

    fn scan(&self, facets: Vec<Job>, draw: Option<Draw>) -> Scan {
        Scan::new(&self.read, self.lens, facets, draw)
    }
}

pub fn examine(table: &dyn Table, request: &Request) -> Result<Examined> {
    let schema = request.schema(table)?;
    Inputs::of(&schema)?;
    let only: Option<std::collections::HashSet<_>> = request.only.map(|names| names.iter().collect());
    let fields = schema.fields().iter().filter(|field| only.as_ref().is_none_or(|only| only.contains(field.name())));
    // The core's integers are signed.
    let read_as = |ty: &DataType| if Type::may_overflow(ty) { Type::Float } else { Type::of(ty) };
    let (jobs, types): (Vec<_>, Vec<_>) =
        fields.map(|field| (Job::new(field.name(), read_as(field.data_type())), Type::of(field.data_type()))).unzip();
    if jobs.is_empty() {
        return Err(Error::data(if request.lens.is_some() {
            "The recipe leaves no columns."
        } else {
            "The table has no columns."
        }));
    }
    let position =
        |name: Option<&str>| name.map(|name| find(name, jobs.iter().map(|job| job.name.as_str()))).transpose();
    let (by, time) = (position(request.facets.by)?, position(request.facets.time)?);

    let (rows, basics, sample) = survey(table, request, &jobs)?;
    let draft = |(at, basics)| {
        let reference = request.references.get(jobs.get(at).map_or("", |job: &Job| &job.name));
        Draft::new(&jobs[at], rows, basics, &sample, at, reference)
    };
    let drafts = map(basics.into_iter().enumerate(), table.settings(), draft)?;
    let mut by = by.map(|at| Facet::segments(&drafts[at]));
    let mut time = time.map(|at| Facet::periods(&drafts[at], &sample.columns[at])).transpose()?;
    let found = tally(table, request, &drafts, &mut by.iter_mut().chain(&mut time).collect::<Vec<_>>())?;
    let finish = |((draft, found), (cells, ty)): ((Draft, Found), (_, Type))| {
        let (column, known) = draft.finish(found);
        let codes = column.bins.cut.codes(cells);
        (Column { ty, ..column }, (known, codes))
    };
    let columns = drafts.into_iter().zip(found).zip(sample.columns.iter().zip(types));
    let (columns, (known, codes)) = map(columns, table.settings(), finish)?.into_iter().unzip();
    Ok(Examined { rows, columns, known, sample, codes, by, time })
}

/// The first scan. The wider the table, the fewer levels and rows it keeps of each column.
fn survey(table: &dyn Table, request: &Request, jobs: &[Job]) -> Result<(u64, Vec<Basics>, Sample)> {
    let texts = jobs.iter().filter(|job| job.ty == Type::Text).count();
    let most_levels = |ty| match ty {
        Type::Text => ((1 << 22) / texts).clamp(1 << 8, 1 << 18),
        Type::Float => ((1 << 20) / jobs.len()).clamp(1 << 8, 1 << 13),
        _ => ((1 << 20) / jobs.len()).clamp(1 << 8, 1 << 15),
    };
    let mut scan = request.scan(Vec::new(), Some(Draw::new(((1 << 19) / jobs.len()).clamp(1 << 10, 1 << 15))));
    for job in jobs {
        scan.add(job.clone(), Found { basics: Some(Basics::new(most_levels(job.ty))), ..Found::default() });
    }
    let found = table.scan(&scan)?;
    let recount = |draw| {
        let mut scan = request.scan(Vec::new(), Some(draw));
        jobs.iter().for_each(|job| scan.add(job.clone(), Found::default()));
        Ok(table.scan(&scan)?.draw.expect("as asked"))
    };
    let drawn = found.draw.expect("as asked").finish(found.rows, recount)?;
    let sample = Sample::new(drawn, found.rows, &jobs.iter().map(|job| job.ty).collect::<Vec<_>>());
    Ok((found.rows, found.columns.into_iter().filter_map(|found| found.basics).collect(), sample))
}

/// The second scan, and any that quantiles need after it.
fn tally(table: &dyn Table, request: &Request, drafts: &[Draft], facets: &mut [&mut Facet]) -> Result<Vec<Found>> {
    let (mut all, room) = (Vec::new(), table.settings().memory.map_or(ROOM, |bytes| ROOM.min(bytes as usize / 32)));
    for drafts in drafts.chunks(SEARCHED.max(drafts.len().div_ceil(MOST_GROUPS))) {
        let mut scan = request.scan(facets.iter().map(|facet| facet.job()).collect(), None);
        for draft in drafts {
            let (job, start) = draft.job(!facets.is_empty(), room / drafts.len());
            scan.add(job, start);
        }
        let mut found = table.scan(&scan)?.columns;
        loop {
            let settle = |(found, job): (&mut Found, &Job)| found.settle(job, &SHARES);
            let is_open = map(found.iter_mut().zip(scan.jobs()), table.settings(), settle)?;
            let open: Vec<_> = (0..drafts.len()).filter(|&at| is_open[at]).collect();
            if open.is_empty() {
                break;
            }
            let mut again = request.scan(Vec::new(), None);
            for &at in &open {
                let start = Found { search: found[at].search.take(), ..Found::default() };
                again.add(Job::new(&drafts[at].name, drafts[at].ty), start);
            }
            open.iter().zip(table.scan(&again)?.columns).for_each(|(&at, new)| found[at].search = new.search);
        }
        for (draft, found) in drafts.iter().zip(&mut found) {
            for (facet, counts) in facets.iter_mut().zip(found.crossed.drain(..)) {
                facet.counts.push(counts.chunks(draft.bins.classes()).map(Vec::from).collect());
            }
        }
        all.extend(found);
    }
    Ok(all)
}
