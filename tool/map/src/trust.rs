//! Whom a partition must trust: `docs/threat-model.md`, applied to one system.

use septum_compile::{Config, Kernel};
use septum_management::Rights;
use septum_microkit::Pd;
use septum_model::{Backing, Knowledge, Partition, Purpose, Ring, SharedDevice, Who, steward_name};
use septum_plan::{Duty, Level, Role, Serves};
use septum_protocols::firmware::policy;
use serde::{Serialize, Serializer};

use super::survey::Survey;

#[derive(Serialize)]
pub struct Trust {
    /// A PD, a partition, `kernel`, `firmware` or `signer`.
    pub who: String,
    #[serde(serialize_with = "as_word")]
    pub level: Level,
    pub why: String,
    /// Whether a choice in the system file weakens the isolation between partitions here.
    pub weakens: bool,
}

/// A level, as every form of the map spells it.
pub fn word(level: Level) -> &'static str {
    match level {
        Level::Everything => "everything",
        Level::Progress => "progress",
        Level::Data => "data",
    }
}

fn as_word<S: Serializer>(level: &Level, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(word(*level))
}

#[derive(Default)]
struct List(Vec<Trust>);

impl List {
    fn add(&mut self, who: &str, level: Level, why: impl Into<String>) -> &mut Trust {
        let index = self.0.len();
        self.0.push(Trust {
            who: who.into(),
            level,
            why: why.into(),
            weakens: false,
        });
        &mut self.0[index]
    }
}

impl Survey<'_> {
    /// The most trusted come first.
    pub(super) fn trusts(&self, index: usize) -> Vec<Trust> {
        let partition = &self.planned.model.partitions[index];
        let mut list = List::default();
        let why = "enforces all of this, with the hardware and the boot firmware";
        list.add("kernel", Level::Everything, why);
        match partition
            .firmware
            .as_ref()
            .filter(|_| partition.kernel.is_some())
        {
            Some(firmware) if firmware.policy == policy::OPEN => {
                list.add("firmware", Level::Everything, "has the whole partition");
            }
            Some(_) => _ = list.add("firmware", Level::Progress, "answers its SBI calls"),
            None => {}
        }
        for pd in &self.pds {
            match self.role(&pd.name) {
                Some(role) if self.relies_on(index, role) => {
                    let is_unconfined = role.duty == Duty::Driver && role.serves == Serves::All;
                    list.add(&pd.name, role.level, role.why).weakens = is_unconfined;
                }
                Some(_) => {}
                None => self.plain_pd(partition, pd, &mut list),
            }
        }
        self.unconfined(partition, &mut list);
        self.neighbours(index, &mut list);
        self.members(index, &mut list);
        self.managers(index, &mut list);
        self.shared_devices(index, &mut list);
        self.ringers(partition, &mut list);
        list.0.sort_by_key(|trust| trust.level);
        list.0
    }

    /// Whether partition `index` is among those that a PD of Septum's serves.
    fn relies_on(&self, index: usize, role: Role) -> bool {
        let partition = &self.planned.model.partitions[index];
        match role.serves {
            Serves::Partition(served) => served == index,
            Serves::Some(members) => members >> index & 1 != 0,
            Serves::All => true,
            Serves::NotCritical => !partition.critical,
            Serves::Core(core) => {
                partition.cpus.value.contains(&core)
                    && self.planned.model.schedule_of(core).is_none()
            }
        }
    }

    fn plain_pd(&self, partition: &Partition, pd: &Pd, list: &mut List) {
        let cpus = &partition.cpus.value;
        let vcpus = pd.vcpus().iter().filter_map(|vcpu| vcpu.cpu);
        if let Some(core) = vcpus
            .chain([pd.cpu])
            .filter(|&core| self.planned.model.schedule_of(core as usize).is_none())
            .find(|&core| cpus.contains(&(core as usize)))
        {
            list.add(
                &pd.name,
                Level::Progress,
                format!("runs on its core {core}"),
            );
        }
        let drivers = self.planned.model.drivers.iter();
        let own = drivers.filter(|it| it.model.is_none() && it.name.value == pd.name);
        for owned in (own.flat_map(|it| it.masters())).filter(|it| it.unprotected.is_some()) {
            let why = format!("has {}, whose DMA is unprotected", owned.name.value);
            list.add(&pd.name, Level::Everything, why).weakens = true;
        }
        if pd.smc {
            list.add(
                &pd.name,
                Level::Progress,
                "can call the firmware, to power off, say",
            );
        }
        if self.can_halt_kernel() {
            list.add(&pd.name, Level::Progress, DEBUG).weakens = true;
        }
    }

    fn unconfined(&self, partition: &Partition, list: &mut List) {
        for each in self.planned.model.unconfined() {
            if !each.is_pd && each.holder == partition.name.value {
                continue;
            }
            let doubt = match each.knowledge {
                Knowledge::Nothing => ", which may do DMA",
                _ => "",
            };
            let why = format!("maps {}{doubt}", each.what.replace('`', ""));
            list.add(&each.holder, Level::Everything, why).weakens = true;
            // A parent can set its child's registers.
            let mut child = &each.holder;
            while let Some(parent) = (self.pds.iter())
                .find(|pd| each.is_pd && pd.children.iter().any(|it| it.name == *child))
            {
                let why = format!("is the parent of {child}");
                list.add(&parent.name, Level::Everything, why).weakens = true;
                child = &parent.name;
            }
        }
    }

    fn neighbours(&self, index: usize, list: &mut List) {
        let model = &self.planned.model;
        let roles = &self.planned.plan.roles;
        let health = (self.pds.iter()).find(|pd| roles.shared(Duty::Health) == Some(&pd.name));
        let timer = health.filter(|_| self.target.kernel == Kernel::Sel4);
        for (at, other) in model
            .partitions
            .iter()
            .enumerate()
            .filter(|&(at, _)| at != index)
        {
            let name = &other.name.value;
            let mut weakens = |level, why: &str| list.add(name, level, why).weakens = true;
            for owned in other.masters().filter(|owned| owned.unprotected.is_some()) {
                let why = format!("has {}, whose DMA is unprotected", owned.name.value);
                weakens(Level::Everything, &why);
            }
            let background = model.windows_of(index).and_then(|it| it.background);
            let gives_time = background.is_some_and(|it| it.value == index)
                && other.cpus.value == model.partitions[index].cpus.value;
            if model.is_direct(at) {
                weakens(
                    Level::Progress,
                    "has direct delivery, so can deactivate others' lines",
                );
            }
            if self.can_halt_kernel() {
                weakens(Level::Progress, DEBUG);
            }
            if timer.is_some_and(|pd| other.cpus.value.contains(&(pd.cpu as usize))) {
                weakens(
                    Level::Progress,
                    "can stop health's timer, and so every watchdog",
                );
            }
            if gives_time {
                list.add(
                    name,
                    Level::Progress,
                    "decides how much of its windows to leave it",
                );
            }
            if !model.board.injects_interrupts() {
                let why = match model.board.interrupt_controller.aplic() {
                    Some(_) => "also maps the APLIC's domain for S-mode",
                    None => "also maps the PLIC's priorities and enables",
                };
                list.add(roles.broker(at), Level::Progress, why);
            }
            let in_turns = other.attachable().map(|owned| &owned.name.value);
            for device in in_turns.filter(|d| model.partitions[index].device_number(d).is_some()) {
                let why = format!("resets {device} between its owners");
                list.add(roles.broker(at), Level::Data, why);
                list.add(name, Level::Progress, format!("can keep {device} attached"));
            }
        }
    }

    fn members(&self, index: usize, list: &mut List) {
        let model = &self.planned.model;
        let is_own = |who: &Who| matches!(who, Who::Partition { index: at, .. } if *at == index);
        for shared in model.shared.iter().filter(|it| it.purpose == Purpose::Own) {
            if !shared
                .members
                .iter()
                .any(|member| is_own(&member.who.value))
            {
                continue;
            }
            for member in shared.members.iter().filter(|m| !is_own(&m.who.value)) {
                let (who, rings) = (model.name_of(member), member.rings());
                let act = match (member.writable, rings) {
                    (true, true) => "reads, writes and rings",
                    (true, false) => "reads and writes",
                    (false, true) => "reads and rings",
                    (false, false) => continue,
                };
                list.add(who, Level::Data, format!("{act} {}", shared.name.value));
            }
        }
    }

    /// Those who manage it, and the stewards of those that it manages.
    fn managers(&self, index: usize, list: &mut List) {
        let model = &self.planned.model;
        if let Some(update) = &model.partitions[index].update {
            let why = format!(
                "has the private half of {}, so chooses what an update runs",
                update.key.value
            );
            list.add("signer", Level::Everything, why);
        }
        for (manager, rights) in model.managers(index) {
            for (right, level, why) in [
                (
                    Rights::DUMP,
                    Level::Everything,
                    "may read its RAM and registers after a fault",
                ),
                (
                    Rights::UPDATE,
                    Level::Progress,
                    "may restart it with any newer guest that is signed, or withhold one",
                ),
                (
                    Rights::RESTART,
                    Level::Progress,
                    "may stop, start and restart it",
                ),
                (
                    Rights::STATUS,
                    Level::Data,
                    "may read its status, and its registers at a fault",
                ),
            ] {
                if rights.has(right) {
                    list.add(model.name_of(manager), level, why);
                }
            }
        }
        let own = Who::Partition { index, irq: None };
        for (other, partition) in model
            .partitions
            .iter()
            .enumerate()
            .filter(|it| it.0 != index)
        {
            if model.managers(other).any(|(it, _)| it.who.value.is(&own)) {
                let why = format!("answers its calls about {}", partition.name.value);
                list.add(&steward_name(partition), Level::Data, why);
            }
        }
    }

    /// Those who put data in its shared devices, beside Septum's PDs.
    fn shared_devices(&self, index: usize, list: &mut List) {
        let model = &self.planned.model;
        for (_, device, _) in model.devices_of(index) {
            let name = &device.name.value;
            if let Some(Backing::Sddf(links)) = &device.backing {
                for link in links {
                    list.add(
                        &link.pd.value,
                        Level::Data,
                        format!("carries the data of {name}"),
                    );
                }
            }
            // A disk's bytes can also be in another disk on the same medium.
            let is_beside = |other: &&SharedDevice| {
                let overlap = device.range().zip(other.range());
                std::ptr::eq(*other, device)
                    || device.driver().is_some_and(|it| other.driver() == Some(it))
                        && overlap.is_some_and(|(a, b)| a.start < b.end && b.start < a.end)
            };
            let fellows =
                (model.shared_devices.iter().filter(is_beside)).flat_map(|it| &it.members);
            for fellow in fellows.filter(|it| it.partition.value != index) {
                let act = match (device.range(), fellow.is_privileged) {
                    (Some(_), true) => "reads and writes",
                    (Some(_), false) => "reads",
                    (None, _) => "can send to it over",
                };
                let who = &model.partitions[fellow.partition.value].name.value;
                list.add(who, Level::Data, format!("{act} {name}"));
            }
        }
    }

    /// Those who can use up a critical partition's time with a doorbell that it takes.
    fn ringers(&self, partition: &Partition, list: &mut List) {
        let model = &self.planned.model;
        for Ring { shared, from, .. } in model
            .unbounded_rings(partition)
            .filter(|_| partition.critical)
        {
            let why = format!(
                "can ring {} without limit: there is no interval",
                shared.name.value
            );
            list.add(model.name_of(from), Level::Progress, why).weakens =
                model.is_ordinary_partition(from);
        }
    }

    fn can_halt_kernel(&self) -> bool {
        self.target.kernel == Kernel::Sel4 && self.target.config == Config::Debug
    }
}

const DEBUG: &str = "can halt seL4's debug build";
