//! Puts the fields that rocRoller has renamed or merged into its newest dialect's terms, so that
//! results from before and after such a change pair. Values are in lower case.

use model::problem::Fields;

pub(super) fn modernise(fields: &mut Fields) {
    if let Some(pair) = fields.remove("workgroupMapping")
        && let Some((dimension, value)) = pair.split_once(',')
    {
        fields.insert("workgroupMappingDim".into(), dimension.into());
        fields.insert("workgroupMappingValue".into(), value.into());
    }
    if let Some(value) = fields.remove("match_memory_access") {
        fields.insert("matchMemoryAccess".into(), value);
    }
    name_memory_paths(fields);

    let is_dp_first = take_switch(fields, "streamKTwoTileDPFirst") == Some(true);
    let is_two_tile = take_switch(fields, "streamKTwoTile") == Some(true);
    let stream_k = match (is_dp_first, is_two_tile) {
        (true, _) => "twotiledpfirst",
        (false, true) => "twotile",
        (false, false) => "standard",
    };
    name_mode(fields, "streamK", stream_k);
    name_mode(fields, "scaleSkipPermlane", "preswizzlescale");
    fields.retain(|_, value| !value.is_empty());
}

fn take_switch(fields: &mut Fields, name: &str) -> Option<bool> {
    Some(fields.remove(name)? == "true")
}

/// Switches for going through LDS became the names of paths.
fn name_memory_paths(fields: &mut Fields) {
    let load = |through_lds| {
        if through_lds {
            "buffertoldsviavgpr"
        } else {
            "buffertovgpr"
        }
    };
    for side in ["A", "B"] {
        let is_direct = take_switch(fields, &format!("direct2LDS_{side}")) == Some(true);
        if let Some(through_lds) = take_switch(fields, &format!("loadLDS_{side}")) {
            let path = if is_direct {
                "buffertolds"
            } else {
                load(through_lds)
            };
            fields.insert(format!("load_{side}"), path.into());
        }
        if let Some(through_lds) = take_switch(fields, &format!("loadLDSScale_{side}")) {
            fields.insert(format!("loadScale_{side}"), load(through_lds).into());
        }
    }
    let store = match take_switch(fields, "storeLDS_D") {
        Some(true) => "vgprtoglobalmemoryvialdswithbuffer",
        Some(false) => "vgprtoglobalmemorywithbuffer",
        None => return,
    };
    fields.insert("store".into(), store.into());
}

/// A switch that became a choice of modes.
fn name_mode(fields: &mut Fields, name: &str, when_on: &str) {
    let mode = match fields.get(name).map(String::as_str) {
        Some("true") => when_on,
        Some("false") => "none",
        _ => return,
    };
    fields.insert(name.into(), mode.into());
}
