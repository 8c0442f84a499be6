//! Fuzzes the parser that `PARSER` names. Now and then an input starts again from its valid example.
#![no_main]

use gemmprof::fuzz::PARSERS;
use std::sync::LazyLock;

static CHOSEN: LazyLock<(&str, fn(&str))> = LazyLock::new(|| {
    let wanted = std::env::var("PARSER").unwrap_or_default();
    let known = PARSERS.into_iter().find(|(name, ..)| *name == wanted);
    let (_, valid, parse) = known
        .unwrap_or_else(|| panic!("set PARSER to one of {:?}", PARSERS.map(|(name, ..)| name)));
    (valid, parse)
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| CHOSEN.1(&String::from_utf8_lossy(bytes)));

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    let valid = CHOSEN.0.as_bytes();
    if seed % 64 == 0 && valid.len() <= most {
        data[..valid.len()].copy_from_slice(valid);
        return libfuzzer_sys::fuzzer_mutate(data, valid.len(), most);
    }
    libfuzzer_sys::fuzzer_mutate(data, size, most)
});
