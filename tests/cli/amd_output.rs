//! Real GEMMs recorded on AMD GPUs, and each form in which AMD's profilers store a run.

use crate::support::*;
use serde_json::{Value, json};
use std::path::Path;

const MI300X: &str = "gpu_arch,cu_per_gpu,max_sclk,num_xcd,hbm_bw\ngfx942,304,2100,8,5300\n";

fn analysis(path: &Path, flags: &str) -> Value {
    let line = format!("analyze {} --format json {flags}", quoted(path));
    Sandbox::new().ok(&line).json()
}

fn kernel(path: &Path, pattern: &str) -> Value {
    analysis(path, &format!("--kernel {pattern}"))["kernels"][0].clone()
}

/// One launch of 1000 ns with these counters, on the GPU that `sysinfo` describes.
fn one_launch(sysinfo: &str, counters: &[(&str, f64)]) -> Value {
    let sandbox = Sandbox::new();
    let mut table =
        "Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp,Counter_Name,Counter_Value\n"
            .to_owned();
    for (name, value) in counters {
        table += &format!("0,gemm,1000,2000,{name},{value}\n");
    }
    sandbox.write("w/pmc_perf.csv", table);
    sandbox.write("w/sysinfo.csv", sysinfo);
    kernel(&sandbox.path("w"), "gemm")
}

#[test]
fn a_sysinfo_with_too_few_dies_is_corrected() {
    let Some(workload) = recorded("amd/gemms/mi325x-bf16") else {
        return;
    };
    let library = kernel(&workload, "Cijk");
    near(&library["metrics"]["matrix_util_pct"], 83.6, 0.1);
    near(&library["metrics"]["matrix_flops"], 1.112e12, 1e9);
    assert_eq!(library["bound"], "compute");
    let peaks = library["peaks"].to_string();
    contains(&peaks, "6144 GB/s");
    contains(&peaks, "8 XCDs are used");
    let triton = kernel(&workload, "matmul_kernel");
    near(&triton["metrics"]["matrix_util_pct"], 50.2, 0.1);
    near(&triton["metrics"]["occupancy_pct"], 33.9, 0.1);
}

#[test]
fn a_peak_that_the_counters_far_exceed_is_not_used() {
    let traffic = [
        ("TCC_EA0_RDREQ_sum", 100_000.0),
        ("TCC_EA0_RDREQ_32B_sum", 0.0),
        ("TCC_BUBBLE_sum", 0.0),
        ("TCC_EA0_WRREQ_sum", 0.0),
        ("TCC_EA0_WRREQ_64B_sum", 0.0),
    ];
    assert_eq!(
        one_launch(&MI300X.replace("5300", "6400"), &traffic)["bound"],
        "memory"
    );
    let disproved = one_launch(&MI300X.replace("5300", "640"), &traffic);
    assert_eq!(disproved["metrics"]["dram_gbps"], 6400.0);
    assert_ne!(disproved["bound"], "memory");
}

#[test]
fn busy_matrix_units_with_no_counted_operations_leave_flops_unknown() {
    let types =
        ["F16", "BF16", "F32", "F64", "I8"].map(|kind| format!("SQ_INSTS_VALU_MFMA_MOPS_{kind}"));
    let with_busy_cycles = |cycles| {
        let mut counters = vec![
            ("GRBM_GUI_ACTIVE", 16_000.0),
            ("SQ_VALU_MFMA_BUSY_CYCLES", cycles),
        ];
        counters.extend(types.iter().map(|name| (name.as_str(), 0.0)));
        one_launch(MI300X, &counters)
    };
    assert_eq!(with_busy_cycles(0.0)["metrics"]["matrix_flops"], 0.0);
    let fp8 = with_busy_cycles(2e6);
    assert!(fp8["metrics"]["matrix_flops"].is_null());
    contains(fp8["absent"]["matrix_flops"].as_str().unwrap(), "busy");
}

#[test]
fn radeon_counters_give_metrics_unless_the_power_state_kept_them_at_zero() {
    let counters = [
        ("GL2C_HIT_sum", 300.0),
        ("GL2C_MISS_sum", 100.0),
        ("GL2C_EA_RDREQ_sum", 15.0),
        ("GL2C_EA_RDREQ_32B_sum", 1.0),
        ("GL2C_EA_RDREQ_64B_sum", 2.0),
        ("GL2C_EA_RDREQ_96B_sum", 8.0),
        ("GL2C_EA_RDREQ_128B_sum", 4.0),
        ("SQ_WAVE_CYCLES", 512_000.0),
        ("GRBM_GUI_ACTIVE", 1000.0),
    ];
    let sysinfo = |arch| format!("gpu_arch,cu_per_gpu,max_waves_per_cu\n{arch},64,32\n");
    for (arch, read_bytes) in [
        ("gfx1100", 1440.0),
        ("gfx1151", 1440.0),
        ("gfx1201", 2720.0),
    ] {
        let found = one_launch(&sysinfo(arch), &counters);
        let metrics = ["l2_hit_pct", "occupancy_pct", "dram_read_bytes"]
            .map(|key| found["metrics"][key].as_f64());
        assert_eq!(
            metrics,
            [Some(75.0), Some(25.0), Some(read_bytes)],
            "{arch}"
        );
        contains(
            found["absent"]["matrix_flops"].as_str().unwrap(),
            "no counter",
        );
    }
    let asleep = one_launch(&sysinfo("gfx1100"), &counters.map(|(name, _)| (name, 0.0)));
    assert_eq!(asleep["metrics"], json!({"kernel_time_ns": 1000.0}));
    contains(
        asleep["absent"]["dram_read_bytes"].as_str().unwrap(),
        "stable_std",
    );
}

#[test]
fn rocprofv3s_csv_is_read_as_it_and_rocpd_convert_write_it() {
    let Some(dir) = recorded("amd/gemms") else {
        return;
    };
    let converted = kernel(&dir.join("made-rocpd-convert"), "Cijk");
    assert_eq!(converted["dispatches"], 3);
    near(&converted["metrics"]["matrix_util_pct"], 83.6, 1.0);
    let traced = kernel(&dir.join("rocprofv3-trace"), "Cijk");
    assert!(traced["metrics"]["shared_bytes"].as_f64() > Some(60_000.0));
}

#[test]
fn the_gpu_that_ran_is_chosen_among_unlike_ones() {
    let sandbox = Sandbox::new();
    let write = |process: u32, agent: u32| {
        sandbox.write(
            &format!("{process}_agent_info.csv"),
            "Logical_Node_Id,Agent_Type,Name,Product_Name\n0,CPU,x,x\n1,GPU,gfx1036,Integrated\n2,GPU,gfx1100,Discrete\n",
        );
        sandbox.write(
            &format!("{process}_kernel_trace.csv"),
            format!("Agent_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp\nAgent {agent},1,gemm,1,9\n"),
        );
    };
    write(7, 2);
    assert_eq!(analysis(&sandbox.root, "")["device"], "Discrete");

    write(71, 1);
    for (file, device) in [
        ("7_kernel_trace.csv", "Discrete"),
        ("71_kernel_trace.csv", "Integrated"),
    ] {
        assert_eq!(analysis(&sandbox.path(file), "")["device"], device);
    }
    sandbox
        .run("analyze .")
        .exits(2)
        .says("is from another GPU");
}

#[test]
fn rocprofv3s_recorded_json_is_read() {
    let Some(dir) = recorded("amd/gemms/rocprofv3-json") else {
        return;
    };
    let found = analysis(&dir, "--kernel ncclDevKernel_Generic_1");
    assert_eq!(found["device"], "AMD Instinct MI350X");
    // It was launched on three grids, each of which has a row.
    assert_eq!(column(&found["kernels"], "dispatches"), "1 1208 101");
    let total_ns = |row: &Value| {
        row["dispatches"].as_f64().unwrap() * row["metrics"]["kernel_time_ns"].as_f64().unwrap()
    };
    let rows = found["kernels"].as_array().unwrap();
    near(
        &json!(rows.iter().map(total_ns).sum::<f64>() / 1310.0),
        3_174_623.4,
        0.1,
    );
}

#[test]
fn counters_in_json_are_summed_over_their_instances() {
    let id = |handle: u32| json!({ "handle": handle });
    let reading = |counter, value: u32| json!({"counter_id": id(counter), "value": value});
    let launch = json!({"start_timestamp": 9_007_199_254_740_993_u64, "end_timestamp": 9_007_199_254_741_994_u64,
        "dispatch_info": {"dispatch_id": 1, "kernel_id": 4, "agent_id": id(9),
            "grid_size": {"x": 1024, "y": 4, "z": 1}, "workgroup_size": {"x": 256, "y": 1, "z": 1}}});
    let document = json!({"rocprofiler-sdk-tool": [{
        "agents": [{"id": id(8), "name": "gfx1036"}, {"id": id(9), "name": "gfx942"}],
        "counters": [{"id": id(1), "name": "TCC_HIT_sum"}, {"id": id(2), "name": "TCC_MISS_sum"}],
        "kernel_symbols": [{"kernel_id": 4, "formatted_kernel_name": "gemm", "arch_vgpr_count": 96}],
        "callback_records": {"counter_collection": [
            {"dispatch_data": launch, "records": [reading(1, 20), reading(1, 10), reading(2, 10)]}]}}]});
    let sandbox = Sandbox::new();
    sandbox.write("renamed.txt", document.to_string());
    let metrics = &kernel(&sandbox.path("renamed.txt"), "gemm")["metrics"];
    let found =
        ["kernel_time_ns", "l2_hit_pct", "workgroups", "vgprs"].map(|key| metrics[key].as_f64());
    assert_eq!(found, [1001.0, 75.0, 16.0, 96.0].map(Some));
}

/// No real rocpd file is public. These tables have the names and columns of the views in upstream's schema.
fn write_rocpd(path: &Path, counter: Option<(&str, u32)>) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let database = rusqlite::Connection::open(path).unwrap();
    database
        .execute_batch(
            r#"PRAGMA synchronous = OFF;
            CREATE TABLE rocpd_info_agent (type, absolute_index, name, product_name, extdata);
            INSERT INTO rocpd_info_agent VALUES ('CPU', 0, 'EPYC', 'EPYC', '{}'), ('GPU', 1, 'gfx1036', 'Integrated', '{}'),
                ('GPU', 2, 'gfx942', 'MI300X', '{"cu_count": 304, "num_xcc": 8}');
            CREATE TABLE kernels (guid, pid, dispatch_id, agent_abs_index, name, start, "end", grid_x, grid_y, grid_z,
                workgroup_x, workgroup_y, workgroup_z, lds_size);
            INSERT INTO kernels VALUES ('g', 7, 2, 2, 'gemm', 100, 400, 1024, 4, 1, 256, 1, 1, 8192),
                ('g', 7, 1, 2, 'gemm', 0, 500, 1024, 4, 1, 256, 1, 1, 8192);
            CREATE TABLE counters_collection (guid, pid, dispatch_id, agent_abs_index, kernel_name, duration, grid_size,
                workgroup_size, lds_block_size, vgpr_count, counter_name, value);"#,
        )
        .unwrap();
    if let Some(counter) = counter {
        let copy = r#"INSERT INTO counters_collection
            SELECT guid, pid, dispatch_id, 2, name, "end" - start, 4096, 256, 8192, 96, ?1, ?2 FROM kernels"#;
        database.execute(copy, counter).unwrap();
    }
}

#[test]
fn rocpd_databases_are_read_and_their_passes_joined() {
    let sandbox = Sandbox::new();
    write_rocpd(&sandbox.path("trace/any.name"), None);
    let traced = analysis(&sandbox.path("trace/any.name"), "--dispatch 2");
    assert_eq!(traced["device"], "MI300X");
    assert_eq!(
        traced["kernels"][0]["metrics"],
        json!({"kernel_time_ns": 300.0, "shared_bytes": 8192.0, "workgroup_size": 256.0, "workgroups": 16.0})
    );
    write_rocpd(
        &sandbox.path("out/pmc_1/host/7_results.db"),
        Some(("TCC_HIT_sum", 30)),
    );
    write_rocpd(
        &sandbox.path("out/pmc_2/host/8_results.db"),
        Some(("TCC_MISS_sum", 10)),
    );
    let counted = kernel(&sandbox.path("out"), "gemm");
    assert_eq!(counted["dispatches"], 2);
    assert_eq!(counted["metrics"]["l2_hit_pct"], 75.0);
    assert_eq!(counted["metrics"]["vgprs"], 96.0);
}

#[test]
fn rocpds_fourth_schema_is_read() {
    let sandbox = Sandbox::new();
    let database = rusqlite::Connection::open(sandbox.path("1_results.db")).unwrap();
    let script = "PRAGMA synchronous = OFF;
        CREATE TABLE rocpd_info_agent (type, absolute_index, name, product_name, extdata);
        INSERT INTO rocpd_info_agent VALUES ('GPU', 1, 'gfx1036', 'Integrated', '{}'), ('GPU', 2, 'gfx942', 'MI300X', '{}');
        CREATE TABLE kernels (guid, pid, dispatch_id, agent_absolute_index, name, duration, grid_size, grid_x, grid_y, grid_z,
            workgroup_size, arch_vgpr_count);
        INSERT INTO kernels VALUES ('g', 7, 1, 2, 'gemm', 500, 304, 77824, 1, 1, 256, 96);
        CREATE TABLE instances (pmc_name, pmc_value);
        CREATE VIEW kernel_pmc_events AS SELECT * FROM kernels, instances;";
    database.execute_batch(script).unwrap();
    let traced = analysis(&sandbox.path("1_results.db"), "");
    let metrics = &traced["kernels"][0]["metrics"];
    assert_eq!(traced["device"], "MI300X");
    assert_eq!([&metrics["workgroups"], &metrics["vgprs"]], [304.0, 96.0]);
    let instances = "INSERT INTO instances VALUES ('TCC_HIT_sum', 10), ('TCC_MISS_sum', 10), ('TCC_HIT_sum', 20)";
    database.execute_batch(instances).unwrap();
    let counted = kernel(&sandbox.path("1_results.db"), "gemm");
    assert_eq!(counted["metrics"]["l2_hit_pct"], 75.0);
}

#[test]
fn rocprof_computes_three_files_for_each_pass_are_joined() {
    let sandbox = Sandbox::new();
    sandbox.write("w/sysinfo.csv", MI300X);
    for (pass, rows) in [
        ("pmc_perf_0_71", "1,TCC_HIT_sum,20\n1,TCC_HIT_sum,10"),
        ("pmc_perf_1_72", "1,TCC_MISS_sum,10"),
    ] {
        sandbox.write(
            &format!("w/counters_{pass}.csv"),
            format!("dispatch_id,counter_name,counter_value\n{rows}\n"),
        );
        sandbox.write(
            &format!("w/dispatch_{pass}.csv"),
            "dispatch_id,kernel_id,grid_size,workgroup_size,start_timestamp,end_timestamp\n1,5,4096,256,100,400\n",
        );
        sandbox.write(
            &format!("w/kernel_symbols_{pass}.csv"),
            "kernel_id,kernel_name,arch_vgpr\n4,fill,8\n5,gemm,96\n",
        );
    }
    sandbox.shell("gzip w/*_7?.csv");
    let metrics = &kernel(&sandbox.path("w"), "gemm")["metrics"];
    let found =
        ["kernel_time_ns", "l2_hit_pct", "workgroups", "vgprs"].map(|key| metrics[key].as_f64());
    assert_eq!(found, [300.0, 75.0, 16.0, 96.0].map(Some));
}

#[test]
fn workloads_are_pooled_with_a_warning_unless_their_gpus_differ() {
    for description in ["sysinfo.csv", "1_agent_info.csv"] {
        let sandbox = Sandbox::new();
        let write = |name: &str, gpu: &str| {
            let launch =
                "Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp\n0,gemm,1000,2000\n";
            sandbox.write(&format!("all/{name}/1_kernel_trace.csv"), launch);
            sandbox.write(&format!("all/{name}/{description}"), gpu);
        };
        write("old", MI300X);
        write("new", MI300X);
        let pooled = sandbox.ok("analyze all");
        if description == "sysinfo.csv" {
            pooled.says("2 profiles are pooled");
        }
        write("other", &MI300X.replace("gfx942,304", "gfx90a,104"));
        sandbox
            .run("analyze all")
            .exits(2)
            .says(&format!("other/{description}: is from another GPU"));
    }
}

#[test]
fn a_profile_in_another_format_is_named_if_it_is_left_out() {
    let sandbox = Sandbox::new();
    let launch = "Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp\n0,gemm,1000,2000\n";
    sandbox.write("all/old/pmc_perf.csv", launch);
    sandbox.write("all/old/out/1_kernel_trace.csv", launch);
    sandbox.write("all/notes/plan.txt", "try a larger tile");
    let warnings = || sandbox.ok("analyze all --format json").json()["warnings"].to_string();
    assert!(!warnings().contains("left out"));

    sandbox.write("all/new/1_kernel_trace.csv", launch);
    contains(&warnings(), "all/new is left out");
}

#[test]
fn derived_counters_stand_in_for_those_that_they_are_made_of() {
    let derived = [
        ("FETCH_SIZE", 200.0),
        ("WriteSize", 50.0),
        ("L2CacheHit", 62.5),
        ("OccupancyPercent", 40.0),
    ];
    for sysinfo in [MI300X, "gpu_arch,cu_per_gpu,max_sclk\ngfx1151,40,2900\n"] {
        let metrics = &one_launch(sysinfo, &derived)["metrics"];
        let keys = [
            "dram_read_bytes",
            "dram_read_gbps",
            "dram_gbps",
            "l2_hit_pct",
            "occupancy_pct",
        ];
        assert_eq!(
            keys.map(|key| metrics[key].as_f64()),
            [204_800.0, 204.8, 256.0, 62.5, 40.0].map(Some)
        );
    }
    let both = [
        ("L2CacheHit", 10.0),
        ("TCC_HIT_sum", 3.0),
        ("TCC_MISS_sum", 1.0),
    ];
    assert_eq!(one_launch(MI300X, &both)["metrics"]["l2_hit_pct"], 75.0);
}
