//! YAML as PyYAML's safe loader reads it (YAML 1.1), with line numbers and size limits.
//!
//! This sits on a parser's events because a serde reader sees neither lines nor the quoting that
//! tells `'010'` from `010`.

mod loader;
mod node;
mod scalar;
mod syntax;

pub use node::{Node, Pair, Value};
pub use scalar::Scalar;

use loader::Fault;
use model::error::Mistake;

/// How much text may be read again in all, while the slips in one file are mended.
const MAX_REREAD_BYTES: usize = 64 << 20;

/// The one document of a file; null if it has none.
pub fn parse(text: &str) -> Result<Node, Mistake> {
    let mut documents = parse_all(text)?.into_iter();
    let first = documents.next();
    if let Some(second) = documents.next() {
        return Err(second.mistake("a second YAML document; remove the `---` before it"));
    }
    Ok(first.unwrap_or(Node {
        line: 1,
        value: Value::Scalar("".into(), Scalar::Null),
        anchored: false,
    }))
}

pub fn parse_all(text: &str) -> Result<Vec<Node>, Mistake> {
    let mut text = text.replace("\r\n", "\n").replace('\r', "\n");
    syntax::refuse_control_characters(&text)?;
    let mut reread = 0;
    loop {
        let error = match loader::documents(&text) {
            Ok(documents) => return Ok(documents),
            Err(Fault::Content(mistake)) => return Err(mistake),
            Err(Fault::Syntax(error)) => error,
        };
        reread += text.len();
        if reread > MAX_REREAD_BYTES || !syntax::mend(&mut text, &error) {
            return Err(syntax::explain(&text, &error));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_resolve_as_in_yaml_1_1() {
        use Scalar::*;
        let text =
            "[000, 010, '010', 1_024, 1:30, 0x1f, -3, 1e3, 1.5e+3, 0o10, N, yes, off, None, ~]";
        let read: Vec<_> = parse(text)
            .unwrap()
            .list()
            .unwrap()
            .iter()
            .filter_map(Node::scalar)
            .collect();
        let numbers = [
            Int(0),
            Int(8),
            Text,
            Int(1024),
            Int(90),
            Int(31),
            Int(-3),
            Text,
            Float(1500.0),
            Text,
        ];
        assert_eq!(
            read,
            [&numbers[..], &[Text, Bool(true), Bool(false), Text, Null]].concat()
        );
    }

    #[test]
    fn the_last_key_wins_and_own_keys_beat_merged_ones() {
        let root =
            parse("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, x: 4, <<: [*a, *b]}").unwrap();
        let value = |key| root.get("c").unwrap().get(key).unwrap().int().unwrap();
        assert_eq!([value("x"), value("y"), value("z")], [4, 1, 2]);
    }

    #[test]
    fn aliases_count_towards_the_depth_limit() {
        let chain: String = (1..100)
            .map(|n| format!("- &a{n} [*a{}]\n", n - 1))
            .collect();
        assert!(
            parse(&format!("- &a0 []\n{chain}"))
                .unwrap_err()
                .message
                .contains("deeper")
        );
    }

    #[test]
    fn what_only_yaml_1_2_forbids_is_read() {
        let loose = [
            "a:\n  b: [\n'x y',\n-,\n1\n]\n  c: 2",
            "a:\n  b: [\"x\ny\", -, 1]# note\n  c: 2",
            "a:\r  b: [x y,\r\t-, 1\r  ]\r  c: '2'#note\r",
        ];
        for text in loose {
            let root = parse(text).unwrap();
            let a = root.get("a").unwrap();
            let items = a.get("b").unwrap().list().unwrap();
            let words: Vec<_> = items.iter().filter_map(Node::text).collect();
            assert_eq!(words, ["x y", "-", "1"], "{text}");
            let last = a.get("c").unwrap();
            assert_eq!(last.line, text.trim_end().split(['\r', '\n']).count());
        }
        assert!(parse("a:\n\tb: 1").is_err() && parse("a: [1,\nb: 2").is_err());
    }
}
