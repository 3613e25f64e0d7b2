//! Hadoop Streaming's command line, and the settings that its `StreamJob` makes of it. No I/O.
//!
//! Options come in any order. One that takes a single value keeps its first, as on Hadoop.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use howdah_formats::Writable;
use howdah_wire::settings::{DEFAULT_FS, GenericOptions, Settings};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{
    INPUT_FORMAT, MAP_OUTPUT_CLASSES, MAP_RUNNER, OUTPUT_CLASSES,
    environment::{ADDED_VARIABLES, parse_variable},
    needs_jvm,
    protocol::{IO_PACKAGE, Protocol},
    shuffle_key::PARTITIONER,
    step::{COMBINER, MAPPER, REDUCER, Role},
};
use crate::plan::REDUCES;

const FLAGS: [&str; 4] = ["lazyOutput", "background", "verbose", "debug"];
/// Each takes every word up to the next option.
const LISTS: [&str; 4] = ["input", "file", "cacheFile", "cacheArchive"];
#[rustfmt::skip]
const SINGLES: [&str; 20] = [
    "output", "mapper", "combiner", "reducer", "numReduceTasks", "partitioner", "inputformat", "outputformat",
    "inputreader", "io", "cmdenv", "files", "archives", "libjars", "jobconf", "dfs", "jt", "additionalconfspec",
    "mapdebug", "reducedebug",
];
/// Options that add to a list of Hadoop's.
const SHIPPED: [(&str, &str); 6] = [
    ("files", "tmpfiles"),
    ("file", "tmpfiles"),
    ("archives", "tmparchives"),
    ("libjars", "tmpjars"),
    ("cacheFile", "mapreduce.job.cache.files"),
    ("cacheArchive", "mapreduce.job.cache.archives"),
];
/// Options that only set one setting. Hadoop has not run the debug scripts since it moved to YARN.
const COPIED: [(&str, &str); 9] = [
    ("dfs", DEFAULT_FS),
    ("jt", "yarn.resourcemanager.address"),
    ("partitioner", PARTITIONER),
    ("mapdebug", "mapreduce.map.debug.script"),
    ("reducedebug", "mapreduce.reduce.debug.script"),
    ("io", "stream.map.input"),
    ("io", "stream.map.output"),
    ("io", "stream.reduce.input"),
    ("io", "stream.reduce.output"),
];
const PACKAGE: &str = "org.apache.hadoop.mapred.";
/// What Java's `URLEncoder` escapes. It also turns a space into a plus.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'*').remove(b'_').remove(b' ');

/// Each option's name, once for each of its values.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Arguments(Vec<(&'static str, String)>);

impl Arguments {
    /// The generic options `-D`, `-fs` and `-conf` have been taken out of `words`.
    pub(super) fn parse(words: &[String]) -> Result<Self> {
        let mut options = Vec::new();
        let mut words = words.iter().peekable();
        while let Some(word) = words.next() {
            let name = option_name(word).ok_or_else(|| unexpected(word))?;
            if FLAGS.contains(&name) {
                options.push((name, String::new()));
                continue;
            }
            let first = words.next_if(|word| option_name(word).is_none());
            options.push((name, unquote(first.ok_or_else(|| anyhow!("{word} must be followed by a value"))?)));
            while let Some(more) = words.next_if(|word| LISTS.contains(&name) && !word.starts_with('-')) {
                options.push((name, unquote(more)));
            }
        }
        let arguments = Self(options);
        ensure!(arguments.has("input") && arguments.has("output"), "streaming needs -input and -output");
        Ok(arguments)
    }

    pub(super) fn all(&self, option: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(name, _)| *name == option).map(|(_, value)| &**value)
    }

    pub(super) fn first(&self, option: &str) -> Option<&str> {
        self.all(option).next()
    }

    pub(super) fn has(&self, option: &str) -> bool {
        self.first(option).is_some()
    }

    /// Adds all that the arguments say, but for the input and output paths.
    pub(super) fn apply(&self, settings: &mut Settings) -> Result<()> {
        if let Some(reader) = self.first("inputreader") {
            bail!("{}; try -D textinputformat.record.delimiter=TEXT", needs_jvm(reader));
        }
        for pair in self.all("jobconf") {
            let definition = GenericOptions::parse_definition(pair);
            settings.extend([definition.ok_or_else(|| anyhow!("-jobconf needs key=value, not {pair:?}"))?]);
        }
        settings.extend(COPIED.iter().filter_map(|(option, key)| Some((key, self.first(option)?))));
        for (option, key) in SHIPPED.into_iter().filter(|(option, _)| self.has(option)) {
            let entries: Vec<_> = settings.raw(key).into_iter().chain(self.all(option)).collect();
            settings.set(key, entries.join(","));
        }
        if let Some(pair) = self.all("cmdenv").find(|pair| parse_variable(pair).is_none()) {
            bail!("-cmdenv needs NAME=value, not {pair:?}");
        }
        let variables: Vec<_> = ["HADOOP_ROOT_LOGGER="].into_iter().chain(self.all("cmdenv")).collect();
        settings.set(ADDED_VARIABLES, variables.join(" "));
        self.apply_formats(settings);
        self.apply_steps(settings)?;
        for side in ["map", "reduce"] {
            apply_protocols(settings, side)?;
        }
        Ok(())
    }

    fn apply_formats(&self, settings: &mut Settings) {
        let format = |option, default: &str| match self.first(option).unwrap_or(default) {
            class if class.contains('.') => class.to_owned(),
            name @ ("NLineInputFormat" | "NullOutputFormat") => format!("{PACKAGE}lib.{name}"),
            name => format!("{PACKAGE}{name}"),
        };
        settings.set(INPUT_FORMAT, format("inputformat", "TextInputFormat"));
        let [plain, lazy] = ["mapred.output.format.class", "mapreduce.output.lazyoutputformat.outputformat"];
        if self.has("lazyOutput") {
            settings.set(plain, format!("{PACKAGE}lib.LazyOutputFormat"));
        }
        settings.set(if self.has("lazyOutput") { lazy } else { plain }, format("outputformat", "TextOutputFormat"));
        settings.extend([("mapred.mapper.new-api", false), ("mapred.reducer.new-api", false)]);
    }

    fn apply_steps(&self, settings: &mut Settings) -> Result<()> {
        if let Some(count) = self.first("numReduceTasks") {
            let count: u32 = count.parse().map_err(|_| anyhow!("-numReduceTasks needs a number, not {count:?}"))?;
            settings.set(REDUCES, count);
        }
        let reduces = if self.first("reducer") == Some("NONE") { 0 } else { settings.number(REDUCES, 1_u32)? };
        settings.set(REDUCES, reduces);
        if self.apply_step(settings, &MAPPER) {
            settings.extend([MAP_RUNNER]);
        }
        self.apply_step(settings, &COMBINER);
        match self.first("reducer").filter(|_| reduces > 0) {
            Some(name) if name.eq_ignore_ascii_case("aggregate") => {
                settings.set(COMBINER.class_key, format!("{PACKAGE}lib.aggregate.ValueAggregatorCombiner"));
                settings.set(REDUCER.class_key, format!("{PACKAGE}lib.aggregate.ValueAggregatorReducer"));
            }
            Some(_) => _ = self.apply_step(settings, &REDUCER),
            None => {}
        }
        Ok(())
    }

    /// Returns whether the step is a command.
    fn apply_step(&self, settings: &mut Settings, role: &Role) -> bool {
        let Some(text) = self.first(role.name) else { return false };
        if text.starts_with("org.apache.hadoop.") {
            settings.set(role.class_key, text);
            return false;
        }
        // A program that `-file` ships may be named by its local path.
        let (program, rest) = text.split_at(text.find(' ').unwrap_or(text.len()));
        let absolute = |path: &str| std::path::absolute(path).ok();
        let is_shipped = self.all("file").any(|file| absolute(file) == absolute(program));
        let name = Path::new(program).file_name().and_then(|name| name.to_str()).filter(|_| is_shipped);
        let encoded = utf8_percent_encode(&[name.unwrap_or(program), rest].concat(), ESCAPED).to_string();
        settings.set(role.class_key, role.pipe_class);
        settings.set(role.command_key, encoded.replace(' ', "+"));
        true
    }
}

/// Names the classes that write to and read from one side's commands, and those of the records that come out.
fn apply_protocols(settings: &mut Settings, side: &str) -> Result<()> {
    for (direction, key, suffix) in [("input", "writer", "InputWriter"), ("output", "reader", "OutputReader")] {
        let setting = format!("stream.{side}.{direction}");
        let find = |name: &str| {
            ["Text", "KeyOnlyText", "RawBytes", "TypedBytes"].into_iter().find(|known| known.eq_ignore_ascii_case(name))
        };
        let name = settings.parsed(&setting, "text, keyonlytext or rawbytes", find)?.unwrap_or("Text");
        settings.set(format!("{setting}.{key}.class"), format!("{IO_PACKAGE}{name}{suffix}"));
    }
    let role = if side == "map" { MAPPER } else { REDUCER };
    if settings.raw(role.class_key) == Some(role.pipe_class) || settings.raw(&format!("stream.{side}.output")).is_some()
    {
        let classes = Protocol::of_output(settings, side)?.classes().map(Writable::class);
        if side == "map" {
            settings.extend(MAP_OUTPUT_CLASSES.iter().zip(&classes));
        }
        if side == "reduce" || settings.raw(REDUCES) == Some("0") {
            settings.extend(OUTPUT_CLASSES.iter().zip(&classes));
        }
    }
    Ok(())
}

fn option_name(word: &str) -> Option<&'static str> {
    let name = word.strip_prefix("--").or(word.strip_prefix('-'))?;
    FLAGS.into_iter().chain(LISTS).chain(SINGLES).find(|known| *known == name)
}

fn unexpected(word: &str) -> anyhow::Error {
    let mut known = FLAGS.into_iter().chain(LISTS).chain(SINGLES);
    match known.find(|known| known.eq_ignore_ascii_case(word.trim_start_matches(['-', '–', '—']))) {
        Some(known) => anyhow!("There is no option {word:?}, but there is -{known}"),
        None if word.starts_with('-') => anyhow!("There is no option {word:?} (a command's own go inside its quotes)"),
        None => anyhow!("{word:?} follows no option (quote a command that has arguments; join -files with commas)"),
    }
}

/// Hadoop's parser drops double quotes around a whole value, and scripts that were written for it depend on that.
fn unquote(word: &str) -> String {
    let inner = word.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.filter(|inner| !inner.contains('"')).unwrap_or(word).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(line: &str) -> Result<Settings> {
        let words: Vec<_> = line.split(' ').map(|word| word.replace('_', " ")).collect();
        let mut settings = Settings::default();
        Arguments::parse(&words)?.apply(&mut settings)?;
        Ok(settings)
    }

    #[test]
    fn options_come_in_any_order_and_lists_add_up() {
        let line = "-mapper \"./bin/m_+é\" -file bin/m r --output o -files a,b -input i j -mapper second -files c#d";
        let settings = settings(line).unwrap();
        assert_eq!(settings.raw("tmpfiles"), Some("a,b,c#d,bin/m,r"));
        assert_eq!(settings.raw(MAPPER.command_key), Some("m+%2B%C3%A9"));
    }

    #[test]
    fn mistakes_are_named() {
        for (line, cause) in [
            ("-input i", "needs -input and -output"),
            ("-input -output o", "-input must be followed by a value"),
            ("-input i -output o -mapper python3 m.py", "\"m.py\" follows no option"),
            ("-input i -output o -mapper wc -l", "inside its quotes"),
            ("-input i -output o –mapper cat", "but there is -mapper"),
            ("-input i -output o -numreducetasks 2", "but there is -numReduceTasks"),
            ("-input i -output o -numReduceTasks -1", "needs a number"),
            ("-input i -output o -cmdenv A", "NAME=value"),
            ("-input i -output o -io json", "must be text, keyonlytext or rawbytes"),
            ("-input i -output o -io typedbytes", "TypedBytesOutputReader is a Java class"),
            ("-input i -output o -inputreader StreamXmlRecordReader,begin=a", "JVM"),
        ] {
            let error = settings(line).unwrap_err().to_string();
            assert!(error.contains(cause), "{line}: {error}");
        }
    }
}
