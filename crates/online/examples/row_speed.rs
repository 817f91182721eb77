//! Prints the nanoseconds that one row takes: `row_speed FITTED ROWS.json`. `benchmarks/serve.py` runs it.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use indexmap::IndexMap;
use samefit_core::{Given, Value};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, fitted, rows] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give FITTED ROWS.json".into());
    };
    let rows: Vec<IndexMap<String, Value>> = serde_json::from_str(&std::fs::read_to_string(rows)?)?;
    let names: Vec<_> = rows[0].keys().map(String::as_str).collect();
    let mut transform = samefit_io::load_fitted(fitted)?.bind_row(&names)?;
    let values: Vec<Value> = rows.iter().flat_map(|row| row.values().cloned()).collect();
    let (mut features, mut best) = (vec![0.0; transform.outputs().len()], f64::INFINITY);
    for _ in 0..20 {
        let start = Instant::now();
        for row in values.chunks(names.len()) {
            features.fill(0.0);
            transform
                .run(|at| Ok(Given::from(&row[at])), |at, value| features[at] = value.as_float().unwrap_or(f64::NAN))?;
            black_box(&features);
        }
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("{:.0}", 1e9 * best / rows.len() as f64);
    Ok(())
}
