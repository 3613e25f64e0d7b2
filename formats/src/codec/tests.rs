use super::*;

pub(crate) const CODECS: [Codec; 6] =
    [Codec::Gzip, Codec::Bzip2, Codec::Deflate, Codec::Snappy, Codec::Lz4, Codec::Zstandard];

pub(crate) fn compress(codec: Codec, content: &[u8]) -> Vec<u8> {
    let level = flate2::Compression::fast();
    let mut bytes = Vec::new();
    match codec {
        Codec::Gzip => flate2::read::GzEncoder::new(content, level).read_to_end(&mut bytes),
        Codec::Deflate => flate2::read::ZlibEncoder::new(content, level).read_to_end(&mut bytes),
        Codec::Bzip2 => bzip2::read::BzEncoder::new(content, bzip2::Compression::fast()).read_to_end(&mut bytes),
        Codec::Zstandard => return zstd::encode_all(content, 1).unwrap(),
        Codec::Lz4 => return block(content.len(), content.chunks(7).map(lz4_flex::block::compress)),
        Codec::Snappy => {
            let chunks = content.chunks(7).map(|chunk| snap::raw::Encoder::new().compress_vec(chunk).unwrap());
            return block(content.len(), chunks);
        }
    }
    .unwrap();
    bytes
}

fn block(content_bytes: usize, chunks: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    let length = |count: usize| u32::try_from(count).unwrap().to_be_bytes().into_iter();
    length(content_bytes).chain(chunks.into_iter().flat_map(|chunk| length(chunk.len()).chain(chunk))).collect()
}

fn expand(codec: Codec, source: impl Read) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    codec.decompress(source)?.read_to_end(&mut content)?;
    Ok(content)
}

/// Fails as a connection does that was closed early.
pub(crate) struct Failing;

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

#[test]
fn the_suffix_picks_the_codec() {
    assert_eq!(Codec::of_name("a.txt.GZ"), Some(Codec::Gzip));
    assert_eq!(Codec::of_name("表.zst"), Some(Codec::Zstandard));
    assert_eq!(["gz", "a.tgz", "a.gz.txt"].map(Codec::of_name), [None; 3]);
}

#[test]
fn joined_archives_are_read_and_every_cut_inside_one_fails() {
    for codec in CODECS {
        let [first, empty, last] = ["one and one\n", "", "two\n"].map(|text| compress(codec, text.as_bytes()));
        let joints = [first.len(), first.len() + empty.len()];
        let joined = [first, empty, last].concat();
        assert_eq!(expand(codec, &joined[..]).unwrap(), b"one and one\ntwo\n", "{codec}");
        for length in (1..joined.len()).filter(|length| !joints.contains(length)) {
            let error = expand(codec, &joined[..length]).expect_err(&format!("{codec} cut at {length}"));
            assert!(error.to_string().contains(&format!("truncated or is not {codec}")), "{length}: {error}");
        }
    }
}

#[test]
fn a_failing_source_is_not_blamed_on_the_content() {
    for codec in CODECS {
        let archive = compress(codec, b"one and one\n");
        for length in 0..=archive.len() {
            let error = expand(codec, archive[..length].chain(Failing)).unwrap_err();
            assert!(FormatError::within(&error).is_none(), "{codec} at {length}: {error}");
        }
    }
}

#[test]
fn any_damage_that_is_noticed_is_a_format_error() {
    for (codec, seed) in CODECS.into_iter().flat_map(|codec| (0..100).map(move |seed| (codec, seed))) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut archive = compress(codec, b"to be or not to be, to be or not\n");
        let at = random.usize(..archive.len());
        archive[at] ^= random.u8(1..);
        if let Err(error) = expand(codec, &archive[..]) {
            assert!(FormatError::within(&error).is_some(), "{codec}, seed {seed}: {error}");
        }
    }
}

#[test]
fn archives_that_ask_for_too_much_memory_are_refused() {
    let gibibyte_of_snappy = vec![0x80, 0x80, 0x80, 0x80, 0x04, 0];
    let long_match_of_lz4 = [&[0x1f, b'a', 1, 0][..], &vec![0xff; 300_000], &[0, 0x10, b'a']].concat();
    let cases = [
        (Codec::Snappy, vec![0, 0, 0, 9, 0x7f, 0, 0, 0]),
        (Codec::Snappy, block(1 << 30, [gibibyte_of_snappy])),
        (Codec::Lz4, block(1 << 30, [long_match_of_lz4])),
        (Codec::Zstandard, vec![0x28, 0xb5, 0x2f, 0xfd, 0, (30 - 10) << 3, 1, 0, 0]),
    ];
    for (codec, archive) in cases {
        let error = expand(codec, &archive[..]).unwrap_err();
        assert!(matches!(FormatError::within(&error), Some(FormatError::TooLarge { .. })), "{codec}: {error}");
    }
}

#[test]
fn the_framing_of_other_tools_is_named() {
    for (codec, start) in [(Codec::Lz4, &b"\x04\x22\x4d\x18\x64\x40\xa7"[..]), (Codec::Snappy, b"\xff\x06\0\0sNaPpY")] {
        assert!(matches!(FormatError::within(&expand(codec, start).unwrap_err()), Some(FormatError::ForeignFraming)));
    }
}

#[test]
fn what_is_compressed_reads_back() {
    let long: Vec<u8> = (0..100_000_u32).flat_map(u32::to_le_bytes).collect();
    for (codec, content) in CODECS.into_iter().flat_map(|codec| [(codec, &long[..]), (codec, &[][..])]) {
        let mut compressor = Compressor::new(codec, Vec::new()).unwrap();
        content.chunks(70_001).for_each(|piece| compressor.write_all(piece).unwrap());
        assert!(expand(codec, &compressor.finish().unwrap()[..]).unwrap() == content, "{codec}");
        assert_eq!(
            [Codec::of_class(&codec.class()), Codec::of_name(&format!("a.{}", codec.suffix()))],
            [Some(codec); 2]
        );
    }
}
