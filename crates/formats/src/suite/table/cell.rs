//! A number as a spreadsheet writes it.

use crate::suite::field::{self, Kind};
use model::error::Mistake;

/// Undoes a spreadsheet's number format: grouped thousands, a decimal comma, a leading apostrophe.
pub(super) fn plain_number(name: &str, cell: &str, line: usize) -> Result<String, Mistake> {
    let kind = field::kind(name);
    if !matches!(kind, Kind::Size | Kind::Count | Kind::Real) {
        return Ok(cell.to_owned());
    }
    let cell: String = cell
        .trim_start_matches('=')
        .replace('\u{2212}', "-")
        .chars()
        .filter(|c| !c.is_whitespace() && !"'’\"".contains(*c))
        .collect();
    let groups: Vec<_> = cell.split([',', '.']).collect();
    let is_thousands = |groups: &[&str]| {
        groups.len() > 1
            && (1..=3).contains(&groups[0].len())
            && groups[1..].iter().all(|group| group.len() == 3)
    };
    Ok(match groups.as_slice() {
        _ if kind == Kind::Real => cell.replace(',', "."),
        [whole, "000"] if is_thousands(&groups) => {
            return Err(Mistake::new(
                line,
                format!(
                    "`{name}` is `{cell}`, which may be {whole} or {whole}000; write it without a separator"
                ),
            ));
        }
        all if is_thousands(all) => all.concat(),
        [whole @ .., decimals] if is_thousands(whole) => format!("{}.{decimals}", whole.concat()),
        _ => cell.replace(',', "."),
    })
}
