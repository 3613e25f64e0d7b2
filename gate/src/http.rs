//! The gate in front of an HTTP server.
//!
//! The owner's browser passes the check on the peer whichever site it is showing, so `Host` and `Origin` are checked
//! too. A request that gets through carries its [`Trust`] as an extension.

use std::io;

use axum::{
    Router,
    extract::{ConnectInfo, Request, State, connect_info::Connected},
    http::{HeaderMap, StatusCode, header, uri::Authority},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    serve::{IncomingStream, Listener},
};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use crate::{Audience, Gate, Trust};

/// Serves `router` to those whom `gate` admits to `audience`. Returns when `stop` is cancelled, without waiting for
/// responses that are under way.
pub async fn serve(listener: TcpListener, router: Router, gate: Gate, audience: Audience, stop: CancellationToken) {
    let guarded = router.layer(middleware::from_fn_with_state((gate.clone(), audience), guard));
    let server = axum::serve(Gated { listener, gate }, guarded.into_make_service_with_connect_info::<Trust>())
        .with_graceful_shutdown(stop.clone().cancelled_owned());
    stop.run_until_cancelled(server.into_future()).await;
}

/// A listener that knows each peer by its trust.
struct Gated {
    listener: TcpListener,
    gate: Gate,
}

impl Listener for Gated {
    type Io = TcpStream;
    type Addr = Trust;

    async fn accept(&mut self) -> (TcpStream, Trust) {
        let (stream, _) = crate::accept(&self.listener).await;
        let trust = self.gate.trust(&stream);
        (stream, trust)
    }

    fn local_addr(&self) -> io::Result<Trust> {
        Ok(Trust::Owner)
    }
}

impl Connected<IncomingStream<'_, Gated>> for Trust {
    fn connect_info(stream: IncomingStream<'_, Gated>) -> Self {
        *stream.remote_addr()
    }
}

async fn guard(
    State((gate, audience)): State<(Gate, Audience)>,
    ConnectInfo(trust): ConnectInfo<Trust>,
    mut request: Request,
    next: Next,
) -> Response {
    let admitted = gate.admit(trust, audience).map_err(|refusal| refusal.to_string());
    match admitted.and_then(|()| check_site(&gate, request.headers())) {
        Ok(()) => {
            request.extensions_mut().insert(trust);
            next.run(request).await
        }
        Err(cause) => {
            (StatusCode::FORBIDDEN, [(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], cause + "\n").into_response()
        }
    }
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
