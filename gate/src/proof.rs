//! The one step of authentication: a prefix on a TCP stream, the same before every protocol.
//!
//! ```text
//! client: GREETING, its nonce, a claim with its length in two bytes (empty for the secret, or a ticket's)
//! server: a verdict, its nonce
//! client: MAC("client", purpose, both nonces, the claim)
//! server: a verdict, MAC("server", purpose, both nonces, the claim)
//! ```
//!
//! - Each side's nonce is new, so nothing recorded passes again, and the labels keep a MAC from being reflected.
//! - The client signs first, so connecting to a port yields nothing to try guesses against.
//! - The secret's purpose is the port's protocol. A writer chooses where a DataNode connects next, and must not be able
//!   to pass that proof on to an RPC port, where it would be worth more than access to blocks.
//! - A client without a credential sends none of this. No protocol starts with the greeting's first byte.

use std::{io, time::Duration};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpStream, ToSocketAddrs},
};

use crate::secret::{self, Claim, Digest, Secret, Ticket};

/// Ends with the version of this exchange.
pub(crate) const GREETING: [u8; 8] = *b"\xffhowdah\x01";
/// A time and a user's name.
const CLAIM_BYTES_MAX: usize = 512;
/// Two round trips, on a machine that may be very busy.
pub(crate) const TIME_MAX: Duration = Duration::from_secs(20);

/// What a port speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Rpc,
    Transfer,
    Http,
}

/// What a client can prove.
#[derive(Debug, Clone, Default)]
pub enum Credential {
    /// The server goes by what its kernel says.
    #[default]
    None,
    Secret(Secret),
    Ticket(Ticket),
}

/// What a client has proved.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Proved {
    Secret,
    Ticket { user: String },
}

/// The verdict that lets the exchange go on. Any other is an [`Objection`].
const ACCEPTED: u8 = b'+';

/// Why a server ends the exchange. The words are the client's, and fit the server's log too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[repr(u8)]
enum Objection {
    #[error("the client has a secret and the server has none; start every node with the same --secret-file")]
    NoSecret = b'N',
    #[error("the client's secret differs from the server's; give both the same --secret-file")]
    WrongSecret = b'S',
    #[error("the task's ticket is not from this cluster's secret; start every node with the same --secret-file")]
    WrongTicket = b'T',
    #[error("the task's ticket has expired; check the clocks of the hosts")]
    Expired = b'E',
    #[error("a task's ticket does not open HTTP ports")]
    TicketForHttp = b'H',
    #[error("the two sides prove the secret in different ways; run the same release of Howdah on both")]
    Version = b'V',
}

impl Objection {
    const ALL: [Self; 6] =
        [Self::NoSecret, Self::WrongSecret, Self::WrongTicket, Self::Expired, Self::TicketForHttp, Self::Version];
}

/// All that the two signatures cover.
struct Transcript<'a> {
    protocol: Protocol,
    client_nonce: Digest,
    server_nonce: Digest,
    claim: &'a [u8],
}

impl Transcript<'_> {
    fn signed_by(&self, side: &'static str) -> [&[u8]; 5] {
        let purpose = match self.protocol {
            // It is worth the same on each port that takes it, and Java makes its sockets without knowing their use.
            _ if !self.claim.is_empty() => "task",
            Protocol::Rpc => "rpc",
            Protocol::Transfer => "transfer",
            Protocol::Http => "http",
        };
        [side.as_bytes(), purpose.as_bytes(), &self.client_nonce, &self.server_nonce, self.claim]
    }
}

impl Credential {
    /// Connects, looking a name up anew, and returns once each side has proved itself to the other. A failure of that
    /// is [`io::ErrorKind::PermissionDenied`], and trying again will not help.
    pub async fn connect(&self, address: impl ToSocketAddrs, protocol: Protocol) -> io::Result<TcpStream> {
        let mut stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        tokio::time::timeout(TIME_MAX, self.prove(&mut stream, protocol)).await??;
        Ok(stream)
    }

    async fn prove(&self, stream: &mut (impl AsyncRead + AsyncWrite + Unpin), protocol: Protocol) -> io::Result<()> {
        let (key, claim) = match self {
            Self::None => return Ok(()),
            Self::Secret(secret) => (secret, String::new()),
            Self::Ticket(ticket) => (&ticket.key, ticket.claim.to_string()),
        };
        let (client_nonce, claim) = (secret::random(), claim.as_bytes());
        let claim_bytes = u16::try_from(claim.len()).map_err(denied)?;
        stream.write_all(&[&GREETING[..], &client_nonce, &claim_bytes.to_be_bytes(), claim].concat()).await?;
        let transcript = Transcript { protocol, client_nonce, server_nonce: read_answer(stream).await?, claim };
        stream.write_all(&key.sign(&transcript.signed_by("client"))).await?;
        let is_genuine = key.verifies(&transcript.signed_by("server"), &read_answer(stream).await?);
        if is_genuine {
            Ok(())
        } else {
            Err(denied("the server cannot prove the secret, so it is not of this cluster"))
        }
    }
}

async fn read_answer(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Digest> {
    match stream.read_u8().await? {
        ACCEPTED => read_array(stream).await,
        verdict => Err(match Objection::ALL.into_iter().find(|objection| *objection as u8 == verdict) {
            Some(objection) => denied(objection),
            None => denied("the server is not Howdah's, and takes no secret; leave out --secret-file"),
        }),
    }
}

/// The server's side, for a client whose first byte is the greeting's. A peer that fails has been told why.
pub(crate) async fn examine(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    keys: Keys<'_>,
    protocol: Protocol,
    now_seconds: u64,
) -> io::Result<Proved> {
    match challenge(stream, keys, protocol, now_seconds).await? {
        Ok(proved) => Ok(proved),
        Err(objection) => stream.write_u8(objection as u8).await.and(Err(denied(objection))),
    }
}

/// What a server checks proofs against.
#[derive(Clone, Copy)]
pub(crate) struct Keys<'a> {
    pub(crate) secret: Option<&'a Secret>,
    pub(crate) of_tickets: Option<&'a Secret>,
}

async fn challenge(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    keys: Keys<'_>,
    protocol: Protocol,
    now_seconds: u64,
) -> io::Result<Result<Proved, Objection>> {
    if read_array(stream).await? != GREETING {
        return Ok(Err(Objection::Version));
    }
    let (client_nonce, claim_bytes) = (read_array(stream).await?, usize::from(stream.read_u16().await?));
    if claim_bytes > CLAIM_BYTES_MAX {
        return Ok(Err(Objection::WrongTicket));
    }
    let mut claim = vec![0; claim_bytes];
    stream.read_exact(&mut claim).await?;
    let (key, proved) = match keys.expected(&claim, protocol, now_seconds) {
        Ok(expected) => expected,
        Err(objection) => return Ok(Err(objection)),
    };

    let transcript = Transcript { protocol, client_nonce, server_nonce: secret::random(), claim: &claim };
    stream.write_all(&[&[ACCEPTED][..], &transcript.server_nonce].concat()).await?;
    if !key.verifies(&transcript.signed_by("client"), &read_array(stream).await?) {
        return Ok(Err(if proved == Proved::Secret { Objection::WrongSecret } else { Objection::WrongTicket }));
    }
    stream.write_all(&[&[ACCEPTED][..], &key.sign(&transcript.signed_by("server"))].concat()).await?;
    Ok(Ok(proved))
}

impl Keys<'_> {
    /// The key that whoever makes `claim` must have, and what having it proves.
    fn expected(self, claim: &[u8], protocol: Protocol, now_seconds: u64) -> Result<(Secret, Proved), Objection> {
        if claim.is_empty() {
            return Ok((self.secret.ok_or(Objection::NoSecret)?.clone(), Proved::Secret));
        }
        let claim = str::from_utf8(claim).ok().and_then(Claim::parse).ok_or(Objection::WrongTicket)?;
        // A request there names its own user.
        if protocol == Protocol::Http {
            return Err(Objection::TicketForHttp);
        }
        if claim.expires_seconds <= now_seconds {
            return Err(Objection::Expired);
        }
        let Ticket { key, claim } = self.of_tickets.ok_or(Objection::NoSecret)?.issue(claim);
        Ok((key, Proved::Ticket { user: claim.user }))
    }
}

async fn read_array<const BYTES: usize>(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    stream.read_exact(&mut bytes).await.map(|_| bytes)
}

fn denied(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, cause.to_string())
}

#[cfg(test)]
mod tests;
