//! A table as a fit's probe gives it, transformed a part at a time.

use std::collections::HashSet;

use arrow_schema::SchemaRef;
use samefit_core::{Condition, Fitted, Frame, Part, Parts, Purpose, Result, Settings, Source, Transform};

pub struct Lens<'a> {
    transform: Transform,
    source: &'a dyn Source,
    /// For one part, on the thread that has it.
    settings: Settings,
}

impl<'a> Lens<'a> {
    pub fn new(fitted: &Fitted, source: &'a dyn Source, wanted: &HashSet<&str>, settings: &Settings) -> Result<Self> {
        let all = fitted.probe()?.fitted.bind(source.schema(), Purpose::InSample)?.keeping_rejects();
        let schema = all.schema();
        let transform = all.only(|at| wanted.contains(schema.field(at).name().as_str()));
        Ok(Self { transform, source, settings: Settings { threads: 1, watch: None, ..settings.clone() } })
    }
}

impl Source for Lens<'_> {
    fn schema(&self) -> SchemaRef {
        self.transform.schema()
    }

    fn scan(&self, columns: &[usize], _: &[Condition]) -> Result<Parts<'_>> {
        let (every, columns): (Vec<_>, _) = ((0..self.source.schema().fields().len()).collect(), columns.to_vec());
        Ok(Box::new(self.source.scan(&every, &[])?.map(move |part| {
            let (part, columns) = (part?, columns.clone());
            let transformed = move || {
                let done = self.transform.collect(&Frame::new(self.source.schema(), part()?), &self.settings)?;
                Ok(done.output.project(&columns)?.batches().to_vec())
            };
            Ok(Box::new(transformed) as Part)
        })))
    }

    fn rows(&self) -> Option<u64> {
        self.source.rows().filter(|_| !self.transform.removes_rows())
    }
}
