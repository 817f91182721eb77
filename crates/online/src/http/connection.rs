//! Takes connections, and closes those that stall.

use std::convert::Infallible;
use std::io;
use std::pin::{Pin, pin};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{interval, sleep, timeout};

use super::{Service, lock, routes};

/// How long a connection may wait for its next request. Load balancers mostly give theirs up after a minute.
const IDLE: Duration = Duration::from_secs(75);

/// How often deadlines are looked at. A timer for each would cost more than a row does.
const TICK: Duration = Duration::from_millis(250);

const LONGEST_HEAD: usize = 64 << 10;

/// The open files that are left for the state, and for connections that are being refused.
const SPARE_FILES: u64 = 256;
const MOST_REFUSALS: usize = 64;

const BUSY: &str = "HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\nretry-after: 1\r\n\
                    connection: close\r\n\r\n{\"error\":{\"message\":\"The server has all the connections that it takes.\"}}";

#[derive(Clone, Copy)]
enum Phase {
    Idle(Instant),
    Reading(Instant),
    /// The body has a timer of its own, and the rest is up to the server.
    Working,
    Writing(Instant),
}

/// A connection that notes when a request begins and an answer ends.
struct Watched<'a> {
    stream: Pin<&'a mut TcpStream>,
    phase: &'a Mutex<Phase>,
}

/// Returns once the service is stopping, and its connections have ended.
pub async fn accept(listener: TcpListener, service: Arc<Service>) {
    let wanted = service.config.limits.connections.min(1 << 20) as u64;
    let files = rlimit::increase_nofile_limit(wanted + SPARE_FILES).unwrap_or(u64::MAX);
    let most = wanted.min(files.saturating_sub(SPARE_FILES).max(files / 2)) as u32;
    let [places, refusals] = [most as usize, MOST_REFUSALS].map(|count| Arc::new(Semaphore::new(count)));
    while !service.is_stopping.load(Relaxed) {
        let mut stream = match timeout(TICK, listener.accept()).await {
            Ok(Ok((stream, _))) => stream,
            // There are no more open files to be had, for now.
            Ok(Err(_)) => {
                sleep(Duration::from_millis(10)).await;
                continue;
            }
            Err(_) => continue,
        };
        let service = service.clone();
        if let Ok(place) = places.clone().try_acquire_owned() {
            tokio::spawn(async move { (serve(stream, service).await, place) });
            continue;
        }
        service.metrics.closed("too_many");
        if let Ok(place) = refusals.clone().try_acquire_owned() {
            tokio::spawn(async move { (stream.write_all(BUSY.as_bytes()).await, linger(stream).await, place) });
        }
    }
    drop(listener);
    let _ = places.acquire_many(most).await;
}

async fn serve(mut stream: TcpStream, service: Arc<Service>) {
    let _ = stream.set_nodelay(true);
    let (service, patience) = (&service, service.config.limits.timeout);
    let phase = &Mutex::new(Phase::Reading(Instant::now()));
    let answer = service_fn(|request| async move {
        *lock(phase) = Phase::Working;
        let (response, end) = routes::answer(service, request).await;
        *lock(phase) = Phase::Writing(end);
        Ok::<_, Infallible>(response)
    });
    {
        let io = TokioIo::new(Watched { stream: Pin::new(&mut stream), phase });
        let mut http = http1::Builder::new();
        let mut connection =
            pin!(http.half_close(true).max_buf_size(LONGEST_HEAD).writev(false).serve_connection(io, answer));
        let mut ticks = interval(TICK);
        loop {
            tokio::select! {
                biased;
                _ = connection.as_mut() => break,
                _ = ticks.tick() => {}
            }
            match *lock(phase) {
                Phase::Idle(since) if since.elapsed() > IDLE => return,
                Phase::Reading(since) | Phase::Writing(since) if since.elapsed() > patience => {
                    return service.metrics.closed("stalled");
                }
                Phase::Reading(_) => {}
                _ if service.is_stopping.load(Relaxed) => connection.as_mut().graceful_shutdown(),
                _ => {}
            }
        }
    }
    if !service.is_stopping.load(Relaxed) {
        linger(stream).await;
    }
}

/// Closing on a client that is still sending would reset the connection before it reads why it was refused.
async fn linger(mut stream: TcpStream) {
    let _ = stream.shutdown().await;
    let _ = timeout(Duration::from_secs(1), tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
}

impl AsyncRead for Watched<'_> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let read = self.stream.as_mut().poll_read(context, buffer);
        if read.is_ready()
            && let phase @ Phase::Idle(_) = &mut *lock(self.phase)
        {
            *phase = Phase::Reading(Instant::now());
        }
        read
    }
}

impl AsyncWrite for Watched<'_> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.stream.as_mut().poll_write(context, bytes)
    }

    /// Only called once all that was buffered is written.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let mut phase = lock(self.phase);
        if let Phase::Writing(since) = *phase {
            *phase = Phase::Idle(since);
        }
        self.stream.as_mut().poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.stream.as_mut().poll_shutdown(context)
    }
}
