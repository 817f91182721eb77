//! What Prometheus reads. Every label's values come from the code or the fitted file, never from a request.

use std::time::Duration;

use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use samefit_core::{Count, Effect};

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Answered {
    path: &'static str,
    status: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Counted {
    column: String,
    effect: &'static str,
}

pub struct Metrics {
    requests: Family<Answered, Counter>,
    seconds: Histogram,
    pub rows: Counter,
    pub replays: Counter,
    values: Family<Counted, Counter>,
    closed: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Metrics {
    pub fn new() -> Self {
        Self {
            requests: Family::default(),
            seconds: Histogram::new(exponential_buckets(12.5e-6, 2.0, 19)),
            rows: Counter::default(),
            replays: Counter::default(),
            values: Family::default(),
            closed: Family::default(),
        }
    }

    pub fn answered(&self, path: &'static str, status: u16, time: Duration) {
        self.requests.get_or_create(&Answered { path, status }).inc();
        if path == "/transform" {
            self.seconds.observe(time.as_secs_f64());
        }
    }

    pub fn count(&self, Count { column, effect, count }: Count) {
        let effect = match effect {
            Effect::Dropped => "dropped",
            Effect::Filled => "filled",
            Effect::AlreadyMissing => "already_missing",
            Effect::MadeMissing => "made_missing",
            Effect::Unseen => "unseen",
            Effect::Lumped => "lumped",
            Effect::Unmatched => "unmatched",
            Effect::Added => "added",
            Effect::Refused | Effect::Rejected => "invalid",
        };
        self.values.get_or_create(&Counted { column: column.unwrap_or_default(), effect }).inc_by(count);
    }

    pub fn closed(&self, reason: &'static str) {
        self.closed.get_or_create(&[("reason", reason)]).inc();
    }

    pub fn render(&self, version: &str) -> String {
        let (mut all, mut text) = (Registry::with_prefix("samefit"), String::new());
        all.register("fitted", "The fitted file that is being served", Info::new([("version", version.to_string())]));
        all.register("requests", "Requests answered", self.requests.clone());
        all.register("request_seconds", "From a transform's head to its answer", self.seconds.clone());
        all.register("rows", "Rows transformed", self.rows.clone());
        all.register("replays", "Retries that got their first answer", self.replays.clone());
        all.register("values", "Values that were filled, unseen, invalid and so on", self.values.clone());
        all.register("connections_closed", "Connections closed by a limit", self.closed.clone());
        encode(&mut text, &all).expect("a string takes any text");
        text
    }
}
