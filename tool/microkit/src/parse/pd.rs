//! `<protection_domain>` and what it holds.

use std::path::PathBuf;

use septum_source::Element;

use super::dialect::Dialect;
use super::reader::{Reader, place};
use crate::{Cap, Irq, MAX_PRIORITY, Pd, Program, Schedule, SetVar, Trigger, Vcpu, Vm};

impl Reader<'_> {
    pub(super) fn pd(&mut self, element: Element, is_child: bool, has_domains: bool) -> Option<Pd> {
        let left_out: &[&str] = if is_child { &[] } else { &["id", "setvar_id"] };
        match element.attribute("pp") {
            Some(old) => {
                (self.report.error(old.span, "unknown attribute `pp` on <protection_domain>"))
                    .help("since Microkit 2.0, the caller's <end> of each <channel> has pp=\"true\"; remove it here");
            }
            None => element.check_attributes_without(left_out, self.report),
        }
        let name = self.get(element, "name", Dialect::text);
        let mut pd = Pd::new(name.clone().unwrap_or_default(), "");
        pd.span = Some(element.span());
        if is_child {
            pd.id = self.need(element, "id", Dialect::number).unwrap_or(pd.id);
            pd.setvar_id = self.get(element, "setvar_id", Dialect::text);
        }
        let priority = self.get(element, "priority", pd_priority).unwrap_or(0);
        pd.schedule = self.schedule(element, priority);
        pd.passive = self
            .get(element, "passive", Dialect::boolean)
            .unwrap_or(pd.passive);
        pd.stack_size = self
            .get(element, "stack_size", Dialect::size)
            .unwrap_or(pd.stack_size);
        pd.smc = self.get(element, "smc", Dialect::boolean).unwrap_or(pd.smc);
        pd.fpu = self.get(element, "fpu", Dialect::boolean).unwrap_or(pd.fpu);
        pd.cpu = self.get(element, "cpu", Dialect::cpu).unwrap_or(pd.cpu);
        if has_domains {
            pd.domain = self.need(element, "domain", Dialect::text);
        } else if let Some(domain) = element.attribute("domain") {
            self.report.error(
                domain.span,
                "a PD names a domain, but no <domains> comes before it",
            );
        }

        for child in self.children(element) {
            match child.name() {
                "map" => pd.maps.extend(self.map(child, true)),
                "irq" => pd.irqs.extend(self.irq(child)),
                "setvar" => pd.setvars.extend(self.setvar(child)),
                "protection_domain" => pd.children.extend(self.pd(child, true, has_domains)),
                "ioport" => self.x86_only(child),
                _ => {}
            }
        }
        pd.program = self.program(element).unwrap_or(pd.program);
        pd.vm = element
            .at_most_one("virtual_machine", self.report)
            .and_then(|vm| self.vm(vm));
        if let Some(cspace) = element.at_most_one("cspace", self.report) {
            cspace.check_attributes(self.report);
            let caps = self.children(cspace);
            pd.caps = caps.into_iter().filter_map(|cap| self.cap(cap)).collect();
        }
        name.map(|_| pd)
    }

    fn schedule(&mut self, element: Element, priority: u8) -> Schedule {
        let budget = self
            .get(element, "budget", Dialect::number)
            .unwrap_or(Schedule::at(priority).budget);
        let period = self
            .get(element, "period", Dialect::number)
            .unwrap_or(budget);
        Schedule {
            priority,
            budget,
            period,
        }
    }

    fn program(&mut self, pd: Element) -> Option<Program> {
        let Some(element) = pd.at_most_one("program_image", self.report) else {
            self.report
                .error(
                    pd.span(),
                    "<protection_domain> is missing its <program_image>",
                )
                .help("add <program_image path=\"NAME.elf\"/>");
            return None;
        };
        self.leaf(element);
        Some(Program {
            path_for_symbols: self
                .get(element, "path_for_symbols", Dialect::text)
                .map(PathBuf::from),
            path: self.get(element, "path", Dialect::text)?.into(),
            span: Some(place(element, "path")),
        })
    }

    fn irq(&mut self, element: Element) -> Option<Irq> {
        self.leaf(element);
        let irq = self.get(element, "irq", Dialect::decimal);
        let id = self.get(element, "id", Dialect::decimal);
        let trigger = self
            .get(element, "trigger", Dialect::trigger)
            .unwrap_or(Trigger::Level);
        let setvar_id = self.get(element, "setvar_id", Dialect::text);
        Some(Irq {
            irq: irq?,
            id: id?,
            trigger,
            setvar_id,
            span: Some(element.span()),
        })
    }

    fn setvar(&mut self, element: Element) -> Option<SetVar> {
        self.leaf(element);
        let symbol = self.get(element, "symbol", Dialect::text);
        let region = self.get(element, "region_paddr", Dialect::text);
        Some(SetVar {
            symbol: symbol?,
            region_paddr: region?,
            span: Some(element.span()),
        })
    }

    fn cap(&mut self, element: Element) -> Option<Cap> {
        self.leaf(element);
        let slot = self.get(element, "slot", Dialect::number);
        let pd = self.get(element, "pd", Dialect::text);
        Some(Cap {
            kind: element.name().to_owned(),
            slot: slot?,
            pd: pd?,
            span: Some(element.span()),
        })
    }

    fn vm(&mut self, element: Element) -> Option<Vm> {
        element.check_attributes(self.report);
        let name = self.get(element, "name", Dialect::text);
        let written = self.get(element, "priority", Dialect::number).unwrap_or(0);
        let priority = written as u8;
        if written != u64::from(priority) {
            let message =
                format!("priority {written} is out of range; Microkit cuts it to {priority}");
            self.overlooked(place(element, "priority"), message);
        }
        let schedule = self.schedule(element, priority);
        let (mut vcpus, mut maps) = (Vec::new(), Vec::new());
        for child in self.children(element) {
            match child.name() {
                "vcpu" => vcpus.extend(self.vcpu(child)),
                _ => maps.extend(self.map(child, false)),
            }
        }
        Some(Vm {
            name: name?,
            schedule,
            vcpus,
            maps,
            span: Some(element.span()),
        })
    }

    fn vcpu(&mut self, element: Element) -> Option<Vcpu> {
        self.leaf(element);
        if let Some(setvar) = element.attribute("setvar_id") {
            self.overlooked(
                setvar.span,
                "`setvar_id` on a <vcpu> has no effect in Microkit 2.3".to_owned(),
            );
        }
        let cpu = self.get(element, "cpu", Dialect::cpu);
        Some(Vcpu {
            id: self.get(element, "id", Dialect::decimal)?,
            cpu,
            knock: None,
            span: Some(element.span()),
        })
    }
}

fn pd_priority(dialect: Dialect, text: &str) -> Result<u8, String> {
    let priority = u8::try_from(dialect.number(text)?)
        .ok()
        .filter(|&priority| priority <= MAX_PRIORITY);
    priority.ok_or_else(|| format!("a priority is from 0 to {MAX_PRIORITY}"))
}
