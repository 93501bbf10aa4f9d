//! What a Microkit system asks for, in the terms of an image.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Context, Result};
use septum_microkit::{Map, Pd, Prefill, Schedule, System, Vcpu};
use septum_model::Model;
use septum_protocols::boot::{Cap, NO_PARENT, ThreadSpec, cap, flag};
use septum_protocols::sel4::slot;
use septum_protocols::wiring;
use zerocopy::{FromBytes, FromZeros};

use crate::facts::{Facts, Grant, Space, Thread, Wire};
use crate::party::Party;

/// Regions that may be anywhere are given addresses from here up, which no board has.
const NOWHERE: u64 = 1 << 60;

/// A PD, or one of its vCPUs.
type Source<'a> = (&'a Pd, Option<&'a Vcpu>);

struct Reader<'a> {
    system: &'a System,
    /// In the kernel's order.
    order: Vec<Source<'a>>,
    /// Each region's start and size.
    places: BTreeMap<&'a str, (u64, u64)>,
}

pub fn expansion(model: &Model, system: &System) -> Result<Facts> {
    let (mut places, mut next) = (BTreeMap::new(), NOWHERE);
    for region in &system.regions {
        places.insert(
            region.name.as_str(),
            (region.phys_addr.unwrap_or(next), region.size),
        );
        next += region.size;
    }
    let mut order = Vec::new();
    for pd in system.all_pds() {
        order.push((pd, None));
        order.extend(pd.vcpus().iter().map(|vcpu| (pd, Some(vcpu))));
    }
    order.sort_by_key(|&source| Reverse((traits(source).1.priority, traits(source).0)));
    let reader = Reader {
        system,
        order,
        places,
    };

    let ram = model.board.usable_ram().into_iter().map(|it| it.range());
    let mut facts = Facts {
        ram: ram.chain(std::iter::once(NOWHERE..next)).collect(),
        ..Facts::default()
    };
    for (index, &(pd, vcpu)) in reader.order.iter().enumerate() {
        let party = Party::of_pd(model, &pd.name)
            .and_then(|it| if vcpu.is_some() { it.guest() } else { Some(it) });
        let (name, _, maps) = traits((pd, vcpu));
        let party = party.with_context(|| {
            format!(
                "nothing in the system file calls for `{}`",
                name.escape_debug()
            )
        })?;
        match party {
            Party::Broker(index) => _ = facts.brokers.insert(index, reader.table(pd)?),
            Party::Iommu => facts.iommu = Some(reader.table(pd)?),
            _ => {}
        }
        let irqs = pd.irqs.iter().filter(|_| vcpu.is_none());
        facts.wires.extend(irqs.map(|it| Wire {
            line: it.irq as u32,
            thread: index,
            channel: it.id as u32,
        }));
        let (mut spec, mut far_caps) = (reader.spec((pd, vcpu))?, BTreeMap::new());
        if vcpu.is_none() {
            let mut caps = reader.caps(pd)?;
            far_caps = caps.split_off(&spec.caps.len());
            (caps.into_iter()).for_each(|(slot, held)| spec.caps[slot] = held);
        }
        facts.threads.push(Thread {
            name: name.into(),
            party,
            spec,
            far_caps,
            space: reader.space(maps)?,
            written: None,
            rings: Vec::new(),
        });
    }
    Ok(facts)
}

/// A thread's name, time and maps.
fn traits<'a>((pd, vcpu): Source<'a>) -> (&'a str, Schedule, &'a [Map]) {
    match vcpu.and(pd.vm.as_ref()) {
        Some(vm) => (&vm.name, vm.schedule, &vm.maps),
        None => (&pd.name, pd.schedule, &pd.maps),
    }
}

impl Reader<'_> {
    fn index(&self, name: &str, id: Option<u64>) -> Result<u16> {
        let found = (self.order.iter())
            .position(|(pd, vcpu)| pd.name == name && vcpu.map(|it| it.id) == id);
        Ok(found.with_context(|| format!("there is no `{}`", name.escape_debug()))? as u16)
    }

    fn table<T: FromBytes>(&self, pd: &Pd) -> Result<T> {
        let map = pd.maps.iter().find(|it| it.vaddr == wiring::CONFIG);
        let region = map.and_then(|map| self.system.regions.iter().find(|it| it.name == map.mr));
        let table = region.and_then(|region| match &region.prefill {
            Some(Prefill::Bytes(bytes)) => Some(T::read_from_prefix(bytes).ok()?.0),
            _ => None,
        });
        table.with_context(|| format!("`{}` has no table", pd.name))
    }

    fn space(&self, maps: &[Map]) -> Result<Space> {
        let mut space = Space::default();
        for map in maps {
            let &(start, size) =
                (self.places.get(map.mr.as_str())).context("a map has no region")?;
            // As on seL4, what cannot be read cannot be written.
            let mut perms = map.perms;
            perms.write &= perms.read;
            let grant = Grant {
                address: map.vaddr,
                frames: start..start + size,
                perms,
                is_cached: Some(map.cached),
            };
            space
                .grants
                .extend((perms.read || perms.execute).then_some(grant));
        }
        space.grants.sort_by_key(|it| it.address);
        Ok(space)
    }

    fn spec(&self, (pd, vcpu): Source) -> Result<ThreadSpec> {
        let (
            name,
            Schedule {
                priority,
                budget,
                period,
            },
            _,
        ) = traits((pd, vcpu));
        let mut spec = ThreadSpec {
            priority: priority.into(),
            budget,
            period,
            core: pd.cpu,
            parent: NO_PARENT,
            ..FromZeros::new_zeroed()
        };
        let length = (0..=spec.name.len()).rfind(|&it| name.is_char_boundary(it));
        let name = &name.as_bytes()[..length.unwrap_or(0)];
        spec.name[..name.len()].copy_from_slice(name);
        if let Some(vcpu) = vcpu {
            (spec.flags, spec.id, spec.core) = (flag::VCPU, vcpu.id, vcpu.cpu.unwrap_or(pd.cpu));
            (spec.parent, spec.knock) = (
                self.index(&pd.name, None)?.into(),
                vcpu.knock.unwrap_or(0).into(),
            );
            return Ok(spec);
        }
        let is_parent = |(other, _): &&Source| other.children.iter().any(|it| it.name == pd.name);
        if let Some((parent, _)) = self.order.iter().find(is_parent) {
            (spec.parent, spec.id) = (self.index(&parent.name, None)?.into(), pd.id);
        }
        Ok(spec)
    }

    /// A PD's capabilities, by slot.
    fn caps(&self, pd: &Pd) -> Result<BTreeMap<usize, Cap>> {
        let mut caps = BTreeMap::new();
        let mut put = |slot: usize, id: u64, kind, target, channel: u64| {
            let held = Cap {
                kind,
                channel: channel as u8,
                target,
            };
            caps.insert(slot + id as usize, held);
        };
        for (own, other) in self.system.ends_of(pd) {
            let target = self.index(&other.pd, None)?;
            if own.notify {
                put(slot::NOTIFY, own.id, cap::NOTIFICATION, target, other.id);
            }
            if own.pp {
                put(slot::CALL, own.id, cap::ENDPOINT, target, other.id);
            }
        }
        let rights = u64::from(pd.extensions) * u64::from(cap::EXTENDED);
        for irq in &pd.irqs {
            put(slot::IRQ, irq.id, cap::IRQ, irq.irq as u16, rights);
        }
        for child in &pd.children {
            put(
                slot::CHILD_TCB,
                child.id,
                cap::TCB,
                self.index(&child.name, None)?,
                rights,
            );
        }
        for vcpu in pd.vcpus() {
            let target = self.index(&pd.name, Some(vcpu.id))?;
            put(slot::VM_TCB, vcpu.id, cap::TCB, target, rights);
            put(slot::VCPU, vcpu.id, cap::VCPU, target, rights);
        }
        if pd.smc {
            put(slot::SMC, 0, cap::SMC, 0, 0);
        }
        Ok(caps)
    }
}
