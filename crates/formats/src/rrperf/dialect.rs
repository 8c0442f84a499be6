//! The three shapes of rocRoller's GEMM client: their fields, in order, with rrperf's defaults.
//!
//! The client's own defaults differ from rrperf's, so every field is passed. Only YAML suites need
//! these tables; a checkout forms the commands of its own suites.

use model::problem::Fields;

const TILE: &str = "mac_m=16 mac_n=16 mac_k=16 wave_m=-1 wave_n=-1 wave_k=-1 wave_b=-1";
const LOADS: &str = "workgroupRemapXCC=False workgroupRemapXCCValue=-1 unroll_x=0 unroll_y=0 loadLDS_A=True loadLDS_B=True \
    storeLDS_D=True betaInFma=True direct2LDS_A=False direct2LDS_B=False scheduler=Priority";
const PREFETCH: &str =
    "prefetch=True prefetchInFlight=2 prefetchLDSFactor=0 prefetchMixMemOps=False";
const SCALE_LOADS: &str = "loadLDSScale_A=False loadLDSScale_B=False swizzleScale=False prefetchScale=False \
    streamK=False numWGs=0 streamKTwoTile=False";
const PROBLEM: &str =
    "M= N= K= alpha= beta= type_A= type_B= type_C= type_D= type_acc= trans_A= trans_B=";
const SCALES: &str =
    "scale_A=None scaleType_A=None scale_B=None scaleType_B=None scaleBlockSize=-1";
const MAPPING: &str = "workgroupMappingDim=-1 workgroupMappingValue=-1";
const COUNTS: &str = "numWarmUp=1 numOuter=1 numInner=10";

const FLAT: &[&str] = &[
    TILE,
    "workgroup_size_x=128 workgroup_size_y=2 workgroupMapping=-1,-1",
    LOADS,
    PREFETCH,
    "scale_A=None scale_B=None scaleType_A=None scaleType_B=None scaleBlockSize=-1",
    SCALE_LOADS,
    PROBLEM,
    COUNTS,
    "visualize=False match_memory_access=True",
];
const TYPED: &[&str] = &[
    TILE,
    "workgroup_size_x=128 workgroup_size_y=2",
    LOADS,
    PREFETCH,
    SCALE_LOADS,
    "matchMemoryAccess=True",
    PROBLEM,
    SCALES,
    "scaleSkipPermlane=False scaleValue_A=1.0 scaleValue_B=1.0",
    MAPPING,
    COUNTS,
    "visualize=False",
];
const NESTED: &[&str] = &[
    TILE,
    "workgroup_size_x=-1 workgroup_size_y=-1 workgroupRemapXCC=False workgroupRemapXCCValue=-1 load_A=BufferToLDSViaVGPR \
     load_B=BufferToLDSViaVGPR store=VGPRToGlobalMemoryViaLDSWithBuffer betaInFma=True padLDS_A=0,0 padLDS_B=0,0 \
     scheduler=Priority schedulerCost=LinearWeighted",
    PREFETCH,
    "loadScale_A=BufferToVGPR loadScale_B=BufferToVGPR swizzleScale=False swizzleTileSize=0x0/0x0 prefetchScale=False \
     pretileScale=False ldsBankSwizzle=None streamK=None numWGs=0 tailLoops=True",
    PROBLEM,
    SCALES,
    "scaleSkipPermlane=None scaleValue_A=1.0 scaleValue_B=1.0 initMode_A=Bounded initMode_B=Bounded initMode_C=Bounded",
    MAPPING,
    COUNTS,
    "noCheck=False visualize=False",
];

/// Fields whose flag has another name.
pub(super) const RENAMED: [(&str, &str); 6] = [
    ("numWarmUp", "num_warmup"),
    ("numOuter", "num_outer"),
    ("numInner", "num_inner"),
    ("numRuns", "num_runs"),
    ("instCount", "inst_count"),
    ("swizzleTileSize", "sts"),
];

const WORDS: &str = "True False None Separate SingleScale E8M0 Priority Cooperative Sequential Standard TwoTile TwoTileDPFirst \
    Bounded BufferToLDS BufferToVGPR BufferToLDSViaVGPR VGPRToGlobalMemoryWithBuffer VGPRToGlobalMemoryViaLDSWithBuffer \
    LinearWeighted LinearWeightedSimple PreSwizzleScale PreSwizzleScaleGFX950";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Flat,
    Typed,
    Nested,
}

/// Every field of any dialect.
pub fn field_names() -> impl Iterator<Item = &'static str> {
    [Dialect::Flat, Dialect::Typed, Dialect::Nested]
        .into_iter()
        .flat_map(Dialect::defaults)
        .map(|(name, _)| name)
}

/// A value in the client's letter case, if it is one of the client's words.
pub fn spell(value: &str) -> &str {
    WORDS
        .split_whitespace()
        .find(|word| word.eq_ignore_ascii_case(value))
        .unwrap_or(value)
}

impl Dialect {
    /// Where a build keeps the GEMM client, newest first.
    pub const PROGRAMS: [&str; 2] = ["client/rocroller-gemm", "bin/client/rocRoller_gemm"];

    /// The program's name proves little, so it only decides when `--help` does not.
    pub fn detect(program: &str, help: &str) -> Self {
        if lists(help, "tailLoops") || lists(help, "store") {
            Self::Nested
        } else if lists(help, "match_memory_access") {
            Self::Flat
        } else if lists(help, "matchMemoryAccess") || program == Self::PROGRAMS[0] {
            Self::Typed
        } else {
            Self::Flat
        }
    }

    fn defaults(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let parts = match self {
            Self::Flat => FLAT,
            Self::Typed => TYPED,
            Self::Nested => NESTED,
        };
        parts
            .iter()
            .flat_map(|part| part.split_whitespace())
            .filter_map(|field| field.split_once('='))
    }

    /// The fields that the client takes, with their defaults. Versions between the dialects exist,
    /// so a help that lists most of this dialect's fields is believed to list all that there are.
    fn fields(self, help: &str) -> Vec<(&'static str, &'static str)> {
        let mut fields: Vec<_> = self.defaults().collect();
        let listed = fields.iter().filter(|(name, _)| lists(help, flag(name)));
        if 4 * listed.count() < 3 * fields.len() {
            return fields;
        }
        for newer in Self::Nested.defaults() {
            if fields.iter().all(|(name, _)| *name != newer.0) {
                fields.push(newer);
            }
        }
        fields.retain(|(name, default)| default.is_empty() || lists(help, flag(name)));
        fields
    }

    /// The client's arguments, or the name of a given field that it does not take.
    pub fn arguments(self, given: &Fields, help: &str) -> Result<Vec<String>, String> {
        let mut fields: Vec<(&str, &str)> = self.fields(help);
        for name in given.keys() {
            if fields.iter().any(|(known, _)| known == name) {
                continue;
            }
            if lists(help, flag(name)) {
                fields.push((name, ""));
            } else if name != "noCheck" {
                return Err(name.clone());
            }
        }
        let argument = |(name, default): (&str, &str)| {
            // Some switches have become modes, whose default is `None`.
            let value = match given.get(name).map_or(default, String::as_str) {
                "False" if default == "None" => "None",
                "True" if default == "None" && name == "streamK" => "Standard",
                value => value,
            };
            format!("--{}={value}", flag(name))
        };
        Ok(fields.into_iter().map(argument).collect())
    }

    /// The flag that skips the check of the answer, if the client has one.
    pub fn no_check_flag(help: &str) -> Option<&'static str> {
        ["--noCheck", "--no-check"]
            .into_iter()
            .find(|flag| lists(help, &flag[2..]))
    }
}

fn flag(field: &str) -> &str {
    let renamed = RENAMED.iter().find(|(name, _)| *name == field);
    renamed.map_or(field, |(_, flag)| flag)
}

fn lists(help: &str, flag: &str) -> bool {
    help.split("--").skip(1).any(|rest| {
        let end = rest
            .find(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c))
            .unwrap_or(rest.len());
        rest[..end].eq_ignore_ascii_case(flag)
    })
}
