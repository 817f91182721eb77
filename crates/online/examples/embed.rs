//! samefit inside a Rust service: `cargo run -p samefit-online --example embed`.
//!
//! Features of the event alone need only `samefit-core`. Those with history need a `Session` of `samefit-online`.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use samefit_core::{Context, Fitted, Frame, Given, Output, Recipe, Result, RowTransform, Settings, Value};
use samefit_online::{Call, Cell, Datum, Options, Request, Session};

/// What the service is asked about.
struct Order<'a> {
    customer: &'a str,
    minute: i64,
    amount: Option<f64>,
}

const COLUMNS: [&str; 3] = ["customer", "minute", "amount"];

impl Order<'_> {
    fn get(&self, column: usize) -> Given<'_> {
        match column {
            0 => Given::Text(self.customer),
            1 => Given::Other(Value::Integer(self.minute)),
            _ => Given::Float(self.amount.unwrap_or(f64::NAN)),
        }
    }
}

/// Each of the service's threads has one. After the first row, it allocates nothing.
struct Features {
    transform: RowTransform,
    outputs: Vec<Output>,
    values: Vec<f64>,
}

impl Features {
    fn new(fitted: &Fitted) -> Result<Self> {
        let transform = fitted.bind_row(&COLUMNS)?;
        let outputs = transform.outputs().into_iter().map(|(_, output)| output).collect();
        Ok(Self { transform, outputs, values: Vec::new() })
    }

    /// The model's input, unless the recipe drops the order.
    fn of(&mut self, order: &Order) -> Result<Option<&[f64]>> {
        let number = |value: Value| value.as_float().unwrap_or(f64::NAN);
        self.values.clear();
        self.values.extend(self.outputs.iter().map(|output| match output {
            Output::Passed(column) => number(order.get(*column).into_value()),
            Output::Flag | Output::Computed => 0.0,
        }));
        let stays = self.transform.run(|column| Ok(order.get(column)), |at, value| self.values[at] = number(value))?;
        Ok(stays.then_some(&self.values))
    }
}

/// Records the order, once however often it comes, and gives its outputs.
fn with_history(session: &mut Session, id: &str, order: &Order) -> Result<Option<Vec<Cell>>> {
    let row = COLUMNS.iter().zip(0..).map(|(&name, at)| (name.into(), Datum::Value(order.get(at).into_value())));
    let request = Request { rows: vec![row.collect()], ..Request::default() };
    let mut outcome = session.transform(&Call { request, key: Some(id.into()) })?;
    Ok(outcome.reply.answers.remove(0).map(|answer| answer.cells))
}

/// A service would read the file that training saved, with `Fitted::from_json`.
fn fit(recipe: &str) -> Result<Fitted> {
    let columns: [ArrayRef; 3] = [
        Arc::new(StringArray::from(vec!["ann", "bo"])),
        Arc::new(Int64Array::from(vec![0, 1])),
        Arc::new(Float64Array::from(vec![10.0, 30.0])),
    ];
    let orders = Frame::from(RecordBatch::try_from_iter(COLUMNS.into_iter().zip(columns))?);
    Recipe::from_yaml(recipe)?.fit(&orders, &Settings::default())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let order = Order { customer: "bo", minute: 7, amount: Some(40.0) };

    let fitted = fit("steps: [drop: [minute], impute: {}, scale: {}, one_hot: {}]")?;
    let mut features = Features::new(&fitted)?;
    assert_eq!(features.of(&order)?, Some(&[0.0, 1.0, 2.0][..]));

    let fitted = fit("steps: [window: {by: customer, order_by: minute, features: {spent: {sum: amount}}}]")?;
    let folder = tempfile::tempdir()?;
    let options = Options { state: Some(folder.path().display().to_string()), ..Options::default() };
    let (mut session, _) = Session::open(&fitted.into(), &options, &Context::default())?;
    for (id, spent) in [("order-1", 40.0), ("order-2", 80.0), ("order-1", 40.0)] {
        let cells = with_history(&mut session, id, &order)?;
        assert_eq!(cells.and_then(|mut cells| cells.pop()), Some(Cell::Value(Value::Float(spent))));
        println!("{id}: {} has spent {spent}", order.customer);
    }
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
}
