use super::*;
use crate::codec::tests::compress;

/// Gives at most so many bytes to each read.
struct Trickle<'a>(&'a [u8], usize);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = buffer.len().min(self.1);
        self.0.read(&mut buffer[..count])
    }
}

fn drain(mut reader: LineReader<'_>) -> io::Result<Vec<(u64, Vec<u8>)>> {
    let mut all = Vec::new();
    while let Some(lines) = reader.next_lines()? {
        all.extend(lines.map(|line| (line.offset(), line.bytes().to_vec())));
    }
    Ok(all)
}

fn read_split(file: &[u8], split: Range<usize>, read_bytes: usize) -> Vec<(u64, Vec<u8>)> {
    let source = Trickle(&file[split.start..], read_bytes);
    drain(LineReader::new(source, split.start as u64..split.end as u64, LineRules::default())).unwrap()
}

/// The lines of all the splits of `size` bytes.
fn read_all(file: &[u8], size: usize, codec: Option<Codec>, rules: &LineRules) -> io::Result<Vec<String>> {
    let mut all = Vec::new();
    for start in (0..file.len()).step_by(size) {
        let (source, split) =
            (Trickle(&file[start..], size % 7 + 1), start as u64..file.len().min(start + size) as u64);
        let lines = drain(LineReader::open(source, codec, split, rules.clone())?)?;
        all.extend(lines.into_iter().map(|(_, line)| String::from_utf8(line).unwrap()));
    }
    Ok(all)
}

fn model(file: &[u8]) -> Vec<(u64, Vec<u8>)> {
    let mut lines = Vec::new();
    let mut line = (0, Vec::new());
    for (at, &byte) in file.iter().enumerate().skip(if file.starts_with(BYTE_ORDER_MARK) { 3 } else { 0 }) {
        match byte {
            b'\r' if file.get(at + 1) == Some(&b'\n') => {}
            b'\r' | b'\n' => lines.push(std::mem::replace(&mut line, (at as u64 + 1, Vec::new()))),
            _ => line.1.push(byte),
        }
    }
    lines.extend(Some(line).filter(|line| !line.1.is_empty()));
    lines
}

#[test]
fn mixed_line_ends_at_every_split_size() {
    let file = "\u{feff}ab\r\ncd\ref\n\ngh".as_bytes();
    let expected = [(0, "ab"), (7, "cd"), (10, "ef"), (13, ""), (14, "gh")].map(|(at, text)| (at, text.into()));
    for size in 1..=file.len() {
        let splits = (0..file.len()).step_by(size).map(|start| start..file.len().min(start + size));
        assert_eq!(splits.flat_map(|split| read_split(file, split, 99)).collect::<Vec<_>>(), expected, "{size}");
    }
}

#[test]
fn a_split_owns_the_lines_that_start_after_its_start_and_up_to_its_end() {
    let pieces: [&[u8]; 6] = [b"\n", b"\r", b"\r\n", b"a", b"\xffbc", BYTE_ORDER_MARK];
    for seed in 0..5_000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let file: Vec<u8> = (0..random.usize(..12)).flat_map(|_| pieces[random.usize(..6)].to_vec()).collect();
        let start = random.usize(..=file.len());
        let end = random.usize(start..=file.len());
        let mut expected = model(&file);
        expected.retain(|&(offset, _)| (start == 0 || offset > start as u64) && offset <= end as u64);
        assert_eq!(read_split(&file, start..end, random.usize(1..9)), expected, "seed {seed}");
    }
}

#[test]
fn a_line_past_the_limit_fails_only_the_split_that_owns_it() {
    const LIMIT: usize = 2 * READ_BYTES_MAX;
    let read = |length: usize, start: usize| {
        let file = [b"a\n", &vec![b'x'; length][..], b"\r\nb"].concat();
        let reader = LineReader::new(&file[start..], start as u64..file.len() as u64, LineRules::default());
        drain(LineReader { line_bytes_max: LIMIT, ..reader }).map(|lines| lines.len())
    };
    assert_eq!(read(LIMIT, 0).unwrap(), 3);
    assert_eq!(read(3 * LIMIT, 5).unwrap(), 1);
    let error = read(LIMIT + 1, 0).unwrap_err();
    assert!(matches!(FormatError::within(&error), Some(FormatError::LineTooLong { offset: 2, .. })));
}

#[test]
fn a_delimiter_gives_the_same_records_at_every_split_size() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let delimiter = ["|", "ab", "aab", "a\n|", "aa", "aba"][random.usize(..6)];
        let file: String = (0..random.usize(1..30)).map(|_| ['a', 'a', 'b', '|', '\n'][random.usize(..5)]).collect();
        let rules = LineRules { ending: Ending::delimiter(delimiter.as_bytes()), ..LineRules::default() };
        let expected: Vec<_> = file.split_terminator(delimiter).collect();
        assert_eq!(rules.ending.allows_splits(), !["aa", "aba"].contains(&delimiter));
        for size in if rules.ending.allows_splits() { 1 } else { file.len() }..=file.len() {
            assert_eq!(read_all(file.as_bytes(), size, None, &rules).unwrap(), expected, "seed {seed}, size {size}");
        }
    }
}

#[test]
fn long_lines_are_skipped_on_request_without_being_held() {
    let rules = LineRules { skipped_from_bytes: 5, ..LineRules::default() };
    let file = "abc\nabcd\nab\r\nabc\r\nabcdefghijklmnopq\rabcd";
    for size in 1..=file.len() {
        assert_eq!(read_all(file.as_bytes(), size, None, &rules).unwrap(), ["abc", "ab", "abcd"], "{size}");
    }
    let endless = io::repeat(b'x').take(8 * READ_BYTES_MAX as u64).chain(&b"\nend"[..]);
    let reader = LineReader { line_bytes_max: 2 * READ_BYTES_MAX, ..LineReader::new(endless, 0..u64::MAX, rules) };
    assert_eq!(drain(reader).unwrap().len(), 1);
}

#[test]
fn a_csv_row_goes_on_while_a_quote_is_open() {
    let rows = ["\"a\r\nb\",c", "5\" disk,\"say \"\"\n\"\"\"", "x;\"\n\"", "last"];
    let file = format!("\u{feff}{}", rows.join("\r\n"));
    let rules = LineRules { ending: Ending::CsvRow, ..LineRules::default() };
    for size in file.len()..file.len() + 7 {
        assert_eq!(read_all(file.as_bytes(), size, None, &rules).unwrap(), rows);
    }
}

#[test]
fn utf_16_is_refused_by_name() {
    for file in [b"\xff\xfea\0\n\0", b"\xfe\xff\0a\0\n"] {
        assert!(read_all(file, 9, None, &LineRules::default()).unwrap_err().to_string().contains("UTF-16"));
    }
}

#[test]
fn bzip2_gives_each_line_to_one_split_and_every_cut_is_noticed() {
    // Each member is a block. They end inside a line, inside a CRLF, and at a line's end.
    let members =
        ["one\r\ntw", "", "o\r", "\nthree\n", "fo", "ur", "\nfive"].map(|text| compress(Codec::Bzip2, text.as_bytes()));
    let file = members.concat();
    let read = |file: &[u8], size| read_all(file, size, Some(Codec::Bzip2), &LineRules::default());
    for size in [1, 2, 3, 5, 17, 40, 41, 100, file.len()] {
        assert_eq!(read(&file, size).unwrap(), ["one", "two", "three", "four", "five"], "{size}");
    }
    let joints: Vec<_> = (1..members.len()).map(|count| members[..count].concat().len()).collect();
    for length in (1..file.len()).filter(|length| !joints.contains(length)) {
        let error = read(&file[..length], 100).expect_err(&format!("cut at {length}"));
        assert!(matches!(FormatError::within(&error), Some(FormatError::BadArchive { .. })), "{length}: {error}");
    }
}

#[test]
fn bzip2_blocks_are_found_between_byte_boundaries() {
    let mut random = fastrand::Rng::with_seed(1);
    let lines: Vec<_> = (0..16_000).map(|_| random.u64(..).to_string()).collect();
    let mut file = compress(Codec::Bzip2, lines.join("\n").as_bytes());
    assert_eq!(read_all(&file, 60_003, Some(Codec::Bzip2), &LineRules::default()).unwrap(), lines);
    file[70_000] ^= 1;
    assert!(read_all(&file, 60_003, Some(Codec::Bzip2), &LineRules::default()).is_err());
}
