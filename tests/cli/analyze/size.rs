//! A profile too large to hold launch by launch, and small files that stand for endless ones.

use crate::support::*;
use serde_json::json;
use std::io::Write;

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

fn within_memory(sandbox: &Sandbox, kilobytes: u32, path: &str) -> Ran {
    let program = quoted(BINARY.as_ref());
    let line = format!("ulimit -d {kilobytes}; exec {program} analyze {path} --format json");
    Ran::of(sandbox.program("bash").args(["-c", &line]).spawn().unwrap())
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn database(sandbox: &Sandbox, script: &str) {
    std::fs::create_dir_all(sandbox.path("out")).unwrap();
    let _ = std::fs::remove_file(sandbox.path("out/1_results.db"));
    let database = rusqlite::Connection::open(sandbox.path("out/1_results.db")).unwrap();
    database.execute_batch(script).unwrap();
}

#[test]
fn nor_does_it_for_a_database_or_for_json_whose_names_come_last() {
    // Held one by one, launches with this name take over 100 MB.
    let (kernel, launches) = ("k".repeat(5000), 20_000);
    let sandbox = Sandbox::new();
    let is_read = || {
        let found = within_memory(&sandbox, 80_000, "out").exits(0).json();
        assert_eq!(found["kernels"][0]["dispatches"], launches);
        near(&found["kernels"][0]["metrics"]["kernel_time_ns"], 8.0, 1e-9);
        near(&found["kernels"][0]["metrics"]["vgprs"], 96.0, 1e-9);
    };
    database(
        &sandbox,
        &format!(
            "CREATE TABLE t AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n LIMIT {launches})
                SELECT id AS dispatch_id, 8 AS duration, 96 AS vgpr_count FROM n;
            CREATE VIEW kernels AS SELECT *, '{kernel}' AS name FROM t"
        ),
    );
    make_large(&sandbox);
    is_read();

    let size = json!({"x": 64, "y": 1, "z": 1});
    let record = |id| {
        let info = json!({"dispatch_id": id, "kernel_id": 4, "agent_id": {"handle": 1}, "grid_size": size, "workgroup_size": size});
        json!({"start_timestamp": 1, "end_timestamp": 9, "dispatch_info": info})
    };
    let document = json!({"rocprofiler-sdk-tool": [{
        "buffer_records": {"hip_api": [{"a": 1}], "kernel_dispatch": Vec::from_iter((0..launches).map(record))},
        "kernel_symbols": [{"kernel_id": 4, "kernel_name": kernel, "arch_vgpr_count": 96}]}]});
    sandbox.shell("rm out/1_results.db");
    sandbox.write("out/1_results.json", document.to_string());
    is_read();
}

#[test]
fn a_gzip_without_an_end_is_refused() {
    let header = "Dispatch_ID,Kernel_Name,BeginNs,EndNs\n";
    let heading = "  k (2, 1, 1)x(32, 1, 1), Context 1, Stream 7, Device 0, CC 9.0\n";
    let too_long = "than the limit of";
    let sandbox = Sandbox::new();
    for (name, start, filler, words) in [
        ("a.csv.gz", "Dispatch_ID,Kernel_Name,", "x", too_long),
        ("a.csv.gz", header, ",", "a.csv.gz:2: this row"),
        ("a.csv.gz", &format!("{header}1,\""), "\n", too_long),
        ("a.txt.gz", heading, "x", too_long),
        ("a.gz", "{\"rocprofiler-sdk-tool\": [{\"", "x", too_long),
        ("a.csv.gz", "", "x", "holds no kernel dispatches"),
    ] {
        let gigabytes = gzip(filler.repeat(1 << 20)).repeat(4000);
        sandbox.write(name, [gzip(start), gigabytes].concat());
        within_memory(&sandbox, 400_000, name).exits(2).says(words);
    }
}

#[test]
fn a_view_without_an_end_is_refused() {
    let sandbox = Sandbox::new();
    for rows in ["FROM n", "FROM n WHERE id < 0"] {
        database(
            &sandbox,
            &format!(
                "CREATE VIEW kernels AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n)
                SELECT id AS dispatch_id, hex(zeroblob(5000)) AS name {rows}"
            ),
        );
        within_memory(&sandbox, 400_000, "out")
            .exits(2)
            .says("1_results.db: its views take more time or memory");
    }
}
