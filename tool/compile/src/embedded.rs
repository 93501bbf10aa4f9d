//! Joins a plan to the embedded kernel.

use septum_host::files;
use septum_microkit::SearchPath;
use septum_source::{Diagnostics, blame};

use crate::image::{Image, Layout, Log};
use crate::machine::machine;
use crate::planned::Planned;

/// Lays the image out. `config` is the build of seL4 that the PDs were compiled for.
pub fn lay_out(
    planned: &Planned,
    search: &SearchPath,
    config: septum_microkit::Config,
    report: &mut Diagnostics,
) -> Option<Layout> {
    let kernel = (planned.embedded_kernel()).and_then(|path| files::read(&path, u64::MAX));
    septum_link::lay_out(
        &planned.plan.system,
        &planned.plan.additions,
        &machine(&planned.model, &planned.placement.reserved),
        &blame(kernel, None, report)?,
        search,
        config,
        report,
    )
}

pub fn image(planned: &Planned, layout: Layout) -> Image {
    Image {
        log: Log::of(planned, |name| layout.regions.get(name).cloned()),
        kernel_faults: Some(layout.status),
        bytes: layout.bytes,
        load_addr: layout.load_addr,
        has_header: !planned.model.board.kernel_is_firmware(),
        spins: false,
        needs_firmware: false,
    }
}
