//! The parameters of a Python kernel, to which a suite may give values by fields of the same names.

use regex::Regex;
use std::path::Path;

/// Those of `function` and of its `prepare`. `None` where they cannot be told without running the file.
pub(super) fn of(file: &Path, function: &str) -> Option<Vec<String>> {
    named_in(&system::files::read_text(file).ok()?, function)
}

fn named_in(source: &str, function: &str) -> Option<Vec<String>> {
    let pattern = |text: &str| Regex::new(text).expect("a function's name is an identifier");
    let source = pattern(r"#.*").replace_all(source, "");
    let list = |name: &str| {
        let header = pattern(&format!(r"(?ms)^def {name}\s*\((.*?)\)\s*(?:->|:)"));
        Some(header.captures(&source)?[1].to_owned())
    };
    let lists = [
        list(function)?,
        list(&format!("{function}_prepare"))
            .or_else(|| list("prepare"))
            .unwrap_or_default(),
    ];
    let lists = lists.join(",");
    let names = pattern(r"(?:^|,)\s*(\w+)");
    Some(
        names
            .captures_iter(&lists)
            .map(|found| found[1].to_owned())
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_are_read_from_the_function_and_its_prepare_alone() {
        let source = "TILE = 4\ndef inner(x, DEPTH): pass\ndef prepare(b, SHUFFLE=(1)): pass\n\
                      def gemm(\n    a: Tensor,  # rows, mostly\n    b, *, BLOCK_M: int = 64,\n) -> None: pass\nfast = gemm";
        assert_eq!(
            named_in(source, "gemm").unwrap(),
            ["a", "b", "BLOCK_M", "b", "SHUFFLE"]
        );
        assert_eq!(named_in(source, "fast"), None);
    }
}
