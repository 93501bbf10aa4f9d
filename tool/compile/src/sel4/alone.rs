//! A plain system on a board that only the SDK knows.

use septum_board::BUILT_IN;
use septum_microkit::{Dialect, Sdk, SdkImage};
use septum_source::{Diagnostics, blame};

use crate::job::Job;
use crate::options::Kernel;

impl Job {
    /// The SDK and the board, if the command line names one of the SDK's that has no board file.
    fn sdk_board(&self) -> Option<(Sdk, &str)> {
        let name = self
            .target
            .board
            .as_deref()
            .filter(|_| self.target.kernel == Kernel::Sel4)?;
        let has_file = BUILT_IN.iter().any(|(known, _)| *known == name)
            || std::path::Path::new(name).is_file();
        let sdk = Sdk::from_env().ok()?;
        (!has_file && sdk.boards().iter().any(|known| known == name)).then_some((sdk, name))
    }

    /// Builds the system with the SDK alone, if the board is such a one.
    pub fn build_with_sdk_alone(&self) -> Option<anyhow::Result<SdkImage>> {
        let (sdk, board) = self.sdk_board()?;
        Some(self.reporting(|report| self.plain_image(&sdk, board, report)))
    }

    fn plain_image(&self, sdk: &Sdk, board: &str, report: &mut Diagnostics) -> Option<SdkImage> {
        let document = self.source.parse(report)?;
        let elements = document
            .system(&septum_model::SYSTEM, report)?
            .children(report);
        if let Some(own) = elements.iter().find(|it| {
            septum_model::SYSTEM.has_own_child(it.name()) && it.name() != "protection_domain"
        }) {
            report
                .error(own.span(), format!("<{}> needs a board file, and only the SDK knows `{board}`", own.name()))
                .help(format!("make one with `septum boards import`, and add `microkit = {{ board = \"{board}\" }}` to it"));
            return None;
        }
        let system = report.stage(|report| {
            Some(septum_microkit::parse(
                &elements,
                Dialect::Microkit,
                self.search(),
                report,
            ))
        })?;
        let kernel = sdk.select(board, self.target.config.into(), system.cores_needed());
        let kernel = blame(kernel, None, report)?;
        report.stage(|report| {
            septum_microkit::check(&system, &kernel.target, report);
            super::check_domains(&system, report);
            Some(())
        })?;
        let folder = blame(septum_host::cleanup::Scratch::new(), None, report)?;
        kernel.build(&system, self.search(), folder.path(), report)
    }
}
