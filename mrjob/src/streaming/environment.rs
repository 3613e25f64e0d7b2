//! The variables that a command gets: every setting, and then those of `-cmdenv`.

use std::collections::BTreeMap;

use anyhow::Result;
use howdah_wire::settings::{Settings, former_names};

/// The `NAME=value` pairs of `-cmdenv`, with spaces between them.
pub(super) const ADDED_VARIABLES: &str = "stream.addenvironment";
/// Linux starts no program that has a longer `NAME=value`. A job's list of inputs can be longer.
const VARIABLE_BYTES_MAX: usize = (128 << 10) - 1;

pub(super) fn variables(settings: &Settings) -> Result<BTreeMap<String, String>> {
    let characters_max = usize::try_from(settings.number("stream.jobconf.truncate.limit", -1_i64)?);
    let mut variables = BTreeMap::new();
    for (key, _) in settings.iter() {
        let value: String =
            settings.get(key).unwrap_or_default().chars().take(characters_max.unwrap_or(usize::MAX)).collect();
        for name in former_names(key).map(variable_name).chain([variable_name(key)]) {
            variables.insert(name, value.clone());
        }
    }
    variables.extend(parse_added(&settings.get(ADDED_VARIABLES).unwrap_or_default()));
    variables.retain(|name, value| name.len() + 1 + value.len() <= VARIABLE_BYTES_MAX && !value.contains('\0'));
    Ok(variables)
}

fn variable_name(key: &str) -> String {
    key.replace(|character: char| !character.is_ascii_alphanumeric(), "_")
}

/// The name and value, if `word` starts a variable.
pub(super) fn parse_variable(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| name.starts_with(|first: char| first.is_alphabetic() || first == '_'))
}

/// A word that starts no variable continues the one before it. Hadoop drops such words without a sign.
fn parse_added(pairs: &str) -> Vec<(String, String)> {
    let mut variables: Vec<(String, String)> = Vec::new();
    for word in pairs.split(' ') {
        if let Some((name, value)) = parse_variable(word) {
            variables.push((name.to_owned(), value.to_owned()));
        } else if let Some((_, value)) = variables.last_mut() {
            value.extend([" ", word]);
        }
    }
    variables
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_come_under_all_their_names_and_cmdenv_outranks_them() {
        let huge = "x".repeat(VARIABLE_BYTES_MAX);
        let mut settings = Settings::from_iter([
            ("mapreduce.map.input.file", "/in/${my-day}"),
            ("my-day", "05"),
            ("huge", &huge),
            (ADDED_VARIABLES, "A= my_day=a=b OPTIONS=-x  -y=1"),
        ]);
        let found = variables(&settings).unwrap();
        let names = ["mapreduce_map_input_file", "map_input_file", "A", "my_day", "OPTIONS"];
        assert_eq!(names.map(|name| &found[name]), ["/in/05", "/in/05", "", "a=b", "-x  -y=1"]);
        assert!(!found.contains_key("huge"));
        settings.set("stream.jobconf.truncate.limit", 2);
        let found = variables(&settings).unwrap();
        assert_eq!([&found["huge"], &found["my_day"]], ["xx", "a=b"]);
    }
}
