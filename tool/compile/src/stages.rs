//! The stages, in order. Each reads what the earlier ones have made, and changes none of it.

use std::path::Path;

use anyhow::Result;
use septum_attestation::Subject;
use septum_board::Board;
use septum_install::Install;
use septum_microkit::{Sdk, SdkKernel};
use septum_model::Model;
use septum_placement::{Finder, Placement};
use septum_plan::{Plan, Setting};
use septum_protocols::sel4::Labels;
use septum_source::{Diagnostics, blame};

use crate::image::{Image, Layout};
use crate::job::Job;
use crate::machine::{self, machine};
use crate::options::{Config, Kernel};
use crate::planned::Planned;
use crate::{audit, embedded, sel4};

/// What an expansion is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The kernel that the command line names.
    Image,
    /// The stock `microkit` tool.
    Expand,
}

impl Job {
    /// Does all that a build does, as far as the kernel and the PDs are there to be checked.
    /// Gives the embedded kernel's layout, if it got that far.
    pub fn check(&self) -> Result<(Planned, Option<Layout>)> {
        self.reporting(|report| {
            let planned = self.plan(Purpose::Image, report)?;
            let (model, system) = (&planned.model, &planned.plan.system);
            let machine = machine(model, &planned.placement.reserved);
            match self.target.kernel {
                Kernel::Embedded if planned.install.exists() => {
                    let layout = self.lay_out(&planned, report)?;
                    return Some((planned, Some(layout)));
                }
                Kernel::Embedded => {
                    septum_link::check_with(system, &planned.plan.additions, &machine, report)
                }
                Kernel::Sel4 => (planned.sel4.iter()).for_each(|sel4| sel4.check(system, report)),
            }
            let programs = if planned.install.exists() {
                system
            } else {
                &model.plain
            };
            septum_microkit::check_programs(programs, &machine.target(), self.search(), report);
            Some((planned, None))
        })
    }

    /// Builds the image, and audits it.
    pub fn build(&self) -> Result<(Planned, Image)> {
        if self.target.kernel == Kernel::Sel4 {
            Sdk::from_env()?;
        }
        self.reporting(|report| {
            let planned = self.seal(self.plan(Purpose::Image, report)?, report)?;
            let image = self.image(&planned, report)?;
            if planned.sel4.is_none() {
                let verdict =
                    septum_audit::image(&planned.model, &planned.plan.system, &image.bytes);
                audit::of_own_work(verdict, report)?;
            }
            Some((planned, image))
        })
    }

    /// Reads, places and expands the system.
    pub fn plan(&self, purpose: Purpose, report: &mut Diagnostics) -> Option<Planned> {
        let kernel = match (purpose, self.target.kernel) {
            (Purpose::Expand, _) | (_, Kernel::Sel4) => septum_plan::Kernel::Sel4,
            _ if self.target.portable => septum_plan::Kernel::Portable,
            _ => septum_plan::Kernel::Embedded,
        };
        let model = self.read(report)?;
        let finder = Finder {
            install: blame(Install::locate(&model.board), None, report)?,
            search: self.search().clone(),
        };
        let placement = septum_placement::place(&model, &finder, report);
        self.check_plain(&model, kernel, report)?;
        let placement = placement?;
        let (plan, sel4) = self.expand(&model, &placement, &finder.install, kernel, report)?;
        let plan = septum_update::provision(plan, (&model, &placement), &finder, report)?;

        let target = (sel4.as_ref()).map_or_else(|| machine::target(&model), |sel4| sel4.target);
        report.stage(|report| {
            plan.check_names(&model.plain, report);
            Some(())
        })?;
        septum_microkit::check(&plan.system, &target, report);
        (!report.has_errors()).then_some(Planned {
            model,
            placement,
            plan,
            install: finder.install,
            kernel: None,
            sel4,
        })
    }

    /// Puts the key in, if the system has attestation.
    pub fn seal(&self, planned: Planned, report: &mut Diagnostics) -> Option<Planned> {
        let sealed = septum_attestation::seal(&self.subject(&planned), self.key());
        Some(Planned {
            plan: blame(sealed, None, report)?,
            ..planned
        })
    }

    /// A plan, as attestation sees it.
    pub fn subject<'a>(&'a self, planned: &'a Planned) -> Subject<'a> {
        Subject {
            model: &planned.model,
            placement: &planned.placement,
            plan: &planned.plan,
            search: self.search(),
            arch: machine::target(&planned.model).arch,
        }
    }

    /// Joins a plan to its kernel.
    pub fn image(&self, planned: &Planned, report: &mut Diagnostics) -> Option<Image> {
        match &planned.sel4 {
            Some(kernel) => sel4::image(planned, kernel, self.search(), report),
            None => Some(embedded::image(planned, self.lay_out(planned, report)?)),
        }
    }

    pub(crate) fn read(&self, report: &mut Diagnostics) -> Option<Model> {
        let board = (self.target.board.as_ref()).map(|name| Board::find(name, Path::new("")));
        let board = blame(board.transpose(), None, report)?;
        let document = self.source.parse(report)?;
        let root = document.system(&septum_model::SYSTEM, report)?;
        let (cores, folder) = (self.target.cores, self.source.folder());
        septum_model::read(root, board, cores, folder, self.search(), report)
    }

    /// Checks the user's PDs alone, so that they cannot reach into a partition by naming its regions
    /// or PDs. `None` if there has been any error so far.
    fn check_plain(
        &self,
        model: &Model,
        kernel: septum_plan::Kernel,
        report: &mut Diagnostics,
    ) -> Option<()> {
        let (plain, target) = (&model.plain, machine::target(model));
        if !plain.pds.is_empty() || !plain.channels.is_empty() {
            septum_microkit::check(plain, &target, report);
        }
        if kernel == septum_plan::Kernel::Sel4 {
            sel4::check_prefills(model, report);
            sel4::check_domains(plain, report);
        }
        if report.has_errors() {
            // No later stage will get to them.
            septum_microkit::check_programs(plain, &target, self.search(), report);
            return None;
        }
        Some(())
    }

    /// Makes the plan, for the SDK's kernel if that is asked for and there is an SDK.
    fn expand(
        &self,
        model: &Model,
        placement: &Placement,
        install: &Install,
        kernel: septum_plan::Kernel,
        report: &mut Diagnostics,
    ) -> Option<(Plan, Option<SdkKernel>)> {
        let usual = match self.target.config {
            Config::Release => Labels::RELEASE,
            Config::Debug => Labels::DEBUG,
        };
        let sel4 = sel4::select(model, &self.target);
        let labels = match &sel4 {
            Ok(Some(sel4)) if !model.partitions.is_empty() => sel4::labels(sel4),
            _ => Ok(usual),
        };
        let setting = Setting {
            install,
            search: self.search(),
            kernel,
            labels: *labels.as_ref().unwrap_or(&usual),
        };
        let mut plan = septum_plan::expand(model, placement, &setting, report)?;

        // What is wrong with the SDK matters only once the system itself is right.
        let sel4 = blame(sel4, None, report)?;
        if let Some(sel4) = &sel4 {
            sel4::hardware::check(sel4, model, report);
        }
        if report.has_errors() {
            return None;
        }
        blame(labels, None, report)?;

        if kernel == septum_plan::Kernel::Sel4 {
            let slots = sel4.as_ref().map(|sel4| sel4.slots);
            plan = septum_plan::with_colored_ram(plan, model, placement, slots, report)?;
            if model.board.microkit.is_some() {
                let ram = sel4.as_ref().map(|sel4| sel4.ram.as_slice());
                sel4::reserved::check_kernel(&model.board, &placement.reserved, ram, report);
            }
        }
        if let Some((sel4, hertz)) = sel4.as_ref().zip(self.counter_hertz) {
            sel4.retime(&mut plan.system, hertz);
        }
        Some((plan, sel4))
    }

    fn lay_out(&self, planned: &Planned, report: &mut Diagnostics) -> Option<Layout> {
        embedded::lay_out(planned, self.search(), self.target.config.into(), report)
    }
}
