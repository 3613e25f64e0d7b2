//! HTTP from one node to another, on a connection that has proved the secret.

use std::{io, time::Duration};

use axum::{
    body::Body,
    http::{HeaderValue, Request, Response, header},
};
use hyper_util::rt::TokioIo;
use tokio::time::timeout;

use super::watched::{impatient, silent};
use crate::{Credential, Protocol};

/// Sends one request, whose URI is a path, to `host:port`. The call, and later the body, fail if the server is silent
/// for `silence_max`.
pub async fn send(
    credential: &Credential,
    address: &str,
    mut request: Request<Body>,
    silence_max: Duration,
) -> io::Result<Response<Body>> {
    // Every gate answers to this name, whichever its node was found under.
    request.headers_mut().insert(header::HOST, HeaderValue::from_static("node"));
    let exchange = async {
        let stream = TokioIo::new(credential.connect(address, Protocol::Http).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.map_err(io::Error::other)?;
        // It ends with the response's body, which is also where its failures show.
        tokio::spawn(connection);
        sender.send_request(request).await.map_err(io::Error::other)
    };
    let response = timeout(silence_max, exchange).await.map_err(|_| silent(silence_max))??;
    Ok(response.map(|body| impatient(Body::new(body), silence_max)))
}

#[cfg(test)]
mod tests {
    use axum::{Router, body::to_bytes, routing::post};
    use tokio_util::sync::CancellationToken;

    use super::*;
    use crate::{Audience, Gate, Secret};

    #[tokio::test]
    async fn a_request_goes_only_to_a_server_with_the_same_secret() {
        let (gate, listener) =
            (Gate::default().with_secret(Secret::random()), crate::listen(([127, 0, 0, 1], 0).into()).unwrap());
        let (address, credential) = (listener.local_addr().unwrap().to_string(), gate.credential());
        let router = Router::new().route("/echo", post(async |body: String| body));
        tokio::spawn(crate::http::serve(listener, router, gate, Audience::Nodes, CancellationToken::new()));
        let echo = async |credential| {
            send(&credential, &address, Request::post("/echo").body("hello".into()).unwrap(), Duration::from_secs(60))
                .await
        };
        assert_eq!(to_bytes(echo(credential).await.unwrap().into_body(), 100).await.unwrap(), "hello");
        assert_eq!(
            echo(Credential::Secret(Secret::random())).await.unwrap_err().kind(),
            io::ErrorKind::PermissionDenied
        );
    }
}
