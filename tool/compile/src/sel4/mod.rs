//! Joins a plan to seL4, through the Microkit SDK.

mod alone;
pub mod hardware;
mod outside;
pub mod reserved;

use std::env;

use anyhow::{Context, Result, ensure};
use septum_board::extent::Extent;
use septum_host::cleanup::Scratch;
use septum_host::{Size, files};
use septum_microkit::{Prefill, REPORT, Sdk, SdkKernel, SearchPath, System};
use septum_model::Model;
use septum_protocols::sel4::Labels;
use septum_source::{Diagnostics, blame};

use crate::image::{Image, Log};
use crate::loader;
use crate::options::{Kernel, TargetArgs};
use crate::planned::Planned;

/// The SDK's kernel for a model, if the target asks for seL4 and there is an SDK.
pub fn select(model: &Model, target: &TargetArgs) -> Result<Option<SdkKernel>> {
    if target.kernel != Kernel::Sel4 {
        return Ok(None);
    }
    let name = &model.board.name;
    ensure!(
        model.board.has_portable_guests() || !model.has_health(),
        "Microkit has no virtual machines on {}, so seL4 runs only plain PDs there; use `--kernel embedded`",
        model.board.family()
    );
    let microkit = model.board.microkit.as_ref().with_context(|| {
        format!(
            "the board file of `{name}` names no board of the SDK; add `microkit = {{ board = \"NAME\" }}` \
             to it if the SDK has one, or use `--kernel embedded`"
        )
    })?;
    ensure!(
        target.cores.is_none_or(|cores| cores == 1),
        "on seL4, --cores can only be 1: its SMP kernel waits for all the board's cores"
    );
    if env::var_os("MICROKIT_SDK").is_none_or(|folder| folder.is_empty()) {
        return Ok(None);
    }
    let cores = septum_plan::cores_needed(model);
    Ok(Some(Sdk::from_env()?.select(
        &microkit.board,
        target.config.into(),
        cores,
    )?))
}

/// The numbers that this kernel gives the calls that Septum's PDs make.
pub fn labels(sel4: &SdkKernel) -> Result<Labels> {
    let label = |name| {
        let label = sel4.label(name).and_then(|label| label.try_into().ok());
        label.with_context(|| format!("the SDK's `{}` kernel has no {name} call", sel4.config()))
    };
    Ok(Labels {
        tcb_read_registers: label("TCBReadRegisters")?,
        tcb_write_registers: label("TCBWriteRegisters")?,
        tcb_suspend: label("TCBSuspend")?,
        tcb_resume: label("TCBResume")?,
        irq_ack: label("IRQAckIRQ")?,
        smc_call: label("ARMSMCCall")?,
        vcpu_inject_irq: label("ARMVCPUInjectIRQ")?,
        vcpu_read_reg: label("ARMVCPUReadReg")?,
        vcpu_write_reg: label("ARMVCPUWriteReg")?,
        vcpu_ack_vppi: label("ARMVCPUAckVPPI")?,
    })
}

/// Reports the prefill at which the board's RAM runs out, before any is read. The embedded kernel's
/// linker does so itself.
pub fn check_prefills(model: &Model, report: &mut Diagnostics) {
    let ram = model.board.banks().map(|bank| bank.size).sum();
    let mut total = 0u64;
    for region in &model.plain.regions {
        let length = region.prefill.as_ref().and_then(Prefill::length);
        total = total.saturating_add(length.unwrap_or(0));
        if total > ram {
            let (name, ram) = (&region.name, Size(ram));
            let message = format!("the prefill of `{name}` is too large: the board has {ram}");
            report.error(region.span, message);
            return;
        }
    }
}

/// Warns of each virtual machine that `<domains>` parts from its VMM: vCPUs stay in domain 0.
pub fn check_domains(system: &System, report: &mut Diagnostics) {
    let Some(all) = system.domains.as_ref().map(|it| &it.domains) else {
        return;
    };
    // Those without an `id` take the free numbers in order.
    let zeroth = (all.iter().find(|it| it.1 == Some(0))).or(all.iter().find(|it| it.1.is_none()));
    for pd in system.all_pds() {
        if let Some((vm, domain)) = pd.vm.as_ref().zip(pd.domain.as_ref())
            && zeroth.is_none_or(|(name, _)| name != domain)
        {
            let message = format!(
                "`{}` runs in domain 0, and its VMM `{}` in `{domain}`",
                vm.name, pd.name
            );
            report
                .warning(vm.span, message)
                .help("vCPUs do not inherit their parent's domain, so each fault waits for the VMM's turn")
                .help("put the VMM in the domain whose id is 0");
        }
    }
}

/// Runs the SDK's tool.
pub fn image(
    planned: &Planned,
    sel4: &SdkKernel,
    search: &SearchPath,
    report: &mut Diagnostics,
) -> Option<Image> {
    let (model, mut system) = (&planned.model, planned.plan.system.clone());
    let cargo = outside::move_out(model, &sel4.ram, &mut system);
    let folder = blame(Scratch::new(), None, report)?;
    let built = sel4.build(&system, search, folder.path(), report)?;
    let listing = files::read(&folder.path().join(REPORT), u64::MAX);
    let listing = String::from_utf8_lossy(&blame(listing, None, report)?).into_owned();
    let verdict = septum_audit::expansion(model, &system, Some(&listing));
    crate::audit::of_own_work(verdict, report)?;
    let bytes = cargo
        .stow(built.bytes)
        .context("seL4's image is over 128 MiB; leave `microkit.outside` out of the board file");
    let pages = |name: &str| {
        let region = system.regions.iter().find(|it| it.name == name)?;
        Some((region.phys_addr?..region.phys_addr? + region.size).into())
    };
    let image = Image {
        log: Log::of(planned, pages),
        kernel_faults: None,
        bytes: blame(bytes, None, report)?,
        load_addr: built.load_addr,
        has_header: false,
        spins: built.cores > 1,
        needs_firmware: model.board.kernel_is_firmware(),
    };
    let image = loader::with_header(image, &model.board);
    let place = Extent::new(image.load_addr, image.bytes.len() as u64);
    reserved::check_image(&planned.placement.reserved, place, report);
    Some(image)
}
