//! The symbols that a system asks to have set in a PD's program.

use septum_source::Span;

use crate::{Pd, System};

/// What a symbol receives. Regions are given by name.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Number(u64),
    Size(&'a str),
    PrefillSize(&'a str),
    Address(&'a str),
}

pub(crate) struct Assignment<'a> {
    pub symbol: &'a str,
    pub value: Value<'a>,
    pub span: Option<Span>,
}

/// Every `setvar` that names a symbol of `pd`, from whichever element.
pub(crate) fn assignments<'a>(system: &'a System, pd: &'a Pd) -> Vec<Assignment<'a>> {
    let mut all = Vec::new();
    let mut add = |symbol: Option<&'a String>, value, span: Option<Span>| {
        all.extend(symbol.map(|symbol| Assignment {
            symbol,
            value,
            span: span.or(pd.span),
        }));
    };
    for map in &pd.maps {
        add(
            map.setvar_vaddr.as_ref(),
            Value::Number(map.vaddr),
            map.span,
        );
        add(map.setvar_size.as_ref(), Value::Size(&map.mr), map.span);
        add(
            map.setvar_prefill_size.as_ref(),
            Value::PrefillSize(&map.mr),
            map.span,
        );
    }
    for irq in &pd.irqs {
        add(irq.setvar_id.as_ref(), Value::Number(irq.id), irq.span);
    }
    for setvar in &pd.setvars {
        add(
            Some(&setvar.symbol),
            Value::Address(&setvar.region_paddr),
            setvar.span,
        );
    }
    for child in &pd.children {
        add(
            child.setvar_id.as_ref(),
            Value::Number(child.id),
            child.span,
        );
    }
    for (end, _) in system.ends_of(pd) {
        add(end.setvar_id.as_ref(), Value::Number(end.id), end.span);
    }
    all
}
