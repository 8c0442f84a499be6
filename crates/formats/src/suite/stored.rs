//! What a suite that was stored with an earlier release may say, in today's words.

use super::field;
use super::sweep::{Key, Sweep};
use model::error::Mistake;
use model::problem::Fields;
use model::text;
use model::timing::Mode;

/// The flags of `gemmprof gemm` that `args` could hand to the harness, and the field for each.
const FLAGS: [(&str, &str); 5] = [
    ("warmup", "numWarmUp"),
    ("launches", "numInner"),
    ("threads", "threads"),
    ("tolerance", "tolerance"),
    ("nocheck", "noCheck"),
];

/// Gives `queued` problems the nearest mode that there is, and returns a note if there were any.
pub(super) fn replace_queued<'a>(sweeps: impl Iterator<Item = &'a mut Sweep>) -> Option<String> {
    let modes = sweeps.filter_map(|sweep| sweep.fields.get_mut(&Key::Known("timing")));
    let mut note = None;
    for mode in modes.flatten() {
        if *mode == Mode::Queued.to_string() {
            *mode = Mode::Warm.to_string();
            note = Some("`timing: queued` is taken as `warm`, whose times leave out the host's cost and do not compare with queued ones".into());
        }
    }
    note
}

/// The fields that say what these `args` said to the built-in client or to a kernel file.
pub(super) fn args_as_fields(args: &[String], line: usize) -> Result<Fields, Mistake> {
    let (mut words, mut fields) = (args.iter(), Fields::new());
    while let Some(word) = words.next() {
        let (flag, value) = word.split_once('=').unwrap_or((word, ""));
        let is_it =
            |(known, _): &(&str, &str)| flag.starts_with("--") && field::fold(flag) == *known;
        let Some((_, name)) = FLAGS.into_iter().find(is_it) else {
            let message = format!(
                "`args` has `{}`, but the built-in client and kernel files take no `args`; remove it, or say it with a \
                 field, such as `timing`, `bias` or `compile_args`",
                text::clip(word, 60)
            );
            return Err(Mistake::new(line, message));
        };
        let value = match (name, value) {
            ("noCheck", _) => "true",
            (_, "") => words.next().map_or("", String::as_str),
            _ => value,
        };
        fields.insert(name.into(), field::value(name, value, line)?);
        if name == "numInner" {
            fields.insert("numOuter".into(), "1".into());
        }
    }
    Ok(fields)
}
