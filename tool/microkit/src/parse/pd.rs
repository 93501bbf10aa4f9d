//! `<protection_domain>` and what it holds.

use std::path::PathBuf;

use septum_source::Element;

use super::reader::place;
use super::{Dialect, Reader};
use crate::{Cap, Irq, MAX_PRIORITY, Pd, Program, Schedule, SetVar, Trigger, Vcpu, Vm};

const CHILDREN: [&str; 8] = [
    "program_image",
    "map",
    "irq",
    "setvar",
    "protection_domain",
    "virtual_machine",
    "cspace",
    "ioport",
];

impl Reader<'_> {
    pub(super) fn pd(&mut self, element: Element, is_child: bool, has_domains: bool) -> Option<Pd> {
        let mut names = vec![
            "name",
            "priority",
            "budget",
            "period",
            "passive",
            "stack_size",
            "smc",
            "fpu",
            "cpu",
            "domain",
        ];
        if is_child {
            names.extend(["id", "setvar_id"]);
        }
        element.allow(&names, self.report);
        let name = self.required(element, "name", Dialect::text);
        let mut pd = Pd::new(name.clone().unwrap_or_default(), "");
        pd.span = Some(element.span());
        if is_child {
            pd.id = self
                .required(element, "id", Dialect::number)
                .unwrap_or(pd.id);
            pd.setvar_id = self.optional(element, "setvar_id", Dialect::text);
        }
        let priority = self.optional(element, "priority", pd_priority).unwrap_or(0);
        pd.schedule = self.schedule(element, priority);
        pd.passive = self
            .optional(element, "passive", Dialect::boolean)
            .unwrap_or(pd.passive);
        pd.stack_size = self
            .optional(element, "stack_size", Dialect::size)
            .unwrap_or(pd.stack_size);
        pd.smc = self
            .optional(element, "smc", Dialect::boolean)
            .unwrap_or(pd.smc);
        pd.fpu = self
            .optional(element, "fpu", Dialect::boolean)
            .unwrap_or(pd.fpu);
        pd.cpu = self
            .optional(element, "cpu", Dialect::cpu)
            .unwrap_or(pd.cpu);
        if has_domains {
            pd.domain = self.required(element, "domain", Dialect::text);
        } else if let Some(domain) = element.attribute("domain") {
            self.report.error(
                domain.span,
                "a PD names a domain, but no <domains> comes before it",
            );
        }

        for child in self.children(element, &CHILDREN) {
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
            cspace.allow(&[], self.report);
            let caps = self.children(cspace, &["cap_tcb", "cap_sc", "cap_vspace"]);
            pd.caps = caps.into_iter().filter_map(|cap| self.cap(cap)).collect();
        }
        name.map(|_| pd)
    }

    fn schedule(&mut self, element: Element, priority: u8) -> Schedule {
        let budget = self
            .optional(element, "budget", Dialect::number)
            .unwrap_or(Schedule::at(priority).budget);
        let period = self
            .optional(element, "period", Dialect::number)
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
        self.leaf(element, &["path", "path_for_symbols"]);
        Some(Program {
            path_for_symbols: self
                .optional(element, "path_for_symbols", Dialect::text)
                .map(PathBuf::from),
            path: self.required(element, "path", Dialect::text)?.into(),
            span: Some(place(element, "path")),
        })
    }

    fn irq(&mut self, element: Element) -> Option<Irq> {
        self.leaf(element, &["irq", "id", "trigger", "setvar_id"]);
        let irq = self.required(element, "irq", Dialect::decimal);
        let id = self.required(element, "id", Dialect::decimal);
        let trigger = self
            .optional(element, "trigger", Dialect::trigger)
            .unwrap_or(Trigger::Level);
        let setvar_id = self.optional(element, "setvar_id", Dialect::text);
        Some(Irq {
            irq: irq?,
            id: id?,
            trigger,
            setvar_id,
            span: Some(element.span()),
        })
    }

    fn setvar(&mut self, element: Element) -> Option<SetVar> {
        self.leaf(element, &["symbol", "region_paddr"]);
        let symbol = self.required(element, "symbol", Dialect::text);
        let region = self.required(element, "region_paddr", Dialect::text);
        Some(SetVar {
            symbol: symbol?,
            region_paddr: region?,
            span: Some(element.span()),
        })
    }

    fn cap(&mut self, element: Element) -> Option<Cap> {
        self.leaf(element, &["slot", "pd"]);
        let slot = self.required(element, "slot", Dialect::number);
        let pd = self.required(element, "pd", Dialect::text);
        Some(Cap {
            kind: element.name().to_owned(),
            slot: slot?,
            pd: pd?,
            span: Some(element.span()),
        })
    }

    fn vm(&mut self, element: Element) -> Option<Vm> {
        element.allow(&["name", "priority", "budget", "period"], self.report);
        let name = self.required(element, "name", Dialect::text);
        let written = self
            .optional(element, "priority", Dialect::number)
            .unwrap_or(0);
        let priority = written as u8;
        if written != u64::from(priority) {
            let message =
                format!("priority {written} is out of range; Microkit cuts it to {priority}");
            self.overlooked(place(element, "priority"), message);
        }
        let schedule = self.schedule(element, priority);
        let (mut vcpus, mut maps) = (Vec::new(), Vec::new());
        for child in self.children(element, &["vcpu", "map"]) {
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
        self.leaf(element, &["id", "cpu", "setvar_id"]);
        if let Some(setvar) = element.attribute("setvar_id") {
            self.overlooked(
                setvar.span,
                "`setvar_id` on a <vcpu> has no effect in Microkit 2.3".to_owned(),
            );
        }
        let cpu = self.optional(element, "cpu", Dialect::cpu);
        Some(Vcpu {
            id: self.required(element, "id", Dialect::decimal)?,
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
