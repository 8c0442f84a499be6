//! A profile too large to hold launch by launch.

use crate::support::*;
use serde_json::json;

const LAUNCHES: usize = 6000;

/// A profile counts as large by the size of its files, so a sparse file beside it makes it so without the wait.
fn make_large(sandbox: &Sandbox) {
    let file = std::fs::File::create(sandbox.path("out/core")).unwrap();
    file.set_len(100 << 20).unwrap();
}

#[test]
fn a_large_profile_gives_the_same_counts_and_means() {
    let mut amd = "Dispatch_Id,Kernel_Name,Grid_Size,Workgroup_Size,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\n".to_owned();
    let mut nvidia =
        "ID,Kernel Name,CC,launch__grid_size,gpu__time_duration.sum,dram__bytes_read.sum\n"
            .to_owned();
    // One pass follows another, so each launch comes up twice and far apart.
    for counter in ["SQ_INSTS", "TCP_TCC_READ_REQ_sum"] {
        for id in 0..LAUNCHES {
            let (kernel, grid) = [("gemm", 64), ("gemm", 128), ("reduce", 1)][id % 3];
            amd += &format!("{id},{kernel},{grid},1,{counter},{id},0,{}\n", 1000 + id);
            if counter == "SQ_INSTS" {
                nvidia += &format!("{id},{kernel},9.0,{grid},{},{id}\n", 1000 + id);
            }
        }
    }
    for (name, table, key) in [
        ("1_counter_collection.csv", amd, "l2_read_bytes"),
        ("raw.csv", nvidia, "dram_read_bytes"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(&format!("out/{name}"), table);
        let arch = if name == "raw.csv" { "sm_90" } else { "gfx942" };
        let rows = |flags: &str| {
            sandbox
                .ok(&format!("analyze out --arch {arch} --format json {flags}"))
                .json()["kernels"]
                .clone()
        };
        let whole = [rows(""), rows("--dispatch 1500")];
        assert_eq!(column(&whole[0], "dispatches"), "2000 2000 2000");
        make_large(&sandbox);
        for (whole, thinned) in whole.iter().zip([rows(""), rows("--dispatch 1500")]) {
            for part in ["name", "dispatches", "in_call"] {
                assert_eq!(column(whole, part), column(&thinned, part));
            }
            for (row, key) in [(0, "kernel_time_ns"), (0, key), (1, key)] {
                near(
                    &thinned[row]["metrics"][key],
                    whole[row]["metrics"][key].as_f64().unwrap(),
                    1e-6,
                );
            }
        }
    }
}

#[test]
fn memory_does_not_grow_with_the_launches() {
    let sandbox = Sandbox::new();
    let row = |id| format!("{id},gemm,64,64,1,1,1,1,1,1,9\n");
    let rows: String = (0..150_000).map(row).collect();
    let header =
        "Dispatch_Id,Kernel_Name,Grid_Size,Workgroup_Size,lds,scr,vgpr,SGPR,SQ_INSTS,BeginNs,EndNs";
    sandbox.write("out/launches.csv", format!("{header}\n{rows}"));
    make_large(&sandbox);
    // Held one by one, these launches take over 120 MB.
    let line = format!(
        "ulimit -d 80000; {} analyze out --format json",
        quoted(BINARY.as_ref())
    );
    assert_eq!(
        sandbox.shell(&line).json()["kernels"][0]["dispatches"],
        json!(150_000)
    );
}
