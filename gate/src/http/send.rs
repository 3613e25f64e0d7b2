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
