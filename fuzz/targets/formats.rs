//! Files as `dfs -text` reads them: each codec's framing, and SequenceFiles behind a good header.

#![no_main]

use std::io::{self, Read};

use howdah_formats::{FormatError, as_text};

const NAMES: [&str; 7] = ["a", "a.snappy", "a.lz4", "a.gz", "a.deflate", "a.bz2", "a.zst"];
const CLASSES: [&str; 6] = ["Text", "BytesWritable", "NullWritable", "IntWritable", "VLongWritable", "DoubleWritable"];
/// These two have no checksum, so the fuzzer can write their data.
const CODECS: [&str; 2] = ["SnappyCodec", "Lz4Codec"];
/// A few bytes may stand for very many.
const READ_BYTES_MAX: u64 = 1 << 20;

libfuzzer_sys::fuzz_target!(|input: ([u8; 4], &[u8])| {
    let ([kind, key, value, codec], body) = (input.0.map(usize::from), input.1);
    let class = |name: &str| {
        let name = format!("org.apache.hadoop.io.{name}");
        [&[name.len() as u8], name.as_bytes()].concat()
    };
    let compressed = |in_blocks| [vec![1, in_blocks], class(&format!("compress.{}", CODECS[codec % 2]))].concat();
    let header = [vec![0, 0], compressed(0), compressed(1)].get(kind % 4).map_or_else(Vec::new, |compression| {
        let [key, value] = [key, value].map(|choice| class(CLASSES[choice % CLASSES.len()]));
        // No metadata, and a sync marker of zeros.
        [&b"SEQ\x06"[..], &key, &value, compression, &[0; 20]].concat()
    });
    let text = as_text(NAMES[codec % NAMES.len()], header.chain(body));
    if let Err(error) = text.and_then(|text| io::copy(&mut text.take(READ_BYTES_MAX), &mut io::sink())) {
        assert!(FormatError::within(&error).is_some(), "the content is at fault, but a job would retry: {error:?}");
    }
});
