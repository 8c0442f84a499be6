//! The registers, LDS and occupancy of each size's winner, from the code objects that Tensile built.

use super::is_same_kernel;
use crate::code;
use model::record::Measurement;
use std::path::Path;
use system::files;

/// `settings` is the client's ini, which names the code objects. A winner whose code cannot be read gets no figures,
/// since its time is no worse for that.
pub fn add_compiled_figures(settings: &Path, measurements: &mut [Measurement]) {
    let ini = files::read_text(settings).unwrap_or_default();
    let mut kernels = Vec::new();
    for path in ini
        .lines()
        .filter_map(|line| line.strip_prefix("code-object="))
    {
        kernels
            .extend(code::figures(&settings.with_file_name(path.trim()), None).unwrap_or_default());
    }
    for measurement in measurements {
        if let Some(winner) = measurement.kernels.first() {
            let own = kernels
                .iter()
                .find(|kernel| is_same_kernel(winner, &kernel.name));
            measurement.code = Vec::from_iter(own.cloned());
        }
    }
}
