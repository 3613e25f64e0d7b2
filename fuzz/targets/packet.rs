//! What arrives on a transfer port: operations, packets with their sums, and acknowledgements.

#![no_main]

use std::{
    pin::pin,
    task::{Context, Poll, Waker},
};

use howdah_wire::{
    checksum::Checksum,
    packet::Head,
    proto::transfer::PipelineAck,
    transfer::{Operation, decode_message, read_message},
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let head = Head::decode(bytes).ok().flatten().map(|(head, _)| head);
    assert_eq!(at_once(Head::read(&mut &bytes[..])).ok(), head);
    if let Some(head) = head {
        let mut again = Vec::new();
        head.encode(&mut again);
        assert_eq!(Head::decode(&again).unwrap(), Some((head, again.len())));
    }

    if let Ok(Some((operation, _))) = Operation::decode(bytes) {
        let mut again = Vec::new();
        operation.encode(&mut again);
        assert_eq!(Operation::decode(&again).unwrap(), Some((operation, again.len())));
    }

    let ack = decode_message::<PipelineAck>(bytes).ok().flatten().map(|(ack, _)| ack);
    assert_eq!(at_once(read_message(&mut &bytes[..])).ok(), ack);
    assert!(ack.is_none_or(|ack| ack.failure().is_none_or(|(node, _)| node < ack.replies.len())));

    if let Some((&header, data)) = bytes.split_first_chunk()
        && let Ok(checksum) = Checksum::from_meta_header(header)
    {
        check_sums(checksum, data);
    }
});

/// Right sums pass, and a flipped bit is blamed on its own chunk.
fn check_sums(checksum: Checksum, data: &[u8]) {
    let (mut sums, mut flipped) = (Vec::new(), data.to_vec());
    checksum.append_sums(data, &mut sums);
    assert!(checksum.verify(data, &sums).is_ok());
    let _ = checksum.verify(data, data);
    if !sums.is_empty() {
        let place = usize::from(data[0]) * data.len() / 256;
        flipped[place] ^= 1;
        let blamed = checksum.verify(&flipped, &sums).unwrap_err().offset_bytes;
        assert_eq!(blamed as u64, checksum.chunk_start(place as u64));
    }
}

fn at_once<T>(reading: impl Future<Output = T>) -> T {
    let Poll::Ready(read) = pin!(reading).poll(&mut Context::from_waker(Waker::noop())) else { panic!("it waits") };
    read
}
