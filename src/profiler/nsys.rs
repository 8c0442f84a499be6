//! NVIDIA Nsight Systems. Its timeline is kept for its own viewer.

use super::tracer::{HONOURS, Tracer};
use super::{Kind, Options, Yield};
use model::text;

pub(super) const KIND: Kind = Kind {
    name: "nsys",
    honours: HONOURS,
    yields: Yield::Files,
    needs_wrapper: false,
    cure: "install Nsight Systems from the CUDA toolkit",
    open: |kind, options| Tracer::open(kind, options, arguments),
};

fn arguments(options: &Options, dir: &str, _session: &str) -> Vec<String> {
    let mut words =
        text::words("profile -s none -t nvtx,cuda,osrt --force-overwrite true -o".split(' '));
    words.push(format!("{dir}/report"));
    if options.start_paused {
        words.extend(text::words([
            "--capture-range=cudaProfilerApi",
            "--capture-range-end=stop",
        ]));
    }
    words
}
