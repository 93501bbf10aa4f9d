//! Whom a thread acts for.

use septum_model::{Member, Model, Who};

/// A number is a position in the system file: among its partitions, its shared devices or its drivers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Party {
    Guest(usize),
    Broker(usize),
    Vmm(usize),
    Gate(usize),
    Monitor(usize),
    Attest(usize),
    Regulator(usize),
    Steward(usize),
    Health,
    Console,
    Iommu,
    WayMasks,
    Filler,
    Relay(String),
    BackEnd(usize),
    Driver(usize),
    /// One of the file's own PDs.
    Plain(String),
    /// The virtual machine of that PD.
    PlainGuest(String),
}

use Party::*;

impl Party {
    /// The party of the PD with this name, if the system file calls for one.
    pub fn of_pd(model: &Model, name: &str) -> Option<Self> {
        if model.plain.all_pds().iter().any(|pd| pd.name == name) {
            return Some(Plain(name.into()));
        }
        let is_relay =
            (name.strip_prefix("septum-relay")).is_some_and(|it| it.parse::<u8>().is_ok());
        let known = called_for(model).into_iter().find(|it| it.0 == name);
        (known.map(|(_, party)| party)).or(is_relay.then(|| Relay(name.into())))
    }

    /// The party of its virtual machine.
    pub fn guest(&self) -> Option<Self> {
        match self {
            &Broker(index) => Some(Guest(index)),
            Plain(name) => Some(PlainGuest(name.clone())),
            _ => None,
        }
    }

    /// Who has a member's memory.
    pub fn of_member(model: &Model, member: &Member) -> Option<Self> {
        match &member.who.value {
            &Who::Partition { index, .. } => Some(Guest(index)),
            Who::Pd { name, .. } => Self::of_pd(model, name),
        }
    }

    /// Who rings for a member, and is rung for it.
    pub fn ringer(model: &Model, member: &Member) -> Option<Self> {
        Self::of_member(model, member).map(|party| match party {
            Guest(index) => Broker(index),
            pd => pd,
        })
    }

    /// The partition whose cores and time it has.
    pub fn partition(&self) -> Option<usize> {
        match *self {
            Guest(it) | Broker(it) | Vmm(it) | Gate(it) | Monitor(it) | Attest(it)
            | Regulator(it) => Some(it),
            _ => None,
        }
    }

    /// Who may hear of its faults, and control it.
    pub fn parent(&self, model: &Model) -> Option<Self> {
        match self {
            &Guest(it) | &Vmm(it) | &Gate(it) | &Monitor(it) => Some(Broker(it)),
            Health | Attest(_) | Regulator(_) | WayMasks => None,
            PlainGuest(name) => Some(Plain(name.clone())),
            Plain(name) => (model.plain.all_pds().into_iter())
                .find(|pd| pd.children.iter().any(|child| child.name == *name))
                .map(|pd| Plain(pd.name.clone())),
            _ => Some(Health),
        }
    }

    /// Those that have devices which do DMA, in the order in which the `iommu` PD numbers them.
    pub fn dma_owners(model: &Model) -> Vec<Self> {
        let drivers = model.drivers.iter().enumerate();
        let drivers = (drivers.filter(|(_, it)| it.masters().next().is_some())).map(|(at, it)| {
            it.model
                .map_or_else(|| Plain(it.name.value.clone()), |_| Driver(at))
        });
        model.dma_partitions().map(Guest).chain(drivers).collect()
    }
}

/// Septum's PDs that the file gives a reason for, but for relays.
fn called_for(model: &Model) -> Vec<(String, Party)> {
    let mut all = Vec::new();
    let mut add =
        |is_wanted: bool, name: String, party| all.extend(is_wanted.then_some((name, party)));
    add(model.has_health(), "health".into(), Health);
    add(model.console.is_some(), "console".into(), Console);
    add(!model.masters().is_empty(), "iommu".into(), Iommu);
    add(model.has_cache_ways(), "cache_ways".into(), WayMasks);
    add(
        model.partitions.iter().any(|it| it.critical),
        "septum-filler".into(),
        Filler,
    );
    for (at, partition) in model.partitions.iter().enumerate() {
        let name = &partition.name.value;
        add(true, format!("{name}_broker"), Broker(at));
        add(true, format!("{name}_vmm"), Vmm(at));
        add(model.measure, format!("{name}_attest"), Attest(at));
        add(
            model.devices_of(at).next().is_some(),
            format!("septum-gate_{name}"),
            Gate(at),
        );
        add(
            model.stewarded().any(|it| it == at),
            format!("septum-steward_{name}"),
            Steward(at),
        );
        for vcpu in 0..partition.cpus.value.len() {
            add(
                partition.firmware.is_some(),
                format!("{name}_monitor{vcpu}"),
                Monitor(at),
            );
            add(
                partition.bandwidth.is_some(),
                format!("{name}_cache{vcpu}"),
                Regulator(at),
            );
        }
    }
    for (at, device) in model.shared_devices.iter().enumerate() {
        add(
            true,
            format!("septum-served_{}", device.name.value),
            BackEnd(at),
        );
    }
    for (at, driver) in model.drivers.iter().enumerate() {
        add(
            driver.model.is_some(),
            format!("septum-driver_{}", driver.name.value),
            Driver(at),
        );
    }
    all
}
