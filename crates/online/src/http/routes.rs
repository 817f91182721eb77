//! What each path answers.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body as _, Incoming};
use hyper::header::{ALLOW, CONNECTION, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use samefit_core::online::Row;
use samefit_core::{Count, Effect, Error, ErrorKind, did_you_mean};
use serde_json::json;
use tokio::task::block_in_place;

use super::json::Body;
use super::version::{Version, header};
use super::{Service, guard};
use crate::session::{Call, Outcome};

type Response = hyper::Response<Full<Bytes>>;

const ROUTES: [(&str, Method); 5] = [
    ("/transform", Method::POST),
    ("/health", Method::GET),
    ("/metrics", Method::GET),
    ("/openapi.json", Method::GET),
    ("/reload", Method::POST),
];

const JSON: &str = "application/json";
const VERSION: HeaderName = HeaderName::from_static("samefit-version");
const REPLAYED: HeaderName = HeaderName::from_static("idempotent-replayed");

/// A body longer than this takes long enough that its thread's other connections should move to another.
const LARGE: usize = 32 << 10;

/// How many bodies of the greatest size may be held at once.
const MOST_BODIES: usize = 32;

pub struct Refusal {
    status: StatusCode,
    pub error: Error,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, error: Error::data(message) }
    }

    fn into_response(self) -> Response {
        let Self { status, error } = self;
        let (step, message) = (error.step.as_ref().map(|(step, _)| step), error.to_string());
        let error = json!({"message": message, "column": error.column, "row": error.row, "step": step, "example": error.example});
        let mut response = respond(JSON, json!({"error": error}).to_string());
        *response.status_mut() = status;
        response.headers_mut().extend(match status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, HeaderValue::from_static("1"))),
            _ => None,
        });
        response
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.kind {
            ErrorKind::Late => StatusCode::CONFLICT,
            ErrorKind::State | ErrorKind::Interrupted => StatusCode::SERVICE_UNAVAILABLE,
            ErrorKind::Function => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Self { status, error }
    }
}

fn respond(content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// Also gives the time at which it was done.
pub async fn answer(service: &Arc<Service>, request: hyper::Request<Incoming>) -> (Response, Instant) {
    let (start, (head, body)) = (Instant::now(), request.into_parts());
    let (path, method) =
        ROUTES.into_iter().find(|(path, _)| *path == head.uri.path()).unwrap_or(("other", Method::GET));
    let mut unread = Some(body).filter(|body| !body.is_end_stream());
    let mut response = route(service, (path, &method), &head, &mut unread).await.unwrap_or_else(Refusal::into_response);
    // The connection ends rather than read the rest, and the client mustn't send its next request there.
    if unread.is_some() {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    if response.status() == StatusCode::METHOD_NOT_ALLOWED {
        response.headers_mut().insert(ALLOW, header(method.as_str()));
    }
    let end = Instant::now();
    service.metrics.answered(path, response.status().as_u16(), end - start);
    (response, end)
}

async fn route(
    service: &Arc<Service>,
    (path, method): (&str, &Method),
    head: &Parts,
    body: &mut Option<Incoming>,
) -> Result<Response, Refusal> {
    // Probes have no token, so they get the status and nothing more.
    let admitted = guard::admit(&head.headers, service.config.token.as_deref());
    if path == "/health" && admitted.as_ref().is_err_and(|refusal| refusal.status == StatusCode::UNAUTHORIZED) {
        let down = |_| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "The state can't be used.");
        return health(&service.version()).await.map(|()| respond(JSON, r#"{"status":"ok"}"#)).map_err(down);
    }
    admitted?;
    match path {
        "other" => {
            let paths = ROUTES.map(|(path, _)| path).join(", ");
            Err(Refusal::new(StatusCode::NOT_FOUND, format!("There is no such path. The paths are {paths}.")))
        }
        _ if head.method != method && (method, &head.method) != (&Method::GET, &Method::HEAD) => {
            Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format!("{path} takes {method}.")))
        }
        "/transform" => transform(service, head, body).await,
        "/health" => {
            let version = service.version();
            health(&version).await?;
            Ok(respond(JSON, json!({"status": "ok", "version": version.label}).to_string()))
        }
        "/metrics" => {
            let text = service.metrics.render(&service.version().label);
            Ok(respond("application/openmetrics-text; version=1.0.0; charset=utf-8", text))
        }
        "/openapi.json" => Ok(respond(JSON, service.version().openapi.clone())),
        _ => {
            let [version] = options(head, ["version"])?;
            let reloaded = service.clone().reload_aside(version).await;
            let version = reloaded.map_err(|error| Refusal { status: StatusCode::CONFLICT, error })?;
            Ok(respond(JSON, json!({"version": version}).to_string()))
        }
    }
}

/// A call with no rows goes to the state and back.
async fn health(version: &Version) -> Result<(), Error> {
    let Some(keeper) = &version.keeper else { return Ok(()) };
    keeper.transform(Call::default()).await.map(drop)
}

/// The query's values for these names. A mistyped `record` mustn't record an event, so any other is refused.
fn options<const N: usize>(head: &Parts, names: [&str; N]) -> Result<[Option<String>; N], Refusal> {
    let mut values = [const { None }; N];
    for (name, value) in form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()) {
        let at = names.iter().position(|known| *known == name).ok_or_else(|| {
            let (name, known) = (name.chars().take(80).collect::<String>(), names.join(", "));
            let hint = did_you_mean(&name, names);
            Refusal::new(StatusCode::BAD_REQUEST, format!("`{name}` isn't an option.{hint} The options are: {known}."))
        })?;
        values[at] = Some(value.into());
    }
    Ok(values)
}

async fn transform(service: &Service, head: &Parts, body: &mut Option<Incoming>) -> Result<Response, Refusal> {
    let (mut call, [record, as_of]) = (Call::default(), options(head, ["record", "as_of"])?);
    let wrong = |message| Refusal::new(StatusCode::BAD_REQUEST, message);
    call.request.peek =
        !record.map_or(Ok(true), |text| text.parse()).map_err(|_| wrong("`record` is true or false."))?;
    call.request.as_of = as_of;
    let key = head.headers.get("idempotency-key").map(|key| key.to_str().map(String::from));
    call.key = key.transpose().map_err(|_| wrong("An idempotency key is ASCII text."))?;

    let mut held = Held(&service.buffered, 0);
    let late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "The body didn't come in time.");
    let bytes =
        tokio::time::timeout(service.config.limits.timeout, read(service, body, &mut held)).await.map_err(late)??;
    let (version, is_large) = (service.version(), bytes.len() > LARGE);
    let mut body = work(is_large, || Body::parse(&bytes))?;
    let rows = std::mem::take(&mut body.rows);
    let outcome = match &version.keeper {
        Some(keeper) => {
            call.request.rows = rows.into_iter().map(owned).collect();
            keeper.transform(call).await
        }
        None => {
            let mut call: Call = call;
            call.request.rows = rows;
            work(is_large, || version.transform(&call, &service.config.options.settings))
        }
    };
    let Outcome { reply, version: label, is_replay } = outcome.map_err(|mut error| {
        count_invalid(service, &version, &error);
        error.row = error.row.filter(|_| body.is_array);
        error
    })?;
    let mut response = respond(JSON, work(is_large, || body.answer(&reply.answers)));
    response
        .headers_mut()
        .insert(VERSION, if label == version.label { version.header.clone() } else { header(&label) });
    if is_replay {
        response.headers_mut().insert(REPLAYED, HeaderValue::from_static("true"));
        service.metrics.replays.inc();
    } else {
        service.metrics.rows.inc_by(reply.answers.len() as u64);
    }
    reply.counts.into_iter().for_each(|count| service.metrics.count(count));
    Ok(response)
}

fn work<T>(is_large: bool, work: impl FnOnce() -> T) -> T {
    if is_large { block_in_place(work) } else { work() }
}

fn owned(row: Row) -> Row<'static> {
    row.into_iter().map(|(name, datum)| (Cow::Owned(name.into_owned()), datum)).collect()
}

/// Counts a refused row's values, under names that the fitted file has.
fn count_invalid(service: &Service, version: &Version, error: &Error) {
    for error in std::iter::once(error).chain(&error.others) {
        let is_input = error.column.as_ref().is_some_and(|name| version.online.fitted().inputs().contains_key(name));
        if error.kind == ErrorKind::Invalid || (error.kind == ErrorKind::Data && is_input) {
            service.metrics.count(Count { column: error.column.clone(), effect: Effect::Refused, count: 1 });
        }
    }
}

/// One request's share of the bytes that are held.
struct Held<'a>(&'a AtomicUsize, usize);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        if self.1 > 0 {
            self.0.fetch_sub(self.1, Relaxed);
        }
    }
}

async fn read(service: &Service, unread: &mut Option<Incoming>, held: &mut Held<'_>) -> Result<Bytes, Refusal> {
    let (most, mut bytes) = (service.config.limits.body, Vec::new());
    while let Some(body) = unread {
        if bytes.len() as u64 + body.size_hint().lower() > most as u64 {
            let message = format!("A body can have up to {most} bytes. Send fewer rows at a time.");
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        let Some(frame) = body.frame().await else { break };
        let frame = frame.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "The body was cut short."))?;
        let data = frame.into_data().unwrap_or_default();
        if bytes.is_empty() && body.is_end_stream() && data.len() <= most {
            *unread = None;
            return Ok(data);
        }
        bytes.extend_from_slice(&data);
        // Small requests go on, however many large ones there are.
        let more = if bytes.len() > LARGE { bytes.len() - std::mem::replace(&mut held.1, bytes.len()) } else { 0 };
        if more > 0 && held.0.fetch_add(more, Relaxed) > most.saturating_mul(MOST_BODIES) {
            return Err(Refusal::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "Too many large requests are under way. Try again.",
            ));
        }
    }
    *unread = None;
    Ok(bytes.into())
}
