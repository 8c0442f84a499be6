//! Our number formats, held against ml_dtypes.

use crate::support::{Sandbox, has_module};
use model::number::Format;

const FORMATS: [(Format, &str); 12] = [
    (Format::Half, "float16"),
    (Format::Bf16, "bfloat16"),
    (Format::E4m3, "float8_e4m3fn"),
    (Format::E5m2, "float8_e5m2"),
    (Format::E4m3Fnuz, "float8_e4m3fnuz"),
    (Format::E5m2Fnuz, "float8_e5m2fnuz"),
    (Format::E2m3, "float6_e2m3fn"),
    (Format::E3m2, "float6_e3m2fn"),
    (Format::E2m1, "float4_e2m1fn"),
    (Format::E8m0, "float8_e8m0fnu"),
    (Format::Int4, "int4"),
    (Format::Uint4, "uint4"),
];

/// For each format, writes the value of every code; and then pairs of a value and its code, for the values themselves and
/// for those at, just below and just above the middle between two.
const PEER: &str = r#"
import sys, ml_dtypes, numpy as np
np.seterr(all="ignore")
for name, bits in (word.split(":") for word in sys.argv[1:]):
    raw = np.uint16 if bits == "16" else np.uint8
    values = np.arange(2 ** int(bits)).astype(raw).view(name).astype(np.float64)
    values.tofile(name + ".values")
    exact = np.unique(values[np.isfinite(values)]).astype(np.float32)
    # It takes E8M0's least value, a subnormal float, for zero; and it cuts integers off.
    normal = exact[1:] if "e8m0" in name else exact
    middles = normal[:0] if "int" in name else normal[:-1] / 2 + normal[1:] / 2
    tried = np.concatenate([exact, middles, np.nextafter(middles, -np.inf), np.nextafter(middles, np.inf)])
    codes = tried.astype(name).view(raw) & (2 ** int(bits) - 1)
    np.stack([tried, codes], axis=1).astype(np.float64).tofile(name + ".codes")
"#;

#[test]
fn every_code_and_every_rounding_agrees_with_ml_dtypes() {
    if !has_module("ml_dtypes") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("peer.py", PEER);
    let words = FORMATS.map(|(format, name)| format!("{name}:{}", format.bits()));
    sandbox.shell(&format!("python3 peer.py {}", words.join(" ")));
    let read = |file: String| -> Vec<f64> {
        let bytes = std::fs::read(sandbox.path(&file)).unwrap();
        let (numbers, _) = bytes.as_chunks();
        numbers.iter().copied().map(f64::from_le_bytes).collect()
    };
    for (format, name) in FORMATS {
        let values = read(format!("{name}.values"));
        for (code, theirs) in (0..).zip(&values) {
            let ours = format.decode(code);
            let is_same = ours.to_bits() == theirs.to_bits() || ours.is_nan() && theirs.is_nan();
            assert!(is_same, "{name} {code:#x} is {theirs}, not {ours}");
        }
        let finite = values.iter().copied().filter(|value| value.is_finite());
        assert_eq!(finite.reduce(f64::max), Some(format.largest()), "{name}");
        assert_eq!(format.decode(format.encode(1e300)), format.largest());
        let nan = format.nan().map(|code| values[code as usize].is_nan());
        assert_eq!(
            nan,
            values.iter().any(|value| value.is_nan()).then_some(true),
            "{name}"
        );
        for [value, code] in read(format!("{name}.codes")).as_chunks().0 {
            assert_eq!(format.encode(*value), *code as u64, "{name} {value}");
        }
    }
}

#[test]
fn wide_formats_agree_with_the_processor() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..10_000 {
        let value = (random.f64() - 0.5) * 2_f64.powi(random.i32(-150..128));
        let code = Format::Float.encode(value);
        assert_eq!(code, u64::from((value as f32).to_bits()));
        assert_eq!(Format::Float.decode(code), f64::from(value as f32));
        let whole = value.round_ties_even();
        assert_eq!(
            Format::Int8.decode(Format::Int8.encode(value)),
            f64::from(whole as i8)
        );
        assert_eq!(
            Format::Int32.decode(Format::Int32.encode(value)),
            f64::from(whole as i32)
        );
    }
}
