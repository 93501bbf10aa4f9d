//! A map as one page, with no script and nothing to fetch.

use std::collections::BTreeMap;

use septum_host::Size;
use septum_model::duration;

use super::map::{Core, Map, Partition};
use super::resources::{Bank, Kind, Memory};
use super::schedules::{Schedule, Window};
use super::tables::{Cell, Piece, Table};

/// The number of hues in the style sheet.
const HUES: usize = 8;
/// Free RAM is drawn no wider than this share of what is in use.
const WIDEST_GAP: u64 = 4;

/// Everything from a file passes through here.
fn escape(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '&' | '<' | '>' | '"' | '\'' => format!("&#{};", u32::from(c)),
        c if c.is_control() => '\u{fffd}'.into(),
        c => c.into(),
    });
    escaped.collect()
}

struct Page<'a> {
    map: &'a Map,
    /// A partition shares its hue with its own PDs.
    hues: BTreeMap<&'a str, usize>,
}

pub fn render(map: &Map) -> String {
    let plain = map.pds.iter().filter(|pd| !pd.internal).map(|pd| &pd.name);
    let owners = map.partitions.iter().map(|p| &p.name).chain(plain);
    let mut hues: BTreeMap<_, _> = owners.map(String::as_str).zip((0..HUES).cycle()).collect();
    for pd in &map.pds {
        let hue = pd.partition.as_deref().and_then(|name| hues.get(name));
        hues.extend(hue.copied().map(|hue| (pd.name.as_str(), hue)));
    }
    let page = Page { map, hues };
    let sections = page
        .sections()
        .into_iter()
        .filter(|(.., body)| !body.is_empty());
    let (mut links, mut body) = (String::new(), String::new());
    for (title, lead, content) in sections {
        let id = title.to_lowercase().replace(' ', "-");
        links += &format!("<a href=\"#{id}\">{title}</a>");
        body +=
            &format!("<section id=\"{id}\"><h2>{title}</h2><p>{lead}</p>\n{content}</section>\n");
    }
    format!(
        include_str!("page.html"),
        title = escape(&map.system),
        summary = escape(&map.summary()),
        style = include_str!("page.css"),
        verdict = page.verdict(),
        links = links,
        body = body,
    )
}

impl Page<'_> {
    fn sections(&self) -> [(&'static str, &'static str, String); 10] {
        let map = self.map;
        let cores: String = map.cores.iter().map(|core| self.core(core)).collect();
        let cards: String = map.partitions.iter().map(|p| self.card(p)).collect();
        let banks: String = map.ram.iter().map(|bank| self.bank(bank)).collect();
        let with = |main, what, rest| self.table(&main) + &self.folded(what, &rest);
        [
            (
                "Cores",
                "Each guest has its cores to itself, apart from the PDs shown with it, unless they \
                 have a schedule.",
                wrap("cores", &cores),
            ),
            (
                "Schedules",
                "A window is its tenant's alone. An interrupt that comes outside waits for the next.",
                map.schedules.iter().map(|it| self.schedule(it)).collect(),
            ),
            (
                "Partitions",
                "Whom each must trust: for <b>everything</b> if they could read or change its memory, \
                 for <b>progress</b> if they could stop or delay it, or only for the <b>data</b> that \
                 it takes from them. All share the memory bus, and can slow each other.",
                wrap("cards", &cards),
            ),
            (
                "Memory",
                "Every mapping, with its rights and the address that its holder sees. Small regions \
                 are drawn too wide, and free RAM too narrow.",
                banks
                    + &with(
                        map.memory_table(false),
                        "regions of Septum's own",
                        map.memory_table(true),
                    ),
            ),
            (
                "Devices",
                "Only its owner can reach a device's registers.",
                with(
                    map.device_table(true),
                    "with no owner",
                    map.device_table(false),
                ),
            ),
            (
                "Interrupts",
                "Whom each interrupt passes on the way to its owner, and how long that can take.",
                self.table(&map.interrupt_table()),
            ),
            (
                "Cache colours",
                "Partitions with no colour in common share no set of the last-level cache.",
                self.strip() + &self.table(&map.color_table()),
            ),
            (
                "Channels",
                "Who can notify or call whom, with each end's number. A broker rings for its guest.",
                with(
                    map.channel_table(false),
                    "between Septum's own PDs",
                    map.channel_table(true),
                ),
            ),
            (
                "Stacks",
                "The most that each trusted program can use, as its compiled code shows.",
                self.table(&map.stack_table()),
            ),
            (
                "Missing bounds",
                "These programs have code that cannot be bounded.",
                self.table(&map.unbounded_table()),
            ),
        ]
    }

    /// Says at the top whether the file has given any isolation away.
    fn verdict(&self) -> String {
        let all = self.map.partitions.iter().flat_map(|p| &p.trusts);
        let mut gaps: Vec<_> = all
            .filter(|t| t.weakens)
            .map(|t| (&t.who, &t.why))
            .collect();
        gaps.sort();
        gaps.dedup();
        let item = |(who, why): &(&String, &String)| {
            format!("<li>{} {}</li>", self.party(who), escape(why))
        };
        let items: String = gaps.iter().map(item).collect();
        if items.is_empty() {
            return items;
        }
        wrap(
            "verdict",
            &format!("<b>This system weakens the isolation:</b><ul>{items}</ul>"),
        )
    }

    fn class(&self, name: &str) -> String {
        self.hues
            .get(name)
            .map_or("septum".into(), |hue| format!("h{hue}"))
    }

    fn party(&self, name: &str) -> String {
        let is_guest = self.map.partitions.iter().any(|p| p.name == name);
        let kind = if is_guest { "guest" } else { "pd" };
        format!(
            "<bdi class=\"{kind} {}\">{}</bdi>",
            self.class(name),
            escape(name)
        )
    }

    fn core(&self, core: &Core) -> String {
        let (class, owner) = match &core.partition {
            Some(_) if core.partitions.len() > 1 => {
                ("septum".into(), escape(&core.partitions.join(", ")))
            }
            Some(name) => (self.class(name), escape(name)),
            None if core.pds.is_empty() => ("free".into(), "unused".into()),
            None => ("septum".into(), "no guest".into()),
        };
        let pds: Vec<_> = core.pds.iter().map(|pd| self.party(pd)).collect();
        let (cpu, pds) = (core.cpu, pds.join(" "));
        wrap(
            &format!("core {class}"),
            &format!("<small>core {cpu}</small><b>{owner}</b>{pds}"),
        )
    }

    /// A bar for one period, and each tenant's share of that.
    fn schedule(&self, schedule: &Schedule) -> String {
        let block = |window: &Window| {
            let class = (window.tenant.as_deref()).map_or("free".into(), |it| self.class(it));
            let name = escape(window.tenant.as_deref().unwrap_or("idle"));
            let (time, width) = (duration(window.duration), window.duration);
            format!(
                "<div class=\"{class}\" style=\"flex:{width} 0 0\" title=\"{name}, {time}\"><b>{name}</b>{time}</div>"
            )
        };
        let blocks: String = schedule.windows.iter().map(block).collect();
        let (title, period) = (schedule.title(), duration(schedule.period));
        let scale = format!("<code>0</code>{title}<code>{period}</code>");
        wrap("bar", &blocks) + &wrap("scale", &scale) + &self.table(&schedule.table(false))
    }

    fn card(&self, partition: &Partition) -> String {
        let fact = |(name, value): (&str, String)| {
            format!("<div><dt>{name}</dt><dd>{}</dd></div>", escape(&value))
        };
        let facts: String = partition.facts().into_iter().map(fact).collect();
        let badge = if partition.critical {
            " <small>critical</small>"
        } else {
            ""
        };
        let (name, trust) = (escape(&partition.name), self.table(&partition.trust()));
        let class = format!("card {}", self.class(&partition.name));
        wrap(
            &class,
            &format!("<h3>{name}{badge}</h3><dl>{facts}</dl>{trust}"),
        )
    }

    /// A bar for one bank of RAM. Coloured regions lie in between each other, and are drawn in turn.
    fn bank(&self, bank: &Bank) -> String {
        let end = bank.base + bank.size;
        let is_here = |memory: &&Memory| {
            memory.kind != Kind::Internal
                && memory
                    .start
                    .is_some_and(|at| (bank.base..end).contains(&at))
        };
        let regions: Vec<_> = self.map.memory.iter().filter(is_here).collect();
        let used: u64 = regions.iter().map(|memory| memory.size).sum();
        let block = |class: &str, name: &str, size: u64, width: u64| {
            let (name, size, share) = (escape(name), Size(size), 1000 * width / used.max(1));
            format!(
                "<div class=\"{class}\" style=\"flex-grow:{share}\" title=\"{name}, {size}\"><b>{name}</b>{size}</div>"
            )
        };
        // Less than this is only what alignment leaves.
        let gap = |size: u64| match size > bank.size / 64 {
            true => block("free", "free", size, size.min(used / WIDEST_GAP)),
            false => String::new(),
        };
        let (mut at, mut blocks) = (bank.base, String::new());
        for memory in &regions {
            let owner = memory
                .access
                .first()
                .filter(|_| memory.kind != Kind::Shared);
            let class = owner.map_or("septum".into(), |access| self.class(&access.who));
            blocks += &gap(memory.start.unwrap_or(at).saturating_sub(at));
            blocks += &block(&class, &memory.name, memory.size, memory.size);
            at = at.max(memory.end.unwrap_or(at));
        }
        if regions.is_empty() {
            return blocks;
        }
        let scale = format!(
            "<code>{:#x}</code>{} of RAM<code>{end:#x}</code>",
            bank.base,
            Size(bank.size)
        );
        wrap("bar", &(blocks + &gap(end.saturating_sub(at)))) + &wrap("scale", &scale)
    }

    fn strip(&self) -> String {
        let square = |(color, owners): (usize, &Vec<String>)| match &owners[..] {
            [] => wrap("free", &color.to_string()),
            [owner] => wrap(&self.class(owner), &color.to_string()),
            _ => wrap("septum", &color.to_string()),
        };
        let squares: String = self.map.colors.iter().enumerate().map(square).collect();
        wrap("strip", &squares)
    }

    fn cell(&self, cell: &Cell) -> String {
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) => escape(text),
            Piece::Code(text) => format!("<code>{}</code>", escape(text)),
            Piece::Party(name) => self.party(name),
            Piece::Warning(text) => format!("<strong>{}</strong>", escape(text)),
        };
        format!("<td>{}</td>", cell.iter().map(piece).collect::<String>())
    }

    fn table(&self, table: &Table) -> String {
        if table.rows.is_empty() {
            return String::new();
        }
        let header: String = table
            .header
            .iter()
            .map(|name| format!("<th>{name}</th>"))
            .collect();
        let row = |row: &Vec<Cell>| {
            let cells: String = row.iter().map(|cell| self.cell(cell)).collect();
            format!("<tr>{cells}</tr>\n")
        };
        let rows: String = table.rows.iter().map(row).collect();
        wrap(
            "table",
            &format!("<table><tr>{header}</tr>\n{rows}</table>"),
        )
    }

    fn folded(&self, what: &str, table: &Table) -> String {
        match table.rows.len() {
            0 => String::new(),
            count => format!(
                "<details><summary>{count} {what}</summary>{}</details>",
                self.table(table)
            ),
        }
    }
}

/// A `<div>` round some markup, unless there is none.
fn wrap(class: &str, markup: &str) -> String {
    if markup.is_empty() {
        return String::new();
    }
    format!("<div class=\"{class}\">{markup}</div>\n")
}
