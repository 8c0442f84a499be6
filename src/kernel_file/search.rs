//! The ingredients of a compilation that the compiler does not report: files of flags, linker scripts, and the files
//! that it would now find ahead of those that it read. A file too many costs at worst one compilation.

use super::compiler::Variant;
use model::secrets;
use regex::bytes::regex;
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use system::files;
use system::ingredients::{Ingredients, is_installed};

/// Flags whose path may follow with nothing between.
const JOINED_FLAGS: [&str; 9] = [
    "@",
    "-B",
    "-I",
    "-L",
    "-T",
    "-idirafter",
    "-include",
    "-iquote",
    "-isystem",
];
/// Flags that name a file of more flags, as `@` does.
const FILE_OF_FLAGS: [&str; 3] = ["-optf", "--options-file", "--config"];

/// What a variant's words lead to.
pub(super) struct Search<'a> {
    variant: &'a Variant,
    files: BTreeSet<PathBuf>,
    /// Any of them may be searched for headers or libraries.
    dirs: BTreeSet<PathBuf>,
}

impl<'a> Search<'a> {
    pub fn of(variant: &'a Variant) -> Self {
        let mut search = Self {
            variant,
            files: variant.compiler.helpers().into_iter().collect(),
            dirs: BTreeSet::from([variant.dir.clone()]),
        };
        search.files.insert(variant.source.clone());
        search.follow(&Vec::from_iter(
            variant.words().map(|word| secrets::reveal(word)),
        ));
        search
    }

    fn follow(&mut self, words: &[String]) {
        let mut names_flags = false;
        for word in words {
            // A path may hold one of the marks that also part a flag from its value.
            let after_mark = word
                .match_indices([',', '='])
                .map(|(at, _)| &word[at + 1..]);
            for whole in after_mark.chain([word.as_str()]) {
                self.add(whole, names_flags);
            }
            for piece in word.split([',', '=', ':', ' ']) {
                self.add(piece, names_flags);
                names_flags = FILE_OF_FLAGS.contains(&piece);
            }
        }
    }

    fn add(&mut self, word: &str, names_flags: bool) {
        let after_flag = JOINED_FLAGS.iter().find_map(|flag| word.strip_prefix(flag));
        let path = self.variant.dir.join(after_flag.unwrap_or(word));
        if path.is_dir() {
            self.dirs.insert(path);
        } else if path.is_file()
            && self.files.insert(path.clone())
            && (names_flags || word.starts_with('@'))
        {
            let text = files::read_text(&path).unwrap_or_default();
            let unquoted = || model::text::words(text.split_whitespace());
            self.follow(&shlex::split(&text).unwrap_or_else(unquoted));
        }
    }

    /// Every place where a file could be that the user's sources ask for behind the preprocessor's back.
    pub fn unreported(&self, sources: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
        let asks =
            regex!(r#"(?-u)(?:\.incbin|\.include|__has_include\w*\s*\()\s*\\?["<]([^">\\\n]+)"#);
        let mut places = BTreeSet::new();
        for source in sources.iter().filter(|source| !is_installed(source)) {
            for found in asks.captures_iter(&std::fs::read(source).unwrap_or_default()) {
                let name = String::from_utf8_lossy(&found[1]);
                let dirs = self
                    .dirs
                    .iter()
                    .map(PathBuf::as_path)
                    .chain(source.parent());
                places.extend(dirs.map(|dir| dir.join(&*name)));
            }
        }
        places
    }

    /// All that went into a compilation which `read` these files, as it is now.
    pub fn ingredients(&self, read: &BTreeSet<PathBuf>) -> Ingredients {
        Ingredients::of(read.iter().chain(&self.files).chain(&self.namesakes(read)))
    }

    /// The files that some searched directory has under a name by which one of `read` may have been asked for.
    fn namesakes(&self, read: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
        // A header is first looked for beside the file that includes it.
        let own = read.iter().filter(|file| !is_installed(file));
        let mut dirs = BTreeSet::from_iter(own.filter_map(|file| file.parent()));
        dirs.extend(self.dirs.iter().map(PathBuf::as_path));
        let mut having: HashMap<OsString, Vec<&Path>> = HashMap::new();
        for dir in dirs {
            for entry in std::fs::read_dir(dir).into_iter().flatten().flatten() {
                having.entry(entry.file_name()).or_default().push(dir);
            }
        }
        let mut found = Vec::new();
        for file in read.iter().flat_map(|file| with_other_linkage(file)) {
            let mut rest = file.iter();
            while let (name, Some(first)) = (rest.as_path(), rest.next()) {
                let dirs = having.get(first).into_iter().flatten();
                found.extend(dirs.map(|dir| dir.join(name)).filter(|path| path.is_file()));
            }
        }
        found
    }
}

/// `-lname` finds a shared library or a static one.
fn with_other_linkage(file: &Path) -> Vec<PathBuf> {
    match file.extension() {
        Some(end) if end == "a" || end == "so" => {
            ["a", "so"].map(|end| file.with_extension(end)).into()
        }
        _ => vec![file.into()],
    }
}
