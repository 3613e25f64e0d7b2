//! Answers in Hadoop's shapes. A failure is a `RemoteException`, whose class decides the status.

use std::collections::BTreeMap;
use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use howdah_client::Error;
use howdah_wire::path::PathError;
use howdah_wire::{Exception, Kind, rpc};
use serde::Serialize;
use serde_json::json;

pub(super) type Reply = Result<Response, Refusal>;

#[derive(Debug)]
pub(super) struct Refusal(pub(super) Exception);

/// An object with one member, as nearly every answer is.
pub(super) fn json(name: &str, value: impl Serialize) -> Reply {
    Ok(Json(BTreeMap::from([(name, value)])).into_response())
}

/// The answer to a change, which has no body.
pub(super) fn done<T>(outcome: Result<T, impl Into<Refusal>>) -> Reply {
    outcome.map(|_| StatusCode::OK.into_response()).map_err(Into::into)
}

pub(super) fn invalid(parameter: &str, cause: impl Display) -> Refusal {
    Refusal(Kind::IllegalArgument.because(format!("Invalid value for webhdfs parameter \"{parameter}\": {cause}")))
}

pub(super) fn failed(cause: impl Display) -> Refusal {
    Refusal(Kind::Io.because(cause.to_string()))
}

/// Clients look for these words.
pub(super) fn not_found(path: impl Display) -> Refusal {
    Refusal(Kind::FileNotFound.because(format!("File does not exist: {path}")))
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Exception { kind, message } = self.0;
        let status = match kind {
            Kind::FileNotFound => StatusCode::NOT_FOUND,
            Kind::IllegalArgument | Kind::HadoopIllegalArgument | Kind::InvalidPath | Kind::Unsupported => {
                StatusCode::BAD_REQUEST
            }
            _ => StatusCode::FORBIDDEN,
        };
        let short_name = kind.class().rsplit(['.', '$']).next();
        let exception = json!({ "exception": short_name, "javaClassName": kind.class(), "message": message });
        (status, json("RemoteException", exception)).into_response()
    }
}

/// A gateway's client passes the NameNode's exceptions on as they are. The other errors are the library's own.
impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        match error {
            Error::Refused(exception) => Refusal(exception),
            Error::NotFound(path) => not_found(path),
            Error::Denied(message) => Refusal(Kind::AccessControl.because(message)),
            Error::Invalid(message) => Refusal(Kind::IllegalArgument.because(message)),
            other => failed(other),
        }
    }
}

impl From<rpc::Error> for Refusal {
    fn from(error: rpc::Error) -> Refusal {
        match error {
            rpc::Error::Remote(exception) => Refusal(exception),
            other => failed(other),
        }
    }
}

impl From<PathError> for Refusal {
    fn from(error: PathError) -> Refusal {
        Refusal(error.into())
    }
}
