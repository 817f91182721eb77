//! Takes a request's rows through the stages, and then the row-wise program.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Online;
use super::entity::{Entity, Event, Place, plain_word};
use super::shape::Shape;
use super::stage::Stage;
use crate::error::{Error, ErrorKind, Result};
use crate::history::pass::name_entity;
use crate::history::saved::{Typed, append};
use crate::history::word::{MISSING, reserved};
use crate::host::Functions;
use crate::run::{Count, Given};
use crate::types::Value;

/// The most new sets of columns in one request.
const MOST_SHAPES: usize = 256;

/// Past this weight, the shapes are forgotten between requests, unless they are very few.
const HEAVIEST: usize = 4 << 20;

/// The most values in one reply.
const MOST_CELLS: usize = 10_000_000;

/// Each column's name and value.
pub type Row<'a> = Vec<(Cow<'a, str>, Datum)>;

#[derive(Clone, Debug, Serialize)]
pub enum Datum {
    Value(#[serde(with = "Typed")] Value),
    /// A list, a map or the like, which can only pass through. The text stands for it.
    Nested(String),
}

#[derive(Clone, Debug, Default)]
pub struct Request<'a> {
    pub rows: Vec<Row<'a>>,
    /// Gives what the rows would get, and records none of them.
    pub peek: bool,
    /// The time that an aggregate is read at.
    pub as_of: Option<String>,
}

/// An output's value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cell {
    Value(#[serde(with = "Typed")] Value),
    /// The row's own, at this position.
    Passed(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub names: Arc<[String]>,
    pub cells: Vec<Cell>,
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// One for each row. There is none if the recipe drops the row, or an aggregate has no such entity.
    pub answers: Vec<Option<Answer>>,
    /// What was filled, unseen, dropped and so on.
    pub counts: Vec<Count>,
}

/// Where a host keeps entities. If a run fails, it must take back what that run added to the journals, and the
/// entities with them.
pub trait Entities {
    /// Says which of a stage's entities are about to be used.
    fn fetch(&mut self, stage: usize, keys: &[&[u8]]) -> Result<()>;
    /// An entity that was fetched, and the journal of its events that aren't stored yet.
    fn get(&mut self, stage: usize, key: &[u8]) -> (&mut Entity, &mut Vec<u8>);
    /// The `as_of` that the history was loaded with.
    fn as_of(&self) -> Option<&str>;
}

/// One thread's programs for a fitted file.
pub struct Runner {
    online: Online,
    functions: Functions,
    shapes: Vec<Shape>,
    weight: usize,
}

/// A row on its way.
struct Flight<'r> {
    row: &'r Row<'r>,
    shape: usize,
    /// See [`Shape::order_of`].
    order: Vec<usize>,
    /// The outcomes of the stages so far.
    staged: Vec<Value>,
    is_dropped: bool,
}

/// What a stage read of a row.
struct Reading {
    flight: usize,
    /// Empty if the key or the time is missing.
    stored_key: Vec<u8>,
    key: Vec<Value>,
    /// There is none if the row only looks an entity up.
    event: Option<Event>,
}

/// The time that aggregates are read at.
#[derive(Clone, Copy)]
enum AsOf {
    Asked(i64),
    /// An entity's latest event, or this if it is later.
    Latest(Option<i64>),
}

impl Runner {
    /// `functions` are those that `call` steps name.
    pub fn new(online: &Online, functions: Functions) -> Self {
        Self { online: online.clone(), functions, shapes: Vec::new(), weight: 0 }
    }

    pub fn online(&self) -> &Online {
        &self.online
    }

    /// Gives the rows what a batch of them would get, with the entities' past as its history. Only a fitted file that
    /// [has state](Online::has_state) needs `entities`.
    pub fn run(&mut self, request: &Request, entities: Option<&mut dyn Entities>) -> Result<Reply> {
        if self.weight > HEAVIEST && self.shapes.len() > 4 {
            (self.shapes, self.weight) = Default::default();
        }
        let (most_shapes, mut cells) = (self.shapes.len() + MOST_SHAPES, 0);
        let mut flights = Vec::with_capacity(request.rows.len());
        for (at, row) in request.rows.iter().enumerate() {
            let flight = self.board(row).map_err(|error| in_row(at, error))?;
            cells += self.shapes[flight.shape].blank.len();
            if cells > MOST_CELLS || self.shapes.len() > most_shapes {
                return Err(Error::data(format!(
                    "A request can give up to {MOST_CELLS} values, from rows with up to {MOST_SHAPES} different sets of \
                     columns. Send fewer rows at a time."
                )));
            }
            flights.push(flight);
        }
        let mut reply = Reply { answers: Vec::with_capacity(flights.len()), counts: Vec::new() };
        if self.online.has_state() {
            let entities = entities.ok_or_else(|| Error::new(ErrorKind::State, "This fitted file needs state."))?;
            self.run_stages(request, &mut flights, entities, &mut reply.counts)?;
        }
        for (at, flight) in flights.iter().enumerate() {
            let answer = flight.answer(&mut self.shapes[flight.shape], &mut reply.counts);
            reply.answers.push(answer.map_err(|error| in_row(at, error))?);
        }
        Ok(reply)
    }

    fn board<'r>(&mut self, row: &'r Row) -> Result<Flight<'r>> {
        let known = self.shapes.iter().enumerate().rev().find_map(|(at, shape)| Some((at, shape.order_of(row)?)));
        let (shape, order) = known.unwrap_or((self.shapes.len(), Vec::new()));
        if shape == self.shapes.len() {
            self.shapes.push(Shape::new(&self.online, row, &self.functions)?);
            self.weight += self.shapes[shape].weight();
        }
        Ok(Flight { row, shape, order, staged: Vec::new(), is_dropped: false })
    }

    /// Stage by stage, as a batch goes, so that a stage's entities are fetched together and its rows are put in order.
    fn run_stages(
        &mut self,
        request: &Request,
        flights: &mut [Flight],
        entities: &mut dyn Entities,
        counts: &mut Vec<Count>,
    ) -> Result<()> {
        let (online, recipe) = (&self.online, self.online.fitted.recipe());
        let point = |text: Option<&str>| text.map(|text| online.as_of(text)).transpose().map(Option::flatten);
        let as_of = point(request.as_of.as_deref())?.map_or(AsOf::Latest(point(entities.as_of())?), AsOf::Asked);
        for (number, stage) in online.stages.iter().enumerate() {
            let locate = |at, error: Error| {
                in_row(at, if error.step.is_some() { error } else { recipe.locate(Some(stage.keyed.step), error) })
            };
            let mut readings = Vec::with_capacity(flights.len());
            for (at, flight) in flights.iter_mut().enumerate() {
                let shape = &mut self.shapes[flight.shape];
                if number >= shape.first {
                    let read = flight.read(at, shape, (number, stage), counts);
                    readings.extend(read.map_err(|error| locate(at, error))?);
                }
            }
            // Rows that are tied keep their order, and lookups see every event.
            readings.sort_by(|a, b| a.rank().cmp(&b.rank()));
            let groups = readings.chunk_by(|a, b| a.stored_key == b.stored_key && !a.stored_key.is_empty());
            let keys = groups.clone().map(|group| &group[0].stored_key[..]);
            entities.fetch(number, &keys.filter(|key| !key.is_empty()).collect::<Vec<_>>())?;
            for group in groups {
                let mut passing;
                let (entity, mut journal) = match &group[0].stored_key[..] {
                    // A row with no key or time is an entity of its own.
                    [] => {
                        passing = online.entity(number);
                        (&mut passing, None)
                    }
                    key if request.peek && stage.table().is_none() && group[0].event.is_some() => {
                        passing = entities.get(number, key).0.clone();
                        (&mut passing, None)
                    }
                    key => {
                        let (entity, journal) = entities.get(number, key);
                        (entity, Some(journal))
                    }
                };
                for reading in group {
                    let flight = &mut flights[reading.flight];
                    let visited = reading.visit(stage, entity, journal.as_deref_mut(), as_of, &mut flight.staged);
                    flight.is_dropped = !visited.map_err(|error| locate(reading.flight, error))?;
                }
            }
        }
        Ok(())
    }
}

fn in_row(at: usize, mut error: Error) -> Error {
    error.row = Some(at);
    error
}

impl Flight<'_> {
    /// Where the row has a column of its shape.
    fn own(&self, position: usize) -> usize {
        self.order.get(position).copied().unwrap_or(position)
    }

    #[inline]
    fn get(&self, position: usize) -> Result<Given<'_>> {
        let value = match position.checked_sub(self.row.len()) {
            // A row that was dropped has no outcomes from there on.
            Some(staged) => self.staged.get(staged).unwrap_or(&Value::Null),
            None => match &self.row[self.own(position)] {
                (_, Datum::Value(value)) => value,
                (name, Datum::Nested(text)) => {
                    let found = Value::Text(text.clone()).quoted();
                    let message = format!("`{name}` is {found}. Give a number, text, a boolean, a time or nothing.");
                    return Err(Error::data(message).in_column(name));
                }
            },
        };
        Ok(value.into())
    }

    /// `None` if the row is dropped by now.
    fn read(
        &mut self,
        flight: usize,
        shape: &mut Shape,
        (number, stage): (usize, &Stage),
        counts: &mut Vec<Count>,
    ) -> Result<Option<Reading>> {
        let (grouping, is_lookup) = (&stage.keyed.grouping, shape.is_lookup && number == shape.first);
        let reader = &mut shape.readers[number - shape.first];
        // The checks that an aggregate leaves behind are made and counted here, even of a row that is dropped.
        if self.is_dropped && !stage.keyed.reshapes() {
            return Ok(None);
        }
        let read = reader.values(|position| self.get(position))?;
        counts.extend(reader.counts().filter(|_| stage.keyed.reshapes()));
        self.is_dropped |= read.is_none();
        let Some(mut key) = read.filter(|_| !self.is_dropped) else { return Ok(None) };
        if key.iter().any(|value| value.as_count() == Some(MISSING as i64)) {
            return Err(reserved());
        }
        let mut order = key.split_off(grouping.by.len());
        let values = order.split_off(grouping.order.len().min(order.len()));
        let mut time = [if order.is_empty() { 0 } else { plain_word(&order.remove(0)) }];
        grouping.axis.place(&mut time);
        for value in &mut key {
            if let Value::Float(x) = value {
                *x += 0.0;
            }
        }
        let is_alone = time[0] == MISSING || key.contains(&Value::Null);
        let stored_key = if is_alone { Vec::new() } else { stage.key(&key)? };
        let place = Place { time: if is_alone { 0 } else { time[0] as i64 }, ties: order };
        Ok(Some(Reading { flight, stored_key, key, event: (!is_lookup).then_some(Event { place, values }) }))
    }

    fn answer(&self, shape: &mut Shape, counts: &mut Vec<Count>) -> Result<Option<Answer>> {
        if self.is_dropped && shape.is_aggregated {
            return Ok(None);
        }
        let (mut cells, start) = (shape.blank.clone(), shape.start);
        let set = |at: usize, value| cells[at] = Cell::Value(value);
        let stays = shape.transform.run(|position| self.get(start + position), set)?;
        counts.extend(shape.transform.counts());
        for cell in cells.iter_mut().filter(|_| !self.order.is_empty()) {
            if let Cell::Passed(position) = cell {
                *position = self.own(*position);
            }
        }
        Ok(stays.then(|| Answer { names: shape.names.clone(), cells }))
    }
}

impl Reading {
    fn rank(&self) -> (&[u8], bool, Option<&Place>) {
        (&self.stored_key, self.event.is_none(), self.event.as_ref().map(|event| &event.place))
    }

    /// Appends the stage's outcomes for this row. False if an aggregate has no such entity.
    fn visit(
        &self,
        stage: &Stage,
        entity: &mut Entity,
        journal: Option<&mut Vec<u8>>,
        as_of: AsOf,
        out: &mut Vec<Value>,
    ) -> Result<bool> {
        let mut words = Vec::new();
        if let Some(event) = &self.event {
            if stage.table().is_some() {
                entity.look_up(event.place.time, out);
                return Ok(true);
            }
            if let Some(latest) = entity.latest().filter(|latest| **latest > event.place) {
                return Err(self.late(stage, "This event", &event.place, latest));
            }
            journal.into_iter().for_each(|journal| append(journal, event));
            words = entity.take(event);
        }
        if stage.keyed.reshapes() {
            let Some(latest) = entity.latest() else { return Ok(false) };
            let time = match as_of {
                AsOf::Asked(time) if time < latest.time => {
                    let [asked, latest] = [time, latest.time].map(|time| Place { time, ties: Vec::new() });
                    return Err(self.late(stage, "`as_of`", &asked, &latest));
                }
                AsOf::Asked(time) => time,
                AsOf::Latest(None) if self.event.is_none() && !stage.keyed.grouping.order.is_empty() => {
                    return Err(Error::data(
                        "This step needs the time that it is as of. Give `as_of` with the request, or with the history.",
                    ));
                }
                AsOf::Latest(time) => latest.time.max(time.unwrap_or(i64::MIN)),
            };
            words = entity.read(time);
        }
        entity.outcomes(&self.key, words, out);
        Ok(true)
    }

    fn late(&self, stage: &Stage, what: &str, place: &Place, latest: &Place) -> Error {
        let (grouping, entity) = (&stage.keyed.grouping, name_entity(&stage.keyed, &self.key));
        let [place, latest] = [place, latest].map(|Place { time, ties }| {
            let values = std::iter::once(grouping.axis.value(*time)).chain(ties.iter().cloned());
            let named = grouping.order.iter().zip(values).map(|((name, _), at)| format!("`{name}` = {}", at.quoted()));
            named.collect::<Vec<_>>().join(", ")
        });
        let message = format!(
            "{what} is late: it has {place}, and {entity} already has an event with {latest}. Send each entity's events \
             in order, or load the history again with this one in it."
        );
        Error::new(ErrorKind::Late, message).in_column(&grouping.order[0].0)
    }
}
