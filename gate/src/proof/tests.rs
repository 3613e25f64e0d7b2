use tokio::io::{DuplexStream, duplex};

use super::*;

const NOW_SECONDS: u64 = 1_000;

fn keys(secret: Option<&Secret>) -> Keys<'_> {
    Keys { secret, of_tickets: secret }
}

fn ticket(secret: &Secret, user: &str, expires_seconds: u64) -> String {
    secret.issue(Claim { expires_seconds, user: user.to_owned() }).reveal()
}

fn holding(ticket: &str) -> Credential {
    Credential::Ticket(ticket.parse().unwrap())
}

/// What both sides conclude, which must be the same.
async fn meet(
    client: &Credential,
    dialled: Protocol,
    server: Option<&Secret>,
    port: Protocol,
) -> Result<Proved, String> {
    let (mut near, mut far) = duplex(1_024);
    let (client, server) =
        tokio::join!(client.prove(&mut near, dialled), examine(&mut far, keys(server), port, NOW_SECONDS));
    let server = server.map_err(|error| error.to_string());
    assert_eq!(client.err().map(|error| error.to_string()).as_ref(), server.as_ref().err());
    server
}

/// A stream on which `bytes` have arrived, and its other end.
async fn playing(bytes: &[u8]) -> (DuplexStream, DuplexStream) {
    let (near, mut far) = duplex(1_024);
    far.write_all(bytes).await.unwrap();
    (near, far)
}

/// All that the client and the server send in a good exchange.
async fn record(secret: &Secret) -> [Vec<u8>; 2] {
    let ((mut client, mut to_client), (mut server, mut to_server)) = (duplex(1_024), duplex(1_024));
    let tap = async {
        let mut sent = [Vec::new(), Vec::new()];
        for (side, length) in [(0, 42), (1, 33), (0, 32), (1, 33)] {
            let (from, to) =
                if side == 0 { (&mut to_client, &mut to_server) } else { (&mut to_server, &mut to_client) };
            let mut bytes = vec![0; length];
            from.read_exact(&mut bytes).await.unwrap();
            to.write_all(&bytes).await.unwrap();
            sent[side].extend(bytes);
        }
        sent
    };
    let credential = Credential::Secret(secret.clone());
    let examined = examine(&mut server, keys(Some(secret)), Protocol::Rpc, NOW_SECONDS);
    let (sent, proved, examined) = tokio::join!(tap, credential.prove(&mut client, Protocol::Rpc), examined);
    assert!(proved.is_ok() && examined.is_ok());
    sent
}

#[tokio::test]
async fn only_the_same_secret_passes_and_only_for_the_protocol_that_was_dialled() {
    let (secret, other) = (Secret::random(), Secret::random());
    let client = Credential::Secret(secret.clone());
    for protocol in [Protocol::Rpc, Protocol::Transfer, Protocol::Http] {
        assert_eq!(meet(&client, protocol, Some(&secret), protocol).await, Ok(Proved::Secret));
        assert!(meet(&client, protocol, Some(&other), protocol).await.unwrap_err().contains("secret differs"));
        assert!(meet(&client, protocol, None, protocol).await.unwrap_err().contains("the server has none"));
    }
    assert!(meet(&client, Protocol::Transfer, Some(&secret), Protocol::Rpc).await.is_err());
}

#[tokio::test]
async fn a_recording_convinces_neither_side() {
    let secret = Secret::random();
    let [of_client, of_server] = record(&secret).await;
    let (mut stream, _peer) = playing(&of_client).await;
    let examined = examine(&mut stream, keys(Some(&secret)), Protocol::Rpc, NOW_SECONDS).await;
    assert!(examined.unwrap_err().to_string().contains("secret differs"));
    let (mut stream, _peer) = playing(&of_server).await;
    let proved = Credential::Secret(secret).prove(&mut stream, Protocol::Rpc).await;
    assert!(proved.unwrap_err().to_string().contains("cannot prove the secret"));
}

#[tokio::test]
async fn a_server_cannot_pass_by_returning_the_clients_signature() {
    let (mut stream, mut peer) = playing(&[ACCEPTED; 34]).await;
    let mirror = async {
        let sent: [u8; 74] = read_array(&mut peer).await.unwrap();
        peer.write_all(&sent[42..]).await.unwrap();
    };
    let credential = Credential::Secret(Secret::random());
    let (proved, ()) = tokio::join!(credential.prove(&mut stream, Protocol::Rpc), mirror);
    assert_eq!(proved.unwrap_err().kind(), io::ErrorKind::PermissionDenied);
}

#[tokio::test]
async fn a_ticket_proves_one_user_until_it_expires() {
    let secret = Secret::random();
    let show = async |ticket: &str, port| meet(&holding(ticket), port, Some(&secret), port).await;
    let good = ticket(&secret, "größe:ada", 2_000);
    for port in [Protocol::Rpc, Protocol::Transfer] {
        assert_eq!(show(&good, port).await, Ok(Proved::Ticket { user: "größe:ada".into() }));
    }
    assert!(show(&good, Protocol::Http).await.unwrap_err().contains("HTTP"));
    assert!(show(&ticket(&secret, "ada", NOW_SECONDS), Protocol::Rpc).await.unwrap_err().contains("expired"));
    for bad in
        [good.replace(":ada", ":root"), good.replace(":2000:", ":3000:"), ticket(&Secret::random(), "ada", 2_000)]
    {
        assert!(show(&bad, Protocol::Rpc).await.unwrap_err().contains("not from this cluster"));
    }
}

#[tokio::test]
async fn a_client_without_a_credential_sends_nothing() {
    let (mut near, mut far) = duplex(1_024);
    Credential::None.prove(&mut near, Protocol::Rpc).await.unwrap();
    drop(near);
    assert!(far.read_u8().await.is_err());
}
