//! What YAML 1.1 makes of unquoted text: `010` is 8, `1:30` is 90 and `yes` is true.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scalar {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text,
}

pub(super) fn resolve(text: &str) -> Scalar {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Scalar::Bool(true),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => {
            Scalar::Bool(false)
        }
        ".nan" | ".NaN" | ".NAN" => Scalar::Float(f64::NAN),
        _ => resolve_number(text).unwrap_or(Scalar::Text),
    }
}

fn resolve_number(text: &str) -> Option<Scalar> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let body = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !body.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    if matches!(body, ".inf" | ".Inf" | ".INF") {
        return Some(Scalar::Float(sign as f64 * f64::INFINITY));
    }
    let body = body.replace('_', "");
    if body.contains('.') {
        let exponent_is_signed = body
            .split(['e', 'E'])
            .nth(1)
            .is_none_or(|e| e.starts_with(['-', '+']));
        let value: f64 = body.parse().ok().filter(|_| exponent_is_signed)?;
        return Some(Scalar::Float(sign as f64 * value));
    }
    let digits = |text: &str, radix| {
        i64::from_str_radix(text, radix)
            .ok()
            .filter(|_| !text.starts_with(['-', '+']))
    };
    let value = match body.as_bytes() {
        [b'0', b'x', ..] => digits(&body[2..], 16)?,
        [b'0', b'b', ..] => digits(&body[2..], 2)?,
        [b'0', ..] => digits(&body, 8)?,
        _ => {
            let mut places = body.split(':').map(|place| digits(place, 10));
            let first = places.next()??;
            places.try_fold(first, |sum, place| {
                sum.checked_mul(60)?.checked_add(place.filter(|&p| p < 60)?)
            })?
        }
    };
    Some(Scalar::Int(sign * value))
}
