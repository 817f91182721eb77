//! `samefit serve`

use std::fmt;
use std::io::{self, Write};
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use samefit_core::{Error, Result, Settings};
use samefit_online::{Config, Limits, Options, Origin, Server};
use serde::Serialize;

use crate::args::Given;
use crate::jobs::open_given;
use crate::terminal::Terminal;

pub const EXAMPLE: &str = "\
Example:
  samefit serve fitted.json --port 8080
  curl localhost:8080/transform -H 'Idempotency-Key: order-17' -d '{\"customer\": \"ann\", \"amount\": 12.5}'";

#[derive(clap::Args)]
pub struct Serve {
    /// A fitted file, or name@version
    fitted: String,
    /// With 0, the system picks one
    #[arg(long, value_name = "N", default_value_t = 8080)]
    port: u16,
    /// The address to listen on. Any but loopback needs a token
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// A file with the token that requests must give [default: the token in $SAMEFIT_TOKEN]
    #[arg(long, value_name = "FILE")]
    token_file: Option<String>,
    /// A folder, or a redis:// URL [default: a folder beside the fitted file]
    #[arg(long)]
    state: Option<String>,
    /// Answer before an event is on the folder's disk. It then outlasts the process, but not the machine
    #[arg(long)]
    no_sync: bool,
    /// How long an idempotency key is remembered [default: a day]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    key_lifetime: Option<Duration>,
    /// Look for a new version of name@latest this often, and change to it
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    follow: Option<Duration>,
    /// The largest body [default: 4MiB]
    #[arg(long, value_name = "SIZE", value_parser = |size: &str| parse_size::parse_size(size))]
    max_body: Option<u64>,
    /// The most connections at once [default: 4096]
    #[arg(long, value_name = "N")]
    max_connections: Option<NonZero<usize>>,
    /// How long a client has to send a request's head, then its body, and then to take the answer [default: 5]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    given: Given,
}

fn seconds(text: &str) -> Result<Duration> {
    samefit_online::seconds(text.parse().unwrap_or(f64::NAN))
}

#[derive(Serialize)]
struct Serving {
    url: String,
    version: Arc<str>,
}

impl fmt::Display for Serving {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Serving {} at {}", self.version, self.url)
    }
}

impl Serve {
    pub fn run(&self, terminal: &Terminal) -> Result<()> {
        let defaults @ Config { limits, .. } = &Config::new(Origin::Location(self.fitted.clone()));
        let token = self.token_file.as_deref().map(samefit_io::read_text).transpose()?;
        let (given, quiet) = (self.given.clone(), terminal.quiet);
        let settings = Settings { watch: None, ..terminal.settings.clone() };
        let server = Server::start(Config {
            origin: defaults.origin.clone(),
            host: self.host.clone(),
            port: self.port,
            token: token.map(|token| token.trim().into()).or(defaults.token.clone()),
            follow: self.follow,
            limits: Limits {
                body: self.max_body.map_or(limits.body, |bytes| bytes as usize),
                connections: self.max_connections.map_or(limits.connections, usize::from),
                timeout: self.timeout.unwrap_or(limits.timeout),
            },
            options: Options {
                state: self.state.clone(),
                sync: !self.no_sync,
                key_lifetime: self.key_lifetime.unwrap_or(defaults.options.key_lifetime),
                settings: settings.clone(),
            },
            given: Arc::new(move |fitted| open_given(&given, fitted.recipe(), Some(fitted), &settings)),
            log: Arc::new(move |line| _ = (!quiet).then(|| writeln!(io::stderr(), "{line}"))),
        })?;
        let ready = || terminal.result(&Serving { url: server.url(), version: server.version() });
        server.wait_for_signal(ready).map_err(|error| Error::file(format!("Can't wait for signals: {error}.")))
    }
}
