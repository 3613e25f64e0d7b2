//! Globs: any text parses or is refused, and what parses obeys the laws of escapes and braces.

#![no_main]

use howdah_client::{Glob, GlobStep, NamePattern};

libfuzzer_sys::fuzz_target!(|input: (&str, &str, &str)| {
    let (first, second, name) = input;
    for step in Glob::parse(first).iter().flat_map(Glob::branches).flat_map(|branch| &branch.steps).take(100) {
        match step {
            GlobStep::Name(plain) => assert!(!plain.is_empty() && !plain.contains('/')),
            GlobStep::Pattern(pattern) => _ = pattern.matches(name),
        }
    }

    let matches = |pattern: &str| NamePattern::parse(pattern).ok().map(|pattern| pattern.matches(name));
    if !name.contains('/') {
        assert_eq!(matches(&name.chars().flat_map(|letter| ['\\', letter]).collect::<String>()), Some(true));
    }
    // Outside a group these two are plain characters, and inside they are not.
    if let (Some(one), Some(other)) = (matches(first), matches(second))
        && ![first, second].concat().contains([',', '}'])
    {
        assert_eq!(matches(&format!("{{{first},{{{second}}}}}")), Some(one || other));
    }
});
