//! Makes every entity at once, from tables, with the passes' own reading and sorting.

use std::ops::Range;
use std::sync::Arc;

use super::Online;
use super::entity::{Entity, Event, Place};
use super::stage::Stage;
use crate::error::{Error, Result};
use crate::history::pass::{Gathered, Pass};
use crate::history::saved::append;
use crate::history::sort::{Columns, Logic, TIME};
use crate::history::tape::Store;
use crate::history::word::{Decoder, MISSING, Word};
use crate::history::{Context, History, Rows, Staged};
use crate::parallel::Settings;
use crate::plan::Work;
use crate::source::Frame;
use crate::types::Type;

/// Takes a stage, an entity's key and its snapshot. Several threads call it.
pub type Keep<'a> = &'a (dyn Fn(usize, &[u8], &[u8]) -> Result<()> + Sync);

impl Online {
    /// Makes the entities that the context's history leaves, so that events go on from there as a batch with that
    /// history would. An aggregate takes no row after the context's `as_of`; it gives how many those were.
    pub fn load_history(&self, context: &Context, settings: &Settings, keep: Keep) -> Result<u64> {
        let as_of = context.as_of.as_deref().map(|text| self.as_of(text)).transpose()?.flatten();
        let History::Earlier(history) = &context.history else { return Ok(0) };
        let Some(last) = self.stages.iter().rposition(|stage| stage.table().is_none()) else { return Ok(0) };
        let (none, passes) = (Frame::new(history.schema(), Vec::new()), self.passes());
        let mut staged = Staged::new(Rows::Shared(Arc::new(none)), context.clone());
        let mut later = 0;
        for (at, stage) in self.stages[..=last].iter().enumerate() {
            if stage.table().is_none() {
                let (pass, until) = (staged.pass(&passes, settings)?, as_of.filter(|_| stage.keyed.reshapes()));
                later += pass
                    .entities(stage, until.unwrap_or(i64::MAX), |key, snapshot| keep(at, key, snapshot))
                    .map_err(|error| pass.locate(error))?;
            }
            if at < last {
                staged.run_next(&passes, settings)?;
            }
        }
        if later > 0 && self.stages[..last].iter().any(|stage| stage.table().is_none()) {
            return Err(Error::data(format!(
                "Rows of the history ({later}) come after `as_of`. The aggregate would leave them out and an earlier step \
                 would keep them. Give a history that ends at `as_of`, or a later `as_of`."
            )));
        }
        Ok(later)
    }

    /// Makes the entities of the stages that join the context's table of this name.
    pub fn load_table(&self, name: &str, context: &Context, settings: &Settings, keep: Keep) -> Result<()> {
        let store = &Store::new(context.memory(settings) / 5);
        for (at, stage) in self.stages.iter().enumerate().filter(|(_, stage)| stage.table() == Some(name)) {
            let (Work::Join(lookup), Some(input)) = (&stage.keyed.work, context.tables.get(name)) else { continue };
            let (planned, keyed, outcomes) = (self.planned(), &stage.keyed, stage.outcomes.iter().collect());
            let pass = Pass { planned, keyed, outcomes, input, context, history_goes_on: false, store, settings };
            let kept = pass.timelines(lookup, |key, matches| {
                let mut snapshot = Vec::new();
                append(&mut snapshot, matches);
                keep(at, &stage.key(key)?, &snapshot)
            });
            kept.map_err(|error| pass.locate(error))?;
        }
        Ok(())
    }
}

impl Pass<'_, '_> {
    /// Gives how many rows came after `until`.
    fn entities(
        &self,
        stage: &Arc<Stage>,
        until: i64,
        keep: impl Fn(&[u8], &[u8]) -> Result<()> + Sync,
    ) -> Result<u64> {
        let values: Vec<_> = stage.values.iter().map(|&(node, _)| node).collect();
        let Gathered { partitions, decoder, history, .. } = self.gather(&values, until)?;
        let ties = self.keyed.grouping.order.iter().skip(1).map(|&(_, node)| self.planned.graph[node].ty);
        let types: Vec<_> = ties.chain(stage.values.iter().map(|&(_, ty)| ty)).collect();
        let entity = || Entity::new(stage);
        let feeder = || Feeder { pass: self, stage, types: &types, decoder: &decoder, entity: entity(), keep: &keep };
        self.sort(partitions, &decoder, (0, false), feeder)?;
        Ok(history
            .map_or(0, |seen| seen.summary.rows_out - seen.routes.iter().map(|route| route.len() as u64).sum::<u64>()))
    }
}

/// Gives an entity its rows as events.
struct Feeder<'p, 'a, F> {
    pass: &'p Pass<'p, 'a>,
    stage: &'p Arc<Stage>,
    /// Of the columns after the keys: those that break ties, then the values.
    types: &'p [Type],
    decoder: &'p Decoder,
    entity: Entity,
    keep: &'p F,
}

impl<F: Fn(&[u8], &[u8]) -> Result<()>> Logic for Feeder<'_, '_, F> {
    fn feed(&mut self, columns: &Columns, rows: Range<usize>, _: &mut [Vec<Word>]) -> Result<()> {
        for row in rows {
            let read = columns[self.pass.keys().end..].iter().zip(self.types);
            let mut ties: Vec<_> = read.map(|(column, &ty)| self.decoder.value(column[row], ty)).collect();
            let values = ties.split_off(ties.len() - self.stage.values.len());
            self.entity.take(&Event { place: Place { time: columns[TIME][row] as i64, ties }, values });
        }
        Ok(())
    }

    fn end(&mut self, key: &[Word], _: &mut [Vec<Word>]) -> Result<()> {
        let entity = std::mem::replace(&mut self.entity, Entity::new(self.stage));
        if key[0] == MISSING {
            return Ok(());
        }
        (self.keep)(&self.stage.key(&self.pass.key_values(key, self.decoder))?, &entity.save())
    }
}
