use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Whether `path` fits `pattern`, name by name.
fn fits(pattern: &str, path: &str) -> bool {
    let names: Vec<&str> = path.split('/').filter(|name| !name.is_empty()).collect();
    Glob::parse(pattern).unwrap().branches().iter().any(|branch| {
        branch.absolute == path.starts_with('/')
            && branch.steps.len() == names.len()
            && branch.steps.iter().zip(&names).all(|(step, name)| match step {
                GlobStep::Name(literal) => literal == name,
                GlobStep::Pattern(pattern) => pattern.matches(name),
            })
    })
}

#[test]
fn each_piece_of_syntax_matches_what_it_should() {
    let cases: &[(&str, &[&str], &[&str])] = &[
        ("a?c", &["abc", "a表c", "a\nc"], &["ac", "abbc", "a/c"]),
        ("*", &["a", ".hidden"], &["a/b", "/a"]),
        ("/**/c", &["/a/c"], &["/c", "/a/b/c"]),
        ("a.[c-ex]", &["a.c", "a.e", "a.x"], &["a.b", "a.-", "abc"]),
        ("[^a-c][!x]", &["dy"], &["ay", "dx"]),
        ("[]-][-a]", &["]-", "-a"], &["aa"]),
        (r"[\]\\]", &["]", r"\"], &["["]),
        ("/g/*/{1,2}", &["/g/a/1", "/g/b/2"], &["/g/a/12", "/g/a/3"]),
        ("a{,b,c{d,e*}}", &["a", "ab", "acd", "ace", "acexx"], &["ac", "abcd"]),
        ("{a/b,/c,d{e,f/g}}/z", &["a/b/z", "/c/z", "de/z", "df/g/z"], &["c/z", "df/z"]),
        (r"/h/log\*", &["/h/log*"], &["/h/log1"]),
        (r"{x/\*,y}", &["x/*"], &["x/a"]),
        ("a,b}+(c)|$^]", &["a,b}+(c)|$^]"], &["a"]),
    ];
    for (pattern, matching, others) in cases {
        matching.iter().for_each(|path| assert!(fits(pattern, path), "{pattern} should match {path}"));
        others.iter().for_each(|path| assert!(!fits(pattern, path), "{pattern} should not match {path}"));
    }
}

#[test]
fn bad_syntax_is_named() {
    let cases = [
        ("a[b", "unclosed character class"),
        ("[a/b]", "unclosed character class"),
        ("[]", "unclosed character class"),
        ("{a,b", "unclosed group"),
        ("a\\", "missing escaped character"),
        ("[z-a]", "runs backwards"),
    ];
    for (pattern, fault) in cases {
        let message = Glob::parse(pattern).unwrap_err().to_string();
        assert!(message.contains(fault), "{pattern}: {message}");
    }
}

#[test]
fn a_long_list_of_paths_expands_but_a_product_of_lists_is_refused() {
    let paths: Vec<String> = (0..20_000).map(|day| format!("/warehouse/events/day={day}")).collect();
    assert_eq!(Glob::parse(&format!("{{{}}}", paths.join(","))).unwrap().branches().len(), 20_000);
    assert!(Glob::parse(&"{a/,b/}".repeat(40)).unwrap_err().to_string().contains("too many paths"));
}

#[test]
fn patterns_that_defeat_backtracking_and_recursion_finish() {
    assert!(!fits(&format!("{}b", "*a{,a}".repeat(100)), &"a".repeat(255)));
    assert!(fits(&format!("{}a{}", "{".repeat(100_000), "}".repeat(100_000)), "a"));
}

/// A pattern, and every brace-free pattern that it stands for.
fn pattern_with_expansions() -> impl Strategy<Value = (String, Vec<String>)> {
    let plain = "[ab*?]{0,2}".prop_map(|text| (text.clone(), vec![text]));
    plain.prop_recursive(3, 12, 2, |inner| {
        (inner.clone(), inner, any::<bool>()).prop_map(|((left, lefts), (right, rights), either)| {
            if either {
                return (format!("{{{left},{right}}}"), [lefts, rights].concat());
            }
            (left + &right, lefts.iter().flat_map(|a| rights.iter().map(move |b| format!("{a}{b}"))).collect())
        })
    })
}

fn model_matches(pattern: &[u8], name: &[u8]) -> bool {
    match pattern {
        [] => name.is_empty(),
        [b'*', rest @ ..] => (0..=name.len()).any(|skipped| model_matches(rest, &name[skipped..])),
        [first, rest @ ..] => !name.is_empty() && [b'?', name[0]].contains(first) && model_matches(rest, &name[1..]),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2_000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn matching_agrees_with_a_backtracking_model((pattern, expansions) in pattern_with_expansions(), name in "[ab]{1,5}") {
        let expected = expansions.iter().any(|plain| model_matches(plain.as_bytes(), name.as_bytes()));
        prop_assert_eq!(fits(&pattern, &name), expected);
    }

    #[test]
    fn any_name_matches_itself_once_escaped(name in "[^/]{1,12}") {
        let pattern: String = name.chars().flat_map(|character| ['\\', character]).collect();
        prop_assert!(Glob::parse(&pattern).unwrap().is_literal());
        prop_assert!(fits(&pattern, &name));
    }

    #[test]
    fn any_text_parses_or_is_called_illegal(pattern in r"[\[\]{},*?\\/^!a-]{0,12}") {
        if let Err(error) = Glob::parse(&pattern) {
            prop_assert!(error.to_string().starts_with("Illegal file pattern: "));
        }
    }
}
