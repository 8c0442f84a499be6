//! A small rocpd database, for the fuzzer to damage.

use std::sync::LazyLock;

/// It has views over joined tables, as a real one has.
const SCRIPT: &str = r#"PRAGMA page_size = 512; PRAGMA synchronous = OFF;
    CREATE TABLE rocpd_info_agent (type, absolute_index, name, product_name, extdata);
    INSERT INTO rocpd_info_agent VALUES ('GPU', 2, 'gfx942', 'MI300X', '{"cu_count": 304}');
    CREATE TABLE d (id INTEGER PRIMARY KEY, name, duration, grid_size);
    INSERT INTO d VALUES (1, 'gemm', 500, 4096), (2, 'reduce', 20, 64);
    CREATE TABLE e (id, counter_name, value);
    INSERT INTO e VALUES (1, 'TCC_HIT_sum', 3.0), (1, 'TCC_MISS_sum', 1), (2, 'TCC_HIT_sum', 2);
    CREATE VIEW kernels AS SELECT id AS dispatch_id, 2 AS agent_abs_index, 64 AS workgroup_size, * FROM d;
    CREATE VIEW counters_collection AS SELECT kernels.*, counter_name, sum(value) AS value
        FROM kernels JOIN e USING (id) GROUP BY id, counter_name;"#;

pub static ROCPD: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    rusqlite::Connection::open(file.path())
        .and_then(|database| database.execute_batch(SCRIPT))
        .expect("a fixed script");
    std::fs::read(file.path()).expect("it was just written")
});
