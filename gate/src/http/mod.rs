//! The gate in front of an HTTP server.
//!
//! The owner's browser passes the check on the peer whichever site it is showing, so `Host` and `Origin` are checked
//! too. A request that gets through carries its [`Trust`] as an extension. A peer that goes silent, in a head,
//! in a body or over a response, is given up after a time.

mod send;
mod watched;

use std::{io, time::Duration};

use axum::{
    Router,
    body::Body,
    http::{HeaderMap, Request, StatusCode, header, uri::Authority},
    response::IntoResponse,
};
use futures_util::future::{self, Either};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
pub use send::send;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::watched::{Watched, impatient};
use crate::{Audience, Gate, Protocol, Trust, Visit};

/// The longest URL that can be parsed, and as much again for headers.
const HEAD_BYTES_MAX: usize = 128 << 10;
/// These say how a server is doing and name no file, so they can be opened by themselves.
const METRICS_PATHS: [&str; 5] = ["/healthz", "/readyz", "/metrics", "/metrics/targets", "/jmx"];

/// Serves `router` to those whom `gate` admits to `audience`, until `stop` is cancelled, which also ends every
/// connection.
pub async fn serve(listener: TcpListener, router: Router, gate: Gate, audience: Audience, stop: CancellationToken) {
    let guard = gate.clone();
    let attend = move |visit| converse(visit, router.clone(), guard.clone(), audience);
    gate.serve(listener, Protocol::Http, &stop, attend).await;
}

async fn converse(visit: Visit, router: Router, gate: Gate, audience: Audience) -> io::Result<()> {
    let (Visit { stream, trust, seat, .. }, silence_max) = (visit, gate.http_silence_max);
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<Incoming>| match check(&gate, trust, audience, &request) {
        Ok(()) => {
            request.extensions_mut().insert(trust);
            Either::Left(router.call(request.map(|body| impatient(Body::new(body), silence_max))))
        }
        Err(cause) => {
            let refusal = (StatusCode::FORBIDDEN, [(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], cause + "\n");
            Either::Right(future::ok(refusal.into_response()))
        }
    });
    let connection =
        server(silence_max).serve_connection(TokioIo::new(Watched::new(stream, seat, silence_max)), service);
    connection.await.map_err(io::Error::other)
}

/// The time for a head also covers the wait between requests.
fn server(silence_max: Duration) -> http1::Builder {
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(silence_max).max_header_size(HEAD_BYTES_MAX);
    server
}

fn check(gate: &Gate, trust: Trust, audience: Audience, request: &Request<Incoming>) -> Result<(), String> {
    let is_for_metrics = audience != Audience::Nodes && METRICS_PATHS.contains(&request.uri().path());
    let audience = if is_for_metrics { Audience::Metrics } else { audience };
    gate.admit(trust, audience).map_err(|refusal| refusal.to_string())?;
    check_site(gate, request.headers())
}

fn check_site(gate: &Gate, headers: &HeaderMap) -> Result<(), String> {
    let host = (headers.get(header::HOST))
        .and_then(|host| Authority::try_from(host.as_bytes()).ok())
        .ok_or("The request has no valid Host header")?;
    if !gate.answers_to(host.host()) {
        return Err(format!(
            "This server does not answer to the Host {:?}; to add the name, start it with --host-name",
            host.host()
        ));
    }
    let is_own = |origin: &str| origin.split_once("://").is_some_and(|(_, authority)| host == authority);
    match headers.get(header::ORIGIN) {
        Some(origin) if !origin.to_str().is_ok_and(is_own) => {
            Err("Requests from another Origin are refused".to_owned())
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(host: &str, origin: Option<&str>) -> bool {
        let mut headers = HeaderMap::from_iter([(header::HOST, host.parse().unwrap())]);
        headers.extend(origin.map(|origin| (header::ORIGIN, origin.parse().unwrap())));
        check_site(&Gate::default(), &headers).is_ok()
    }

    #[test]
    fn only_this_site_gets_through() {
        assert!(passes("localhost:9870", None));
        assert!(passes("[::1]:9870", Some("http://[::1]:9870")));
        assert!(!passes("rebound.example:9870", Some("http://rebound.example:9870")));
        assert!(!passes("localhost:9870", Some("http://localhost:3000")));
        assert!(!passes("localhost:9870", Some("null")));
        assert!(check_site(&Gate::default(), &HeaderMap::new()).is_err());
    }
}
