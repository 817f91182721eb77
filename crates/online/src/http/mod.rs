//! The HTTP service.

mod connection;
mod guard;
mod json;
mod keeper;
mod metrics;
mod openapi;
mod routes;
mod version;

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use samefit_core::toolkit::lock;
use samefit_core::{Context, Error, Fitted, Result};
use tokio::net::TcpSocket;
use tokio::runtime::{Builder, Runtime};
use tokio::task::{JoinHandle, spawn_blocking};

use self::metrics::Metrics;
use self::version::Version;
use crate::model::Origin;
use crate::session::Options;

/// Opens the history and tables for a fitted file. It is called at the start, and at each reload.
pub type Given = Arc<dyn Fn(&Fitted) -> Result<Context<'static>> + Send + Sync>;

/// Takes what an operator should know, a sentence at a time.
pub type Log = Arc<dyn Fn(&str) + Send + Sync>;

pub struct Config {
    pub origin: Origin,
    pub host: String,
    /// With 0, the system picks one.
    pub port: u16,
    /// What requests must give as `Authorization: Bearer`. By default it is `SAMEFIT_TOKEN`.
    pub token: Option<String>,
    /// How often to look for a new version of `name@latest`.
    pub follow: Option<Duration>,
    pub limits: Limits,
    pub options: Options,
    pub given: Given,
    pub log: Log,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// In bytes.
    pub body: usize,
    pub connections: usize,
    /// How long a client has to send a request's head, then its body, and then to take the answer.
    pub timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { body: 4 << 20, connections: 4096, timeout: Duration::from_secs(5) }
    }
}

impl Config {
    pub fn new(origin: Origin) -> Self {
        Self {
            origin,
            host: "127.0.0.1".into(),
            port: 8080,
            token: std::env::var("SAMEFIT_TOKEN").ok().filter(|token| !token.is_empty()),
            follow: None,
            limits: Limits::default(),
            options: Options::default(),
            given: Arc::new(|_| Ok(Context::default())),
            log: Arc::new(|_| {}),
        }
    }
}

/// What every connection shares.
struct Service {
    config: Config,
    version: Mutex<Arc<Version>>,
    /// Held for a reload, so that they go one at a time.
    reloading: Mutex<()>,
    metrics: Metrics,
    /// The bytes of the bodies that are being read or answered.
    buffered: AtomicUsize,
    is_stopping: AtomicBool,
}

/// A running service. Its methods block, so call them outside an async runtime. Dropping it stops it, once the requests
/// under way are answered.
pub struct Server {
    service: Arc<Service>,
    address: SocketAddr,
    accepting: JoinHandle<()>,
    runtime: Runtime,
}

impl Server {
    /// Returns once it answers requests.
    pub fn start(config: Config) -> Result<Self> {
        let Config { host, port, .. } = &config;
        let failed = |error: std::io::Error| Error::file(format!("Can't listen on {host}, port {port}: {error}."));
        let address = (host.as_str(), *port).to_socket_addrs().map_err(failed)?.next();
        let address = address.ok_or_else(|| failed(std::io::ErrorKind::NotFound.into()))?;
        guard::check_exposure(address, config.token.as_deref())?;
        if config.follow.is_some() && !config.origin.is_latest() {
            return Err(Error::data("Only `name@latest` can be followed."));
        }
        // The others are for the state, large requests and whatever asks. Sharing a core makes the slowest answers slower.
        let threads = (config.options.settings.threads / 2).max(1);
        let runtime = Builder::new_multi_thread().worker_threads(threads).enable_all().build().map_err(failed)?;
        // A port that is taken is found out before a long load, and no connection is taken until after it.
        let socket = bind(address).map_err(failed)?;
        let version = Version::open(&config.origin, &config, None)?;
        let listener = runtime.block_on(async { socket.listen(4096) }).map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        let service = Arc::new(Service {
            config,
            version: Mutex::new(version.into()),
            reloading: Mutex::default(),
            metrics: Metrics::new(),
            buffered: AtomicUsize::new(0),
            is_stopping: AtomicBool::new(false),
        });
        service.config.follow.map(|interval| runtime.spawn(follow(service.clone(), interval)));
        Ok(Self { accepting: runtime.spawn(connection::accept(listener, service.clone())), service, address, runtime })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// `name@version`, or the fitted file's checksum.
    pub fn version(&self) -> Arc<str> {
        self.service.version().label.clone()
    }

    /// Opens the fitted file and the tables again, or another `version` of the name, and gives new requests to that.
    /// If it fails, the old one goes on.
    pub fn reload(&self, version: Option<&str>) -> Result<Arc<str>> {
        self.service.reload(version)
    }

    /// Calls `ready`, and returns on SIGINT or SIGTERM. SIGHUP reloads.
    #[cfg(unix)]
    pub fn wait_for_signal(&self, ready: impl FnOnce()) -> std::io::Result<()> {
        use tokio::signal::unix::{SignalKind, signal};
        self.runtime.block_on(async {
            let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
            let mut hangup = signal(SignalKind::hangup())?;
            ready();
            loop {
                tokio::select! {
                    _ = interrupt.recv() => return Ok(()),
                    _ = terminate.recv() => return Ok(()),
                    _ = hangup.recv() => drop(self.service.clone().reload_aside(None).await),
                }
            }
        })
    }

    /// Calls `ready`, and returns on Ctrl-C.
    #[cfg(not(unix))]
    pub fn wait_for_signal(&self, ready: impl FnOnce()) -> std::io::Result<()> {
        ready();
        self.runtime.block_on(tokio::signal::ctrl_c())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.service.is_stopping.store(true, Relaxed);
        let _ = self.runtime.block_on(&mut self.accepting);
    }
}

fn bind(address: SocketAddr) -> std::io::Result<TcpSocket> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address).map(|()| socket)
}

/// Reloads whenever the latest version is another than it was, so a version chosen by hand stays until the next.
async fn follow(service: Arc<Service>, interval: Duration) {
    let mut latest = service.version().label.to_string();
    loop {
        tokio::time::sleep(interval).await;
        let Origin::Location(location) = service.config.origin.clone() else { return };
        match spawn_blocking(move || samefit_io::Reference::resolve(&location)).await {
            Ok(Ok(Some(found))) if found.to_string() != latest => {
                let reloaded = service.clone().reload_aside(Some(found.version.to_string())).await;
                latest = if reloaded.is_ok() { found.to_string() } else { latest };
            }
            Ok(Err(error)) => (service.config.log)(&format!("Can't look for a new version. {error}")),
            _ => {}
        }
    }
}

impl Service {
    fn version(&self) -> Arc<Version> {
        lock(&self.version).clone()
    }

    fn reload(&self, version: Option<&str>) -> Result<Arc<str>> {
        let (_alone, old, Config { origin, log, .. }) = (lock(&self.reloading), self.version(), &self.config);
        // A version that was chosen by number stays until another is.
        let served = old.label.rsplit_once('@').map(|(_, number)| number).filter(|_| !origin.is_latest());
        let origin = version.or(served).map_or_else(|| Ok(origin.clone()), |version| origin.at(version));
        let new = origin.and_then(|origin| Version::open(&origin, &self.config, Some(&old)));
        let new = new.inspect_err(|error| log(&format!("Still serving {}. {error}", old.label)))?;
        let label = new.label.clone();
        *lock(&self.version) = new.into();
        log(&format!("Now serving {label}."));
        Ok(label)
    }

    /// Reloads on a thread that may block.
    async fn reload_aside(self: Arc<Self>, version: Option<String>) -> Result<Arc<str>> {
        let reloaded = spawn_blocking(move || self.reload(version.as_deref())).await;
        reloaded.unwrap_or_else(|_| Err(crate::unavailable("The reload stopped part way.")))
    }
}
