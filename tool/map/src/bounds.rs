//! What the compiled programs bound: each stack, the kernel's longest path, and each line's latency.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};
use septum_board::extent::PAGE;
use septum_bounds::{Masked, Program, Scale};
use septum_compile::Kernel;
use septum_host::files;
use septum_microkit::Pd;
use septum_model::Delivery;
use septum_plan::Duty;
use serde::Serialize;

use crate::survey::Survey;

/// In bytes.
#[derive(Serialize)]
pub struct Stack {
    /// `kernel`, or a PD.
    pub program: String,
    pub deepest: u64,
    pub size: u64,
}

#[derive(Default)]
pub struct Bounds {
    pub stacks: Vec<Stack>,
    /// By core.
    pub kernel: BTreeMap<usize, Masked>,
    /// By broker or VMM.
    wake_ups: BTreeMap<String, u64>,
    /// Why a figure is missing that a release has.
    pub gaps: BTreeSet<String>,
}

impl Bounds {
    /// For a line that goes to a core through the kernel, and then through some PDs.
    pub fn latency(&self, core: usize, pds: &[&str]) -> Option<u64> {
        let kernel = self.kernel.get(&core)?;
        let wake_ups = pds.iter().map(|&pd| self.wake_ups.get(pd));
        Some(kernel.longest + kernel.line + wake_ups.sum::<Option<u64>>()?)
    }

    fn read(&mut self, path: &Path, work: impl FnOnce(&mut Self, &Program) -> Result<()>) {
        let outcome =
            files::read(path, u64::MAX).and_then(|file| work(self, &Program::read(&file)?));
        if let Err(why) = outcome.with_context(|| path.display().to_string()) {
            self.gaps.insert(format!("{why:#}"));
        }
    }

    fn add_stack(&mut self, program: &str, deepest: u64, size: u64) {
        self.stacks.push(Stack {
            program: program.into(),
            deepest,
            size,
        });
    }
}

impl Survey<'_> {
    pub(super) fn bounds(&self) -> Bounds {
        let mut bounds = Bounds::default();
        let kernel = self.planned.embedded_kernel().ok();
        if let Some(path) = kernel.filter(|_| self.target.kernel == Kernel::Embedded) {
            bounds.read(&path, |bounds, kernel| self.bound_kernel(bounds, kernel));
        }
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        for &pd in self.pds.iter().filter(|pd| self.is_septums(pd)) {
            by_file.entry(&pd.program.path).or_default().push(pd);
        }
        for (path, pds) in by_file {
            bounds.read(path, |bounds, program| {
                self.bound_pds(bounds, program, &pds)
            });
        }
        bounds
    }

    /// Whether it is one of the trusted programs, or the usual VMM.
    fn is_septums(&self, pd: &Pd) -> bool {
        match self.role(&pd.name).map(|role| role.duty) {
            None | Some(Duty::Switch | Duty::Disk | Duty::Vsock | Duty::Driver) => false,
            Some(Duty::Vmm) => self.served(pd).is_some_and(|it| it.vmm.is_none()),
            Some(_) => true,
        }
    }

    fn bound_kernel(&self, bounds: &mut Bounds, kernel: &Program) -> Result<()> {
        bounds.add_stack("kernel", kernel.deepest_stack()?, kernel.kernel_stack());
        let mut known = BTreeMap::new();
        for core in 0..self.planned.model.board.cpus.ids.len() {
            let scale = self.scale(core);
            if scale.threads != 0 {
                let masked = known
                    .get(&scale)
                    .copied()
                    .map_or_else(|| kernel.masked(&scale), Ok)?;
                known.insert(scale, masked);
                bounds.kernel.insert(core, masked);
            }
        }
        Ok(())
    }

    fn bound_pds(&self, bounds: &mut Bounds, program: &Program, pds: &[&Pd]) -> Result<()> {
        let deepest = program.deepest_stack()?;
        pds.iter()
            .for_each(|pd| bounds.add_stack(&pd.name, deepest, pd.stack_size));
        let passes_lines = |pd: &&&Pd| {
            let duty = self.role(&pd.name).map(|role| role.duty);
            matches!(duty, Some(Duty::Broker | Duty::Vmm)) && !self.target.portable
        };
        for pd in pds.iter().filter(passes_lines) {
            let core = pd.cpu as usize;
            if let Some(&kernel) = bounds.kernel.get(&core) {
                let length = program.wake_up(&self.scale(core), kernel)?;
                bounds.wake_ups.insert(pd.name.clone(), length);
            }
        }
        Ok(())
    }

    fn scale(&self, core: usize) -> Scale {
        let (model, guests) = (&self.planned.model, &self.planned.placement.guests);
        let all = || model.partitions.iter().enumerate();
        let tenants = || all().filter(|(_, it)| it.cpus.value.contains(&core));
        let lines = |(index, partition): (usize, &septum_model::Partition)| {
            let real = partition.devices.iter().flat_map(|it| it.irqs());
            (real.count() + guests[index].view.emulated_lines().count()) as u64
        };
        let homes = self.pds.iter().flat_map(|pd| {
            let vcpus = pd.vm.iter().flat_map(|vm| &vm.vcpus);
            vcpus.map(|it| it.cpu.unwrap_or(pd.cpu)).chain([pd.cpu])
        });
        let homes = Vec::from_iter(homes);
        let attachable = all()
            .flat_map(|(_, it)| it.attachable())
            .flat_map(|it| &it.device.regs);
        let schedule = model.schedules.iter().find(|it| it.cpu.value == core);
        let members = || model.shared.iter().map(|it| it.members.len() as u64);
        Scale {
            threads: homes.iter().filter(|&&home| home as usize == core).count() as u64,
            all_threads: homes.len() as u64,
            vcpus: (tenants().map(|(_, it)| it.cpus.value.len() as u64).max()).unwrap_or(1),
            lines: tenants().map(lines).max().unwrap_or(0),
            all_lines: all().map(lines).sum(),
            doorbells: members().count() as u64,
            members: members().max().unwrap_or(0),
            attachable_pages: attachable.map(|it| it.size.div_ceil(PAGE) + 1).sum(),
            has_direct: model.board.injects_interrupts()
                && all().any(|(_, it)| it.delivery == Delivery::Direct),
            has_firmware: tenants().any(|(_, it)| it.firmware.is_some()),
            has_windows: schedule.is_some(),
            flushes: schedule.is_some_and(|it| it.flush.is_some()),
        }
    }
}
