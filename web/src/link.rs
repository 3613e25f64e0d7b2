//! Between paths and URLs. Each name is percent-encoded exactly once, and decoded exactly once.

use std::fmt::Display;

use axum::http::Uri;
use howdah_client::{DfsPath, Error};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// All but the characters that mean nothing special in a path, a query or a header's parameter.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const ENCODED_IN_PATHS: &AsciiSet = &ENCODED.remove(b'/');

pub(crate) fn encode(text: &str) -> impl Display {
    utf8_percent_encode(text, ENCODED)
}

pub(crate) fn encode_path(path: &DfsPath) -> impl Display {
    utf8_percent_encode(path.as_str(), ENCODED_IN_PATHS)
}

/// The page of a file or directory.
pub(crate) fn browse(path: &DfsPath) -> String {
    format!("/files{}", encode_path(path))
}

pub(crate) fn download(path: &DfsPath) -> String {
    format!("/download{}", encode_path(path))
}

/// The path that follows the first segment of a link.
pub(crate) fn path_in(uri: &Uri) -> Result<DfsPath, Error> {
    let encoded = uri.path().splitn(3, '/').nth(2).unwrap_or_default();
    let text = percent_decode_str(encoded).decode_utf8();
    Ok(DfsPath::root().resolve(&text.map_err(|_| Error::Invalid("A path must be valid UTF-8".to_owned()))?)?)
}

/// The directories above `path`, from the root down.
pub(crate) fn ancestors(path: &DfsPath) -> Vec<DfsPath> {
    let mut ancestors: Vec<_> = std::iter::successors(path.parent(), DfsPath::parent).collect();
    ancestors.reverse();
    ancestors
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_link_leads_back_to_its_path(text in r#"(/(%2[05Ff]|[%+#?&"'<>\\ \n\x00]|[^/:.]){1,6}){1,3}"#) {
            let path = DfsPath::new(text).unwrap();
            for link in [browse(&path), download(&path)] {
                prop_assert!(link.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/%-._~".contains(&byte)));
                prop_assert_eq!(&path_in(&link.parse().unwrap()).unwrap(), &path);
            }
        }
    }
}
