//! The JSON Schema of a suite, from the tables that the reader itself uses.

use super::document::{SHARED_FIELDS, UNITS};
use super::field::{self, Kind};
use model::problem::DataType;
use serde_json::{Map, Value, json};

pub fn schema(clients: &[&str]) -> Value {
    let scalar = json!({"type": ["string", "number", "boolean"]});
    let words =
        |description: &str| json!({"description": description, "type": "array", "items": scalar});
    let text = |description: &str| json!({"description": description, "type": "string"});
    let args = words("Extra words for the client; never swept. {FIELD} is replaced.");
    let env = json!({"description": "Variables for the client.", "type": "object", "additionalProperties": scalar});
    let mut fields: Map<_, _> = field::names()
        .into_iter()
        .map(|name| {
            (
                name.to_owned(),
                json!({"$ref": format!("#/$defs/{}", definition(field::kind(name)).0)}),
            )
        })
        .collect();
    fields.extend([
        ("args".to_owned(), args.clone()),
        ("env".to_owned(), env.clone()),
    ]);
    let variant = json!({"description": "What only one client can compute, in its own words.", "type": "object", "additionalProperties": scalar});
    fields.insert("variant".into(), variant);
    let [timing, layout, tolerance] = SHARED_FIELDS.map(|name| fields[name].clone());
    let client = json!({"anyOf": [{"enum": clients}, {"type": "string", "pattern": r"\.(c|cpp|cu|hip|so|py)(::\w+)?$"}]});
    let kinds = field::names().into_iter().map(field::kind);
    let one_or_many = |(name, one): (&str, Value)| {
        (
            name.to_owned(),
            json!({"anyOf": [one, {"type": "array", "minItems": 1, "items": one}]}),
        )
    };
    let mut definitions: Map<_, _> = kinds.map(definition).map(one_or_many).collect();
    definitions.insert(
        "problem".into(),
        json!({"description": "A list in place of a value sweeps.", "type": "object", "properties": fields}),
    );
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "gemmprof suite",
        "type": "object",
        "required": ["problems"],
        "properties": {
            "name": text("Shown in reports; the file's name by default."),
            "description": text("One line for `gemmprof ls`."),
            "client": {
                "description": "What runs the problems: a client, FILE or FILE::FUNCTION, or a list of them.",
                "anyOf": [client, {"type": "array", "items": client}],
                "default": clients.first(),
            },
            "defaults": {"$ref": "#/$defs/problem"},
            "problems": {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/problem"}},
            "command": words("The program and its arguments, for the command client. {FIELD} is replaced."),
            "time": {
                "description": "Each match on stdout is one launch. Without this, wall time is measured.",
                "type": "object",
                "required": ["pattern", "unit"],
                "properties": {"pattern": text("Its first group is the time."), "unit": {"enum": UNITS.map(|(name, _)| name)}},
                "additionalProperties": false,
            },
            "check": {
                "description": "What the program prints about its own answer, as regular expressions.",
                "type": "object",
                "properties": {"right": text("Must be printed."), "wrong": text("Must not be printed.")},
                "additionalProperties": false,
            },
            "depends": {"description": "Paths and globs whose change makes --resume measure again.", "type": ["array", "string"]},
            "timing": timing,
            "layout": layout,
            "tolerance": tolerance,
            "args": args,
            "env": env,
            "source": text("The file that the hip client compiles."),
            "arch": text("The architecture to compile for; the GPU's by default."),
            "compile_args": words("Extra words for the compiler. {FIELD} is replaced."),
        },
        "patternProperties": {"^(x-|\\$schema$)": {}},
        "additionalProperties": false,
        "$defs": definitions,
    })
}

fn definition(kind: Kind) -> (&'static str, Value) {
    // Other spellings are read too, so the usual ones are offered rather than demanded.
    let offer =
        |names: Vec<&str>| json!({"anyOf": [{"enum": names}, {"type": ["string", "boolean"]}]});
    match kind {
        Kind::Size => ("size", json!({"type": ["integer", "string"], "minimum": 1})),
        Kind::Count => (
            "count",
            json!({"type": ["integer", "string"], "minimum": 0}),
        ),
        Kind::Real => ("real", json!({"type": ["number", "string"]})),
        Kind::Type => ("type", offer(DataType::names().collect())),
        Kind::Transpose => ("transpose", offer(vec!["N", "T"])),
        Kind::Switch => ("switch", json!({"type": "boolean"})),
        Kind::Text => ("text", json!({"type": ["string", "number"]})),
        Kind::Scale => (
            "scale",
            offer(vec![
                "none", "tensor", "row", "1x32", "1x16", "1x128", "128x128",
            ]),
        ),
        Kind::Bias => ("bias", offer(DataType::names().collect())),
        Kind::Activation => (
            "activation",
            offer(vec!["none", "relu", "gelu", "silu", "swiglu"]),
        ),
        Kind::Groups => ("groups", json!({"type": "string"})),
        Kind::Routing => ("routing", offer(vec!["even", "skewed"])),
        Kind::Quantize => ("quantize", offer(DataType::names().collect())),
        Kind::Layout => ("layout", offer(vec!["column", "row"])),
        Kind::Timing => ("timing", offer(vec!["cold", "warm", "sustained"])),
        Kind::Duration => ("duration", json!({"type": "number", "exclusiveMinimum": 0})),
        Kind::Factor => ("factor", json!({"type": "number", "minimum": 1})),
        Kind::Solution => (
            "solution",
            json!({"type": ["string", "number", "boolean", "array"]}),
        ),
    }
}
