//! `<firmware>`.

use septum_board::Board;
use septum_protocols::firmware::policy;
use septum_source::kind::{Kind, TEXT};
use septum_source::{Diagnostics, Element, Field, Shape, Spanned, value};

use super::device::OwnedDevice;

pub static FIRMWARE: Shape = Shape {
    name: "Firmware",
    about: "RISC-V M-mode code, run deprivileged.",
    attributes: &[
        Field::required("path", TEXT).about("Relative to the system file."),
        Field::optional("policy", Kind::one_of("policy", &POLICIES))
            .about("What the firmware may do to its kernel."),
    ],
    ..Shape::EMPTY
};

const POLICIES: [(&str, u64); 4] = [
    ("sandbox", policy::SANDBOX),
    ("enclave", policy::ENCLAVE),
    ("confidential", policy::CONFIDENTIAL),
    ("open", policy::OPEN),
];

/// A `<firmware>`.
pub struct Firmware {
    /// A file, or `builtin:` and a name.
    pub path: Spanned<String>,
    /// One of [`policy`].
    pub policy: u64,
}

impl Firmware {
    /// What its policy hides from the guest, if anything.
    pub fn secrets(&self) -> Option<&'static str> {
        secrets(self.policy)
    }
}

fn secrets(policy: u64) -> Option<&'static str> {
    match policy {
        policy::ENCLAVE => Some("enclaves"),
        policy::CONFIDENTIAL => Some("confidential VMs"),
        _ => None,
    }
}

/// Reads the firmware of a `<partition>` with these devices, if it has any.
pub fn read(
    partition: Element,
    devices: &[OwnedDevice],
    board: &Board,
    report: &mut Diagnostics,
) -> Option<Firmware> {
    let element = partition.at_most_one("firmware", report)?;
    if !board.can_run_firmware() {
        let message = format!("<firmware> is not supported on {}", board.family());
        report
            .error(element.span(), message)
            .help("it is for RISC-V boards; give the guest as a <kernel>");
        return None;
    }
    element.check_attributes(report);
    element.children(report);
    let has_kernel = (partition.at_most_one("kernel", &mut Diagnostics::new())).is_some();
    let policy = match element.get("policy", value::choice(&POLICIES), report) {
        None if has_kernel => policy::SANDBOX,
        None => policy::OPEN,
        Some(Spanned { value, span }) => {
            if value != policy::OPEN && !has_kernel {
                report
                    .error(
                        span,
                        "this policy protects a guest, and there is no <kernel>",
                    )
                    .help("remove `policy`: firmware that runs alone has its whole partition");
            }
            let mut masters = devices.iter().filter(|owned| owned.may_reach_memory(board));
            if let Some((owned, secrets)) = masters.next().zip(secrets(value)) {
                let message = format!("the DMA of `{}` could reach {secrets}", owned.name.value);
                report
                    .error(owned.name.span, message)
                    .also(span, "this promises that the guest cannot")
                    .help("give the device to another partition, or choose `sandbox`");
            }
            if let Some(lack) = ["h", "sstc"]
                .into_iter()
                .find(|name| value == policy::CONFIDENTIAL && !board.has_extension(name))
            {
                report
                    .error(
                        span,
                        format!(
                            "confidential VMs need `{lack}`, which `{}` lacks",
                            board.name
                        ),
                    )
                    .help("`qemu_virt_riscv64_aia` has it");
            }
            value
        }
    };
    if !has_kernel && board.interrupt_controller.aplic().is_some() {
        report
            .error(
                element.span(),
                "<firmware> with no <kernel> is not supported with an APLIC",
            )
            .help("no device can signal its virtual hart's IMSIC file");
    }
    if let Some(span) = devices.iter().find_map(|owned| owned.attachable) {
        report
            .error(span, "`attachable` does not go with <firmware>")
            .also(element.span(), "that is here");
    }
    let path = element.get("path", value::non_empty, report)?;
    Some(Firmware { path, policy })
}
