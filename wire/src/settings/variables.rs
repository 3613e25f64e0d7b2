//! Expansion of `${name}` in values.
//!
//! As in Hadoop, the innermost first reference is replaced until none is left or one is unbound, and a value that
//! refers to itself stays as written.

use std::ops::Range;

/// Hadoop's limit on the replacements in one value. It also bounds how far a value can grow.
const REPLACEMENTS_MAX: usize = 20;

pub(super) fn expand(written: &str, lookup: impl Fn(&str) -> Option<String>) -> String {
    let mut text = written.to_owned();
    for _ in 0..=REPLACEMENTS_MAX {
        let Some(reference) = first_reference(&text) else { return text };
        let Some(value) = lookup(&text[reference.start + 2..reference.end - 1]) else { return text };
        if value.contains(&text[reference.clone()]) {
            break;
        }
        text.replace_range(reference, &value);
    }
    written.to_owned()
}

/// Finds `${name}`, where the name is not empty and holds no space or dollar sign.
fn first_reference(text: &str) -> Option<Range<usize>> {
    text.match_indices("${").find_map(|(start, _)| {
        let rest = &text[start + 2..];
        let length = rest.find(['}', ' ', '$'])?;
        (length > 0 && rest[length..].starts_with('}')).then_some(start..start + length + 3)
    })
}

/// The variables that a process brings along: its environment, and the Java properties that settings commonly use.
pub(super) fn of_process(name: &str) -> Option<String> {
    match name {
        "user.name" => Some(super::system_user_name()),
        "user.home" => std::env::home_dir()?.into_os_string().into_string().ok(),
        "user.dir" => std::env::current_dir().ok()?.into_os_string().into_string().ok(),
        "java.io.tmpdir" => Some("/tmp".to_owned()),
        _ => of_environment(name.strip_prefix("env.")?, |name| std::env::var(name).ok()),
    }
}

/// Reads `NAME`, `NAME-default` (used if unset) or `NAME:-default` (used if unset or empty).
fn of_environment(expression: &str, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let Some((name, default)) = expression.split_once('-') else { return variable(expression) };
    let value = match name.strip_suffix(':') {
        Some(name) => variable(name).filter(|value| !value.is_empty()),
        None => variable(name),
    };
    value.or_else(|| Some(default.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn environment_defaults_follow_the_shell() {
        let variable =
            |name: &str| Some([("SET", "x"), ("EMPTY", "")].iter().find(|pair| pair.0 == name)?.1.to_owned());
        let cases = [("SET", "x"), ("SET:-d", "x"), ("EMPTY-d", ""), ("EMPTY:-d", "d"), ("UNSET-a-b", "a-b")];
        for (expression, expected) in cases {
            assert_eq!(of_environment(expression, variable).as_deref(), Some(expected), "{expression}");
        }
        assert_eq!(of_environment("UNSET", variable), None);
    }
}
