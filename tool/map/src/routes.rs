//! The paths of interrupts, and the channels between PDs.

use septum_compile::Kernel;
use septum_microkit::End;
use septum_model::Delivery;
use septum_placement::Emulator;
use septum_plan::Duty;
use serde::Serialize;

use super::bounds::Bounds;
use super::survey::Survey;

#[derive(Serialize)]
pub struct Interrupt {
    /// Its number, as its owner sees it.
    pub irq: Option<u64>,
    pub source: String,
    /// A partition or a PD.
    pub owner: String,
    pub delivery: Option<&'static str>,
    /// Whom it passes on its way to the owner.
    pub route: Vec<String>,
    /// In instructions: see docs/bounds.md.
    pub worst_latency: Option<u64>,
}

#[derive(Serialize)]
pub struct Channel {
    pub ends: [ChannelEnd; 2],
    /// The shared memory whose doorbell it is.
    pub doorbell: Option<String>,
    /// Whether it is only Septum's own wiring.
    pub internal: bool,
}

#[derive(Serialize)]
pub struct ChannelEnd {
    pub pd: String,
    pub id: u64,
    /// Whether this end may notify the other, and call it.
    pub notify: bool,
    pub call: bool,
}

impl Survey<'_> {
    pub(super) fn interrupts(&self, bounds: &Bounds) -> Vec<Interrupt> {
        let (model, board) = (&self.planned.model, &self.planned.model.board);
        let has_routes = self.target.kernel == Kernel::Embedded && !self.target.portable;
        let mut all = Vec::new();
        let roles = &self.planned.plan.roles;
        for (index, partition) in model.partitions.iter().enumerate() {
            let owner = &partition.name.value;
            let (kernel, broker) = ("kernel", roles.broker(index));
            let vmm = roles.own(index, Duty::Vmm).unwrap_or_default();
            let gate = roles.own(index, Duty::Gate).unwrap_or_default();
            let physical = |delivery| match delivery {
                Delivery::Direct => vec![],
                _ if !board.injects_interrupts() => vec![broker],
                Delivery::Fast if has_routes => vec![kernel],
                Delivery::Fast => vec![kernel, broker],
                Delivery::Checked => vec![kernel, broker, vmm, broker],
            };
            let mut add = |irq, source: String, delivery, route: Vec<&str>| {
                // An emulated line's time starts when its device has raised it.
                let pds = Vec::from_iter(route.iter().copied().skip_while(|&it| it != broker));
                let worst = |core: &usize| match route.is_empty() {
                    true => Some(bounds.kernel.get(core)?.longest),
                    false => bounds.latency(*core, &pds),
                };
                all.push(Interrupt {
                    worst_latency: partition.cpus.value.first().and_then(worst),
                    irq,
                    source,
                    owner: owner.clone(),
                    delivery: Some(Delivery::word(delivery)),
                    route: route.into_iter().map(Into::into).collect(),
                })
            };
            let usual = partition.delivery;
            match board.guest_timer_line() {
                None => add(None, "timer".into(), usual, vec![kernel]),
                Some(line) => add(Some(line.into()), "timer".into(), usual, physical(usual)),
            }
            if let Some(line) = board.guest_physical_timer_line().filter(|_| has_routes) {
                let source = "physical timer".into();
                add(Some(line.into()), source, usual, physical(usual));
            }
            for owned in &partition.devices {
                for (line, _) in owned.irqs() {
                    let (source, route) = (owned.name.value.clone(), physical(owned.delivery));
                    add(Some(line.irq.into()), source, owned.delivery, route);
                }
            }
            // The broker raises these itself.
            let raised = match usual {
                Delivery::Checked if board.injects_interrupts() => vec![broker, vmm, broker],
                _ => vec![broker],
            };
            for (device, line) in self.planned.placement.guests[index].view.emulated_lines() {
                let route = match device.by {
                    Emulator::Broker => raised.clone(),
                    Emulator::Gate => [&[gate], &raised[..]].concat(),
                    Emulator::Vmm => [&[vmm], &raised[..]].concat(),
                };
                add(Some(line.irq.into()), device.name, usual, route);
            }
        }
        for pd in self.pds.iter().filter(|pd| self.served(pd).is_none()) {
            for line in &pd.irqs {
                let mut devices = board.devices.iter();
                let device =
                    devices.find(|(_, d)| d.irqs.iter().any(|i| u64::from(i.irq) == line.irq));
                let source = match (device, self.role(&pd.name).map(|role| role.duty)) {
                    (Some((name, _)), ..) => name,
                    (None, Some(Duty::Health)) => "timer",
                    (None, Some(Duty::Iommu)) => "IOMMU",
                    (None, ..) => "",
                };
                all.push(Interrupt {
                    irq: Some(line.irq),
                    source: source.into(),
                    owner: pd.name.clone(),
                    delivery: None,
                    route: vec!["kernel".into()],
                    worst_latency: bounds.latency(pd.cpu as usize, &[]),
                });
            }
        }
        all
    }

    pub(super) fn channels(&self) -> Vec<Channel> {
        let end = |end: &End| ChannelEnd {
            pd: end.pd.clone(),
            id: end.id,
            notify: end.notify,
            call: end.pp,
        };
        let channel = |channel: &septum_microkit::Channel| {
            let mut shared = self.planned.model.shared.iter().map(|shared| &shared.name);
            let doorbell = shared.find(|name| Some(name.span) == channel.span);
            Channel {
                ends: channel.ends.each_ref().map(end),
                doorbell: doorbell.map(|name| name.value.clone()),
                internal: doorbell.is_none() && self.role(&channel.ends[0].pd).is_some(),
            }
        };
        self.planned
            .plan
            .system
            .channels
            .iter()
            .map(channel)
            .collect()
    }
}
