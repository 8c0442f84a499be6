//! Whether a shared library offers the function that a worker will ask it for.

use model::error::{Error, Result};
use model::text;
use object::{Object, ObjectSymbol, SymbolKind};
use std::path::Path;

/// `source` is the file that the user knows the library by.
pub fn check_export(library: &Path, function: &str, source: &Path) -> Result<()> {
    let bytes = std::fs::read(library)
        .map_err(|cause| Error::in_file(library, format!("cannot be read: {cause}")))?;
    let elf = object::File::parse(&*bytes)
        .map_err(|cause| Error::in_file(source, format!("is not a shared library: {cause}")))?;
    let functions = elf
        .dynamic_symbols()
        .filter(|symbol| !symbol.is_undefined() && symbol.kind() == SymbolKind::Text);
    let mut names: Vec<&str> = functions.filter_map(|symbol| symbol.name().ok()).collect();
    if names.contains(&function) {
        return Ok(());
    }
    // Names that start so are C++'s, the compiler's or the header's own.
    names.retain(|name| !name.starts_with('_') && !name.starts_with("gemmprof_"));
    names.sort_unstable();
    let mut message = format!(
        "exports no function `{function}`; declare it as `GEMMPROF_EXPORT int {function}(const gemmprof_call *call)`"
    );
    if !names.is_empty() {
        let others = text::suggest(function, names);
        message += &format!(", or name another as FILE::FUNCTION ({others})");
    }
    Err(Error::in_file(source, message))
}
