//! The HTML report in headless Chromium.

use crate::support::*;

/// Opens a report with `script` appended, and returns what that put in the title.
pub fn evaluate(sandbox: &Sandbox, report: &str, width: u32, script: &str) -> String {
    sandbox.write(
        "probe.html",
        format!(
            "{}<script>document.title = 'FOUND ' + (() => {{ {script} }})();</script>",
            sandbox.read(report)
        ),
    );
    // Chromium's own window cannot be as narrow as a phone.
    sandbox.write(
        "frame.html",
        format!(
            "<iframe src=probe.html width={width} onload=\"document.title = this.contentDocument.title\"></iframe>"
        ),
    );
    let quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
    let as_root = "$([ $(id -u) = 0 ] && echo --no-sandbox)";
    let page = sandbox.shell(&format!("chromium --headless {quiet} {as_root} --allow-file-access-from-files --user-data-dir=$(mktemp -d) --dump-dom file://$PWD/frame.html")).stdout;
    page.split_once("<title>FOUND ")
        .and_then(|(_, rest)| rest.split_once("</title>"))
        .unwrap_or_else(|| panic!("{page}"))
        .0
        .to_owned()
}

#[test]
fn the_table_sorts_filters_opens_and_fits_a_phone() {
    if !installed("chromium") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.client("900, 20, 1000", "echo took $1 us");
    sandbox.ok("profile --suite suite.yaml --output_dir out");
    let shown = "[...document.querySelectorAll('tbody')].filter(row => row.offsetHeight).map(row => parseInt(row.textContent))";
    let sort = "document.querySelectorAll('th')[2].click();";
    let filter = "const box = document.getElementById('filter'); box.value = '00X'; box.oninput();";
    let open = "const more = document.querySelector('.more'), closed = more.offsetHeight; more.parentNode.querySelector('summary').click();";
    let script = format!(
        "{sort} const up = {shown}; {sort} {filter} {open} return [up, {shown}, closed, more.offsetHeight > 0, document.documentElement.scrollWidth <= innerWidth, performance.getEntriesByType('resource').length].join(' ');"
    );
    assert_eq!(
        evaluate(&sandbox, "out/report.html", 360, &script),
        "20,900,1000 1000,900 0 true true 0"
    );
}
