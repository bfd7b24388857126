//! Splitting a multipart body (RFC 2046) into its parts.

use memchr::memmem;

pub struct Part<'a> {
    /// The header lines. A part with no empty line after them has none, and is all content.
    pub head: &'a [u8],
    pub content: &'a [u8],
}

/// The parts between the delimiters, and what follows the last delimiter: `--` if the body is whole.
pub fn split<'a>(body: &'a [u8], boundary: &[u8]) -> (Vec<Part<'a>>, &'a [u8]) {
    let delimiter = [b"\r\n--", boundary].concat();
    // The first needs no line break if it opens the body.
    let first = body.strip_prefix(&delimiter[2..]).or_else(|| Some(cut(body, &delimiter)?.1));
    let (mut parts, mut rest) = (Vec::new(), first.unwrap_or_default());
    while let Some((bytes, after)) = cut(rest, &delimiter) {
        // With no content, the empty line may be the delimiter's own line break.
        let head_alone = || Some((bytes.strip_suffix(b"\r\n")?, &[][..]));
        let (head, content) = cut(bytes, b"\r\n\r\n").or_else(head_alone).unwrap_or((&[], bytes));
        parts.push(Part { head: head.trim_ascii_start(), content });
        rest = after;
    }
    (parts, rest)
}

/// What is before and after the first `mark`.
fn cut<'a>(bytes: &'a [u8], mark: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let at = memmem::find(bytes, mark)?;
    Some((&bytes[..at], &bytes[at + mark.len()..]))
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn parts_lie_between_delimiters() {
        for (body, expected, end) in [
            ("--b|A: 1||x||y|--b|B: 2|||--b--|", &[("A: 1", "x||y"), ("B: 2", "")][..], "--|"),
            ("preamble|--b|A: 1||x--b|--b--", &[("A: 1", "x--b")], "--"),
            ("--b|A: 1||--b|x|--b--", &[("A: 1", ""), ("", "|x")], "--"),
            ("--b|A: 1||cut short", &[], "|A: 1||cut short"),
            ("no delimiter", &[], ""),
        ] {
            let shown = |bytes| String::from_utf8_lossy(bytes).replace("\r\n", "|");
            let body = body.replace('|', "\r\n");
            let (parts, rest) = split(body.as_bytes(), b"b");
            let parts = Vec::from_iter(parts.iter().map(|it| (shown(it.head), shown(it.content))));
            let parts = Vec::from_iter(parts.iter().map(|(head, content)| (&**head, &**content)));
            assert_eq!((&*parts, &*shown(rest)), (expected, end), "{body:?}");
        }
    }
}
