//! A DataNode's segment of whole records, records with any fields under a right CRC, and noise; and its listing.

#![no_main]

#[expect(dead_code)]
#[path = "../../datanode/src/envelope.rs"]
mod envelope;

#[path = "../../datanode/src/store"]
mod store {
    #[expect(dead_code)]
    #[path = "segment/record.rs"]
    mod record;

    use howdah_wire::checksum::Checksum;
    use record::{Location, Record};

    const SALT: u64 = 0x0123_4567_89AB_CDEF;

    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    struct Block {
        id: u64,
        stamp: u64,
    }

    libfuzzer_sys::fuzz_target!(|pieces: Vec<(u8, [u32; 4], &[u8])>| {
        let (mut bytes, mut whole) = (record::segment_header(SALT), Vec::new());
        for (kind, [meta_bytes, data_bytes, segment, offset_bytes], body) in pieces {
            let cancels = (segment > 0).then_some(Location { segment, offset_bytes });
            let mut record = Record { block: Block { id: kind.into(), stamp: 1 }, meta_bytes, data_bytes, cancels };
            let (start, mut meta) = (bytes.len() as u32, Vec::new());
            if kind % 3 == 0 {
                meta.extend(Checksum::default().meta_header());
                Checksum::default().append_sums(body, &mut meta);
                (record.meta_bytes, record.data_bytes) = (meta.len() as u32, body.len() as u32);
                whole.push((start, record));
            }
            bytes.extend(record.header(SALT, start).into_iter().filter(|_| kind % 3 < 2));
            bytes.extend([&meta, body].concat());
            let _ = (record::scan(body), record::decode_listing(body));
        }

        let (listing, _) = record::scan(&bytes).unwrap();
        let spans: Vec<_> = listing.iter().map(|(start, record)| *start..start + record.size_bytes()).collect();
        assert!(spans.iter().all(|span| span.end as usize <= bytes.len()), "a record reaches past the end");
        assert!(whole.iter().all(|(start, _)| spans.iter().any(|span| span.contains(start))), "a record was missed");
        assert_eq!(record::decode_listing(&record::encode_listing(&listing)).unwrap(), listing);
    });
}
