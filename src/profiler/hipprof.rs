//! hipprof, from the DTK toolkit. Its output format is unknown to us, so its files are only kept.

use super::tracer::{HONOURS, Tracer};
use super::{Kind, Options, Yield};
use model::text;

pub(super) const KIND: Kind = Kind {
    name: "hipprof",
    honours: HONOURS,
    yields: Yield::Files,
    needs_wrapper: false,
    cure: "install the DTK toolkit",
    open: |kind, options| Tracer::open(kind, options, arguments),
};

fn arguments(options: &Options, dir: &str, session: &str) -> Vec<String> {
    let mut words = text::words(["--session", session]);
    if options.start_paused {
        words.push("--trace-off".into());
    }
    words.extend(text::words(
        "--hip-trace --rccl-trace --hsa-trace --group-stream --segment-size 50000".split(' '),
    ));
    words.extend(text::words(["-d", dir, "-o", &format!("{dir}/result")]));
    words
}
