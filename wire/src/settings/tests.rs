use std::ffi::OsString;
use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn document(body: &str) -> String {
    format!("<configuration xmlns:xi='http://www.w3.org/2001/XInclude'>{body}</configuration>")
}

fn directory(files: &[(&str, &str)]) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (name, body) in files {
        fs::write(directory.path().join(name), document(body)).unwrap();
    }
    directory
}

fn pairs(settings: &Settings) -> Vec<(&str, &str)> {
    settings.iter().collect()
}

#[test]
fn reads_a_file_as_people_write_it() {
    let text = "\u{feff}<?xml version=\"1.0\"?>\r\n<?xml-stylesheet type=\"text/xsl\" href=\"configuration.xsl\"?>\r\n\
        <!-- Site settings -->\r\n<configuration>\r\n\
        <property><name>\r\n fs.default.name </name><value>\r\n hdfs://a:1\r\n</value><description/></property>\
        <!-- <property><name>off</name><value>1</value></property> -->\
        <property><value>a<!-- b -->&amp;<![CDATA[<表>]]></value><name>mixed</name></property>\
        <property name='short' value='1'/><property><name>empty</name><value/></property></configuration>";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        let settings = Settings::parse_xml(bytes).unwrap();
        assert_eq!(pairs(&settings), [(DEFAULT_FS, "\n hdfs://a:1\n"), ("mixed", "a&<表>"), ("short", "1")]);
        assert_eq!(settings.trimmed("fs.default.name").unwrap(), "hdfs://a:1");
    }
    let latin = b"<?xml version='1.0' encoding='iso-8859-1'?><property name='k' value='gr\xF6\xDFe'/>";
    assert_eq!(pairs(&Settings::parse_xml(latin).unwrap()), [("k", "größe")]);
}

#[test]
fn final_holds_against_files_but_not_against_the_command_line() {
    let first = "<property name='a' value='1' final='true'/><property name='b' value='1'/>\
        <property name='c' final='true'/>";
    let second = "<property name='a' value='2'/><property name='b' value='2'/><property name='c' value='2'/>";
    let directory = directory(&[("core-site.xml", first), ("hdfs-site.xml", second)]);
    let mut settings = Settings::from_directory(directory.path()).unwrap();
    assert_eq!(pairs(&settings), [("a", "1"), ("b", "2")]);
    settings.set("a", 3);
    assert_eq!(settings.number("a", 0), Ok(3));
}

#[test]
fn includes_are_read_in_place_with_fallbacks() {
    let site = "<property name='a' value='1'/>\
        <xi:include href='more.xml'><xi:fallback><property name='unused' value='1'/></xi:fallback></xi:include>\
        <xi:include href='none.xml'><xi:fallback><property name='b' value='3'/></xi:fallback></xi:include>";
    let more = "<property name='a' value='2'/><property name='b' value='2'/>";
    let directory = directory(&[("core-site.xml", site), ("more.xml", more)]);
    assert_eq!(pairs(&Settings::from_directory(directory.path()).unwrap()), [("a", "2"), ("b", "3")]);
}

#[test]
fn bad_files_are_named_with_the_cause() {
    for (body, cause) in [
        ("<xi:include href='none.xml'/>", "\"none.xml\", which does not exist"),
        ("<xi:include href='core-site.xml'/>", "do the files include each other?"),
        ("<xi:include href='http://localhost/a.xml'/>", "only local files"),
        ("<property>\n<name>a</value>", "at 2:8"),
    ] {
        let error = Settings::from_directory(directory(&[("core-site.xml", body)]).path()).unwrap_err().to_string();
        assert!(error.contains("core-site.xml") && error.contains(cause), "{error}");
    }
    let error = Settings::parse_xml(document("<xi:include href='a.xml'/>")).unwrap_err();
    assert!(error.to_string().contains("only a file may include others"));
    assert!(Settings::parse_xml("<html/>").unwrap_err().to_string().contains("<html>"));
}

#[test]
fn a_bad_value_names_file_key_and_value() {
    let directory = directory(&[("hdfs-site.xml", "<property name='dfs.block.size' value=' 128MB '/>")]);
    let error = Settings::from_directory(directory.path()).unwrap().size("dfs.blocksize", 0).unwrap_err();
    let file = directory.path().join("hdfs-site.xml");
    let expected = format!("dfs.blocksize is \"128MB\" in {file:?}, but must be a size such as 4096, 64k or 128m");
    assert_eq!(error.to_string(), expected);
}

#[test]
fn typed_values() {
    let with = |value: &str| Settings::from_iter([("k", value)]);
    assert_eq!(with(" TRUE\n").boolean("k", false), Ok(true));
    assert_eq!(with(" ").boolean("k", true), Ok(true));
    assert!(with("yes").boolean("k", true).is_err());
    assert_eq!(with("-0x10").number("k", 0), Ok(-16));
    assert_eq!(with("0.8").number("k", 0.0), Ok(0.8));
    assert!(with("70000").number("k", 0_u16).is_err());
    assert_eq!(with("128M").size("k", 0), Ok(128 << 20));
    for bad in ["16e", "-1", "1.5g", "k", "1,024"] {
        assert!(with(bad).size("k", 0).is_err(), "{bad}");
    }
    let duration = |value: &str| with(value).duration("k", Duration::from_mins(1), Duration::ZERO);
    assert_eq!(duration("2"), Ok(Duration::from_mins(2)));
    assert_eq!(duration("250ms"), Ok(Duration::from_millis(250)));
    assert_eq!(duration("9223372036854775807d"), Ok(Duration::from_nanos(i64::MAX as u64)));
    assert!(duration("3 weeks").is_err());
}

#[test]
fn variables_expand_as_in_hadoop() {
    let base = [("n", "1"), ("host1", "a"), ("ping", "${pong}"), ("pong", "${ping}")];
    for (written, expected) in [
        ("${host${n}}:${n}", "a:1"),
        ("${n}/${unbound}/${n}", "1/${unbound}/${n}"),
        ("${} ${a b} $n ${n", "${} ${a b} $n ${n"),
        ("${n}${k}", "${n}${k}"),
        ("${ping}", "${ping}"),
        ("${env.CARGO_PKG_NAME}-${env.HOWDAH_NEVER_SET:-x}", "howdah-wire-x"),
        ("${user.name}", &system_user_name()),
    ] {
        let settings = Settings::from_iter(base.into_iter().chain([("k", written)]));
        assert_eq!(settings.get("k").unwrap(), expected);
    }
}

#[test]
fn generic_options_come_off_the_front_and_outrank_files() {
    let directory = directory(&[("x.xml", "<property name='fs.defaultFS' value='x'/><property name='a' value='x'/>")]);
    let file = directory.path().join("x.xml");
    let line = ["-D", "a=1=2", "-Db=", "--fs=host:1", "-conf", file.to_str().unwrap(), "-ls", "-D", "c=3"];
    let mut arguments: Vec<OsString> = line.map(Into::into).into();
    let settings = GenericOptions::take(&mut arguments).unwrap().apply(Settings::default()).unwrap();
    assert_eq!(pairs(&settings), [("a", "1=2"), ("b", ""), (DEFAULT_FS, "hdfs://host:1")]);
    assert_eq!(arguments, ["-ls", "-D", "c=3"]);

    let refusal = |line: &[&str]| GenericOptions::take(&mut line.iter().map(Into::into).collect()).unwrap_err();
    assert_eq!(refusal(&["-D", "a"]).to_string(), "-D must be followed by key=value, not \"a\"");
    assert_eq!(refusal(&["-conf"]).to_string(), "-conf must be followed by the name of an XML file");
    assert!(refusal(&["-fs", "-ls"]).to_string().contains("a URI"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn written_settings_read_back_unchanged(
        values in prop::collection::btree_map("[a-z.<&]{1,8}", "[\\x00-\\x7f表\u{85}\u{2028}]{0,12}|&#1;|\\]\\]>", 0..8)
    ) {
        let written = Settings::from_iter(values);
        let read = Settings::parse_xml(written.to_xml()).unwrap();
        prop_assert_eq!(pairs(&read), pairs(&written));
    }
}
