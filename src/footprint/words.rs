//! The words of a command or a file that may name other files. No language is parsed: a word too many costs at worst
//! one more measurement, and one too few leaves a stale result.

use super::kind::Kind;
use regex::bytes::Regex;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;
use system::ingredients::Stamp;

/// A word that ends in one of these is only the start of a name, as in `./bench_$1` or `kernels/*.py`.
pub(super) const UNFINISHED: [char; 3] = ['$', '*', '{'];
const MOST_READ_BYTES: u64 = 4 << 20;
const LONGEST_WORD: usize = 1024;
/// Programs that read a file which nobody names.
const IMPLIED: [(&str, &str); 4] = [
    ("make", "Makefile"),
    ("make", "makefile"),
    ("make", "GNUmakefile"),
    ("ninja", "build.ninja"),
];

static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)[\w./+@\x80-\xff-]+[$*{]?"));
/// A name with spaces in it stands in quotation marks.
static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?-u)"([^"\n]+)"|'([^'\n]+)'"#));
/// What a compiler or a redirection writes to.
static TARGET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?-u)(?:-o["', ]|>)["' ]*([\w./+@-]+)"#));

#[derive(Default, Clone, PartialEq, Eq, Hash)]
pub(super) struct Words {
    pub names: BTreeSet<String>,
    /// The names, without their directories, of the files that the text seems to write.
    pub targets: BTreeSet<String>,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

impl Words {
    /// The words of a command, or the values of variables. Each may be a name, or a script that holds names.
    pub fn of_arguments(arguments: &[String]) -> Self {
        let mut words = Self::of_text(arguments.join(" ").as_bytes());
        for argument in arguments {
            words.add(argument);
            // In a file, a lone dot is far more often something else.
            if argument.split(['=', ':']).any(|part| part == ".") {
                words.add("./");
            }
            if let Some((_, value)) = argument.split_once('=')
                && value.contains(' ')
            {
                words.add(value);
            }
        }
        words
    }

    /// Takes over those of `other`'s names that pass the test, and counts them.
    pub fn take_from(&mut self, other: &mut Self, test: impl FnMut(&String) -> bool) -> usize {
        let before = self.names.len();
        for name in other.names.extract_if(.., test) {
            let file = system::files::name(Path::new(&name));
            self.targets.extend(other.targets.take(&file));
            self.names.insert(name);
        }
        self.names.len() - before
    }

    pub fn of_file(path: &Path) -> Self {
        if Stamp::of(path).is_none_or(|stamp| stamp.bytes > MOST_READ_BYTES) {
            return Self::default();
        }
        let bytes = std::fs::read(path).unwrap_or_default();
        if Kind::of(path) != Kind::Binary {
            return Self::of_text(&bytes);
        }
        // Machine code is full of short words by chance. What a program opens has a directory or an extension.
        let mut words = Self::default();
        for found in NAME.find_iter(&bytes).filter(|found| found.len() > 3) {
            if let Ok(name) = str::from_utf8(found.as_bytes())
                && name.contains(['.', '/'])
                && !name.ends_with(UNFINISHED)
            {
                words.add(name);
            }
        }
        words
    }

    fn of_text(text: &[u8]) -> Self {
        let mut words = Self::default();
        for found in NAME.find_iter(text) {
            words.add_with_parts(&String::from_utf8_lossy(found.as_bytes()));
        }
        for found in QUOTED.captures_iter(text) {
            let (_, [inside]) = found.extract();
            if inside.contains(&b' ') {
                words.add(&String::from_utf8_lossy(inside));
            }
        }
        for found in TARGET.captures_iter(text) {
            let path = String::from_utf8_lossy(&found[1]);
            words.targets.insert(system::files::name(Path::new(&*path)));
        }
        words
    }

    fn add_with_parts(&mut self, word: &str) {
        let word = match word.strip_suffix(UNFINISHED) {
            // The `k*` of `k*lda` is arithmetic.
            Some(start) if !start.ends_with(['/', '_', '-', '.']) => start,
            _ => word,
        };
        self.add(word);
        // The first part of `$HERE/bench` is not known, and the rest is likely to be near.
        if let Some((_, rest)) = word.split_once('/') {
            self.add(rest);
        }
        // As in `-Iinclude` and `-mbench`.
        if let Some(value) = word.strip_prefix('-').and_then(|flag| flag.get(1..)) {
            self.add(value);
        }
        for (_, file) in IMPLIED.iter().filter(|(program, _)| *program == word) {
            self.add(file);
        }
    }

    fn add(&mut self, word: &str) {
        let could_be_name =
            word.contains(char::is_alphabetic) || word == ".." || word.starts_with("./");
        if could_be_name && word.len() <= LONGEST_WORD && !word.contains('\0') {
            self.names.insert(word.to_owned());
        }
    }
}
