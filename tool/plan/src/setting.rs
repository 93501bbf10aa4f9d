//! What an expansion depends on, apart from the system.

use septum_install::Install;
use septum_microkit::SearchPath;
use septum_protocols::sel4::Labels;

/// The kernel that a plan is for, and where its programs are.
pub struct Setting<'a> {
    /// Where Septum's PDs are.
    pub install: &'a Install,
    /// Where the user's are.
    pub search: &'a SearchPath,
    /// What the PDs run on.
    pub kernel: Kernel,
    /// The numbers of its calls.
    pub labels: Labels,
}

/// What the PDs run on.
#[derive(Clone, Copy, PartialEq)]
pub enum Kernel {
    /// The embedded kernel, with its own calls.
    Embedded,
    /// The embedded kernel, with only the calls that seL4 has.
    Portable,
    /// seL4.
    Sel4,
}

impl Setting<'_> {
    pub(crate) fn is_sel4(&self) -> bool {
        self.kernel == Kernel::Sel4
    }

    /// Whether brokers may use the embedded kernel's own calls.
    pub(crate) fn has_extensions(&self) -> bool {
        self.kernel == Kernel::Embedded
    }

    /// Where those calls are missing, if they are, as a message says it.
    pub(crate) fn lacks_extensions(&self) -> Option<&'static str> {
        match self.kernel {
            Kernel::Embedded => None,
            Kernel::Portable => Some("with `--portable`"),
            Kernel::Sel4 => Some("on seL4"),
        }
    }

    /// The error for a `feature` that needs them.
    pub(crate) fn refusal(&self, feature: &str) -> Option<String> {
        Some(format!(
            "`{feature}` is not supported {}",
            self.lacks_extensions()?
        ))
    }
}
