//! A table kept in one or more files, whose columns are matched by name.

mod bounds;
mod columns;
mod convert;
mod pieces;
mod scan;

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};

use arrow_schema::{Schema, SchemaRef};
use indexmap::IndexMap;
use roaring::RoaringTreemap;
use samefit_core::{Result, Settings, Source, Type, map_in_order};

pub use self::bounds::Bounds;
pub use self::pieces::{Layout, Piece};
use self::scan::Skipped;
use crate::format::Format;
use crate::input::Input;
use crate::ipc::ArrowFile;
use crate::listing::{self, Listing, Partition};
use crate::parquet::{Budget, ParquetFile};
use crate::{Fit, Request, memory_limit};

/// A partitioned table with more files than this takes its columns from its first and last, so that a filter on a
/// partition doesn't have to open the others.
const MOST_SURVEYED: usize = 64;

pub struct Table {
    layout: Layout,
    members: Vec<Member>,
    settings: Settings,
    budget: Budget,
    notes: Vec<String>,
    skipped: Mutex<Skipped>,
}

/// One file, which is opened when it is first needed.
pub struct Member {
    pub input: Input,
    pub partition: Partition,
    /// If a log or a piece says.
    pub rows: Option<u64>,
    /// Fetches the positions of the rows that were deleted.
    pub deleted: Option<Box<dyn Fn() -> Result<RoaringTreemap> + Send + Sync>>,
    /// The row groups to read, if not all.
    groups: Option<Vec<usize>>,
    contents: OnceLock<Result<Contents>>,
}

enum Contents {
    Parquet(Box<ParquetFile>),
    Rows(Box<dyn Source + Send>),
}

impl Member {
    pub fn new(input: Input, partition: Partition) -> Self {
        Self { input, partition, rows: None, deleted: None, groups: None, contents: OnceLock::new() }
    }

    fn groups(&self, file: &ParquetFile) -> Vec<usize> {
        self.groups.clone().unwrap_or_else(|| file.groups().collect())
    }

    /// The number of rows, if it is known without opening anything more.
    fn known_rows(&self) -> Option<u64> {
        match self.contents.get() {
            Some(Ok(Contents::Parquet(file))) => Some(self.groups(file).iter().map(|&group| file.rows(group)).sum()),
            Some(Ok(Contents::Rows(source))) => source.rows(),
            _ => self.rows,
        }
    }
}

impl Contents {
    fn schema(&self) -> SchemaRef {
        match self {
            Self::Parquet(file) => file.schema(),
            Self::Rows(source) => source.schema(),
        }
    }
}

impl Table {
    /// Opens a file, folder, glob or Delta table as something that can be shared out in [`Table::pieces`].
    pub fn open(location: &str, request: &Request) -> Result<Self> {
        Self::listed(listing::list(location)?, request)
    }

    pub(crate) fn listed(listing: Listing, request: &Request) -> Result<Self> {
        let Listing { format, members, logged, notes } = listing;
        let mut table = Self::new(Layout::new(format, request.read.clone()), members, request.settings);
        table.notes = notes;
        // A transform reads once.
        if request.fit.is_none() {
            table.keep_decoded();
        }
        let mut all_seen = true;
        let mut columns = match (&logged, format) {
            (Some((schema, _)), _) => schema.fields().iter().map(|f| (f.name().clone(), (**f).clone())).collect(),
            (None, Format::Parquet | Format::Arrow) => {
                let files = table.survey()?;
                all_seen = files.len() == table.members.len();
                let united = columns::unite(&files, &request.read.types)?;
                let differences = columns::differences(&files, &united, &request.read.types);
                table.notes.extend(differences);
                united
            }
            (None, _) => {
                let mut read = request.read.clone();
                read.types.retain(|name, _| !table.members[0].partition.iter().any(|(key, _)| key == name));
                let whole = crate::open_rows(format, table.inputs(), &Request { read: &read, ..*request })?;
                table.layout.inferred = whole.inferred();
                table.notes.extend(whole.notes());
                columns::unite(&[("", whole.schema())], &read.types)?
            }
        };
        columns::add_partitions(&mut columns, &table.members, request);
        columns::retype(&mut columns, request, all_seen)?;
        let schema = Arc::new(Schema::new(Vec::from_iter(columns.into_values())));
        table.layout.logged = logged.is_some();
        table.layout.stored = logged.map_or_else(|| schema.clone(), |(_, stored)| stored);
        table.layout.schema = schema;
        Ok(table)
    }

    fn new(layout: Layout, members: Vec<Member>, settings: &Settings) -> Self {
        let (settings, budget) = (settings.clone(), Arc::new(AtomicU64::new(0)));
        Self { layout, members, settings, budget, notes: Vec::new(), skipped: Mutex::default() }
    }

    /// Lets decoded columns stay between scans, in less than half of the memory limit.
    fn keep_decoded(&mut self) {
        self.budget = Arc::new(AtomicU64::new(memory_limit(&self.settings) / 5 * 2));
    }

    fn inputs(&self) -> Vec<Input> {
        self.members.iter().map(|member| member.input.clone()).collect()
    }

    /// The files whose columns make the table's.
    fn survey(&self) -> Result<Vec<(&str, SchemaRef)>> {
        let mut chosen: Vec<_> = self.members.iter().collect();
        if chosen.len() > MOST_SURVEYED && !chosen[0].partition.is_empty() {
            // A damaged file is an error only if a scan needs it.
            let readable = |member: &&Member| self.contents(member).is_ok();
            let first = self.members.iter().find(readable).unwrap_or(chosen[0]);
            chosen = vec![first, self.members.iter().rfind(readable).unwrap_or(first)];
        }
        self.open_all(&chosen)?;
        chosen.into_iter().map(|member| Ok((member.input.name(), self.contents(member)?.schema()))).collect()
    }

    /// Opens files side by side, which mostly means waiting if they are remote.
    fn open_all(&self, members: &[&Member]) -> Result<()> {
        let closed = members.iter().filter(|member| member.contents.get().is_none());
        let remote = members.first().is_some_and(|member| member.input.is_remote());
        let threads = if remote { self.settings.threads.max(16) } else { self.settings.threads };
        let tick = || self.settings.report(samefit_core::Progress { stage: "reading", rows: 0, total: None });
        map_in_order(closed.map(Ok), threads, || (), |(), member| self.contents(member).map(drop), Ok, tick).map(drop)
    }

    fn contents<'a>(&self, member: &'a Member) -> Result<&'a Contents> {
        let open = || match self.layout.format {
            Format::Parquet => {
                let deleted = member.deleted.as_ref().map(|fetch| fetch()).transpose()?.unwrap_or_default();
                Ok(Contents::Parquet(ParquetFile::open(member.input.clone(), deleted, self.budget.clone())?.into()))
            }
            Format::Arrow => Ok(Contents::Rows(Box::new(ArrowFile::open(member.input.clone())?))),
            // Text is read with the whole table's types, as a later file is with those of a fit.
            format => {
                let fields = self.layout.schema.fields().iter();
                let types: IndexMap<_, _> = fields.map(|f| (f.name().clone(), Type::of(f.data_type()))).collect();
                let fit = Some(Fit { types: &types, inferred: &self.layout.inferred });
                let count = self.members.len();
                let memory = Some(memory_limit(&self.settings) / count as u64);
                let share = Settings { threads: self.settings.threads.div_ceil(count), memory, ..Settings::default() };
                let request = Request { read: &self.layout.read, fit, settings: &share };
                crate::open_rows(format, vec![member.input.clone()], &request).map(Contents::Rows)
            }
        };
        member.contents.get_or_init(open).as_ref().map_err(Clone::clone)
    }
}
