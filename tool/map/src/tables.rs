//! A map as tables, which text and HTML each lay out in their own way.

use septum_host::Size;
use septum_model::duration;

use super::map::{Map, Partition};
use super::resources::{Device, Kind, Memory};
use super::routes::{Channel, ChannelEnd};
use super::schedules::Schedule;
use super::trust;

/// A piece of a cell. All of them may hold the user's text.
#[derive(Clone)]
pub enum Piece {
    Text(String),
    /// A number or an address.
    Code(String),
    /// A partition or a PD.
    Party(String),
    Warning(String),
}

pub type Cell = Vec<Piece>;

pub struct Table {
    pub header: &'static [&'static str],
    pub rows: Vec<Vec<Cell>>,
}

fn text(text: impl ToString) -> Cell {
    vec![Piece::Text(text.to_string())]
}

fn code(text: impl ToString) -> Cell {
    vec![Piece::Code(text.to_string())]
}

fn range(start: u64, end: u64) -> Cell {
    code(format!("{start:#010x}..{end:#010x}"))
}

fn instructions(count: Option<u64>) -> Cell {
    count.map_or(Cell::new(), |count| code(format!("{count} instructions")))
}

fn party(name: &str) -> Cell {
    vec![Piece::Party(name.into())]
}

fn joined(cells: impl Iterator<Item = Cell>, between: &str) -> Cell {
    cells.collect::<Vec<_>>().join(&Piece::Text(between.into()))
}

fn parties<'a>(names: impl IntoIterator<Item = &'a String>) -> Cell {
    joined(names.into_iter().map(|name| party(name)), ", ")
}

/// As a system file writes it: `0,2-3`.
pub fn list(numbers: impl IntoIterator<Item = u64>) -> String {
    let numbers: Vec<_> = numbers.into_iter().collect();
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

impl Partition {
    /// What the system file says of it, each with its attribute's name.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let facts = [
            ("guest", Some(self.guest.clone())),
            ("cpus", Some(list(self.cpus.iter().map(|&cpu| cpu as u64)))),
            (
                "memory",
                Some(format!(
                    "{}, seen at {:#x}",
                    Size(self.memory),
                    self.ram_base
                )),
            ),
            ("delivery", Some(self.delivery.into())),
            ("on_fault", Some(self.on_fault.into())),
            ("colors", self.colors.clone().map(list)),
            ("cache_ways", self.cache_ways.clone().map(list)),
            ("bandwidth", self.bandwidth.clone()),
        ];
        (facts
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?))))
        .collect()
    }

    pub fn trust(&self) -> Table {
        let rows = self.trusts.iter().map(|trust| {
            let level = trust::word(trust.level);
            let why = if trust.weakens {
                Piece::Warning
            } else {
                Piece::Text
            };
            vec![party(&trust.who), text(level), vec![why(trust.why.clone())]]
        });
        Table {
            header: &["Trusts", "For", "Because it"],
            rows: rows.collect(),
        }
    }
}

impl Schedule {
    pub fn title(&self) -> String {
        let flush = if self.flush {
            ", flushed at each switch"
        } else {
            ""
        };
        format!("core {}, every {}{flush}", self.cpu, duration(self.period))
    }

    /// With `drawn`, each row shows where in the period its windows are.
    pub fn table(&self, drawn: bool) -> Table {
        const WIDTH: u64 = 40;
        let rows = self.tenants.iter().map(|share| {
            let mark = |at: u64| {
                let (from, to) = (at * self.period, (at + 1) * self.period);
                let mut own = self.windows.iter().filter(|it| it.tenant == share.name);
                let is_own =
                    own.any(|it| it.start * WIDTH < to && from < (it.start + it.duration) * WIDTH);
                if is_own { '#' } else { '.' }
            };
            let percent = 100.0 * share.time as f64 / self.period as f64;
            let is_background = share.name.is_some() && share.name == self.background;
            let more = if is_background {
                ", and unused time"
            } else {
                ""
            };
            let mut row = vec![
                share.name.as_deref().map_or(text("idle"), party),
                text(format!("{} ({percent:.1}%){more}", duration(share.time))),
                code(share.worst_wait.map_or("no bound".into(), duration)),
                parties(&share.pds),
            ];
            row.splice(
                1..1,
                drawn.then(|| code(String::from_iter((0..WIDTH).map(mark)))),
            );
            row
        });
        Table {
            header: match drawn {
                true => &["For", "Windows", "Share", "Worst wait", "PDs"],
                false => &["For", "Share", "Worst wait", "PDs"],
            },
            rows: rows.collect(),
        }
    }
}

impl Map {
    pub fn summary(&self) -> String {
        let kernel = if self.kernel == "sel4" {
            "seL4"
        } else {
            "the embedded kernel"
        };
        format!("{} ({}), on {kernel}", self.board, self.description)
    }

    pub fn core_table(&self) -> Table {
        let rows = (self.cores.iter()).map(|core| {
            vec![
                code(core.cpu),
                parties(&core.partitions),
                parties(&core.pds),
                instructions(core.longest_masked),
            ]
        });
        Table {
            header: &["Core", "Guest", "PDs", "Longest masked"],
            rows: rows.collect(),
        }
    }

    /// Septum's own regions, or all the rest.
    pub fn memory_table(&self, internal: bool) -> Table {
        let image = self.memory.iter().find(|memory| memory.kind == Kind::Image);
        let row = |memory: &Memory| {
            let is_stored = image.is_some_and(|it| it.start < memory.start && memory.end <= it.end);
            let place =
                memory
                    .start
                    .zip(memory.end)
                    .map_or(text("chosen at boot"), |(start, end)| {
                        let note = match (is_stored, end - start > memory.size) {
                            (true, _) => " in the image",
                            (false, true) => " in its colours",
                            (false, false) => "",
                        };
                        [range(start, end), text(note)].concat()
                    });
            let maps = memory.access.iter().map(|map| {
                let how = format!("{} {:#x}", map.perms, map.address);
                [party(&map.who), text(" "), code(how)].concat()
            });
            let access = match memory.kind {
                Kind::Image => text("the kernel, the PDs, their tables and the guests' files"),
                Kind::Reserved => text("kept by the firmware"),
                _ => joined(maps, ", "),
            };
            vec![text(&memory.name), place, code(Size(memory.size)), access]
        };
        let all = self.memory.iter();
        Table {
            header: &["Name", "Physical", "Size", "Mapped by"],
            rows: all
                .filter(|m| (m.kind == Kind::Internal) == internal)
                .map(row)
                .collect(),
        }
    }

    /// The devices that have an owner, or those that have none.
    pub fn device_table(&self, owned: bool) -> Table {
        let row = |device: &Device| {
            let turns = text(if device.attachable {
                " (attachable)"
            } else {
                ""
            });
            let dma = match device.dma {
                Some(dma @ "unprotected") => vec![Piece::Warning(dma.into())],
                dma => text(dma.unwrap_or_default()),
            };
            vec![
                text(&device.name),
                range(device.base, device.base + device.size),
                code(list(device.irqs.iter().map(|&irq| irq.into()))),
                [parties(&device.owners), turns].concat(),
                dma,
            ]
        };
        let all = self.devices.iter();
        Table {
            header: &["Name", "Registers", "Lines", "Owner", "DMA"],
            rows: all
                .filter(|d| d.owners.is_empty() != owned)
                .map(row)
                .collect(),
        }
    }

    pub fn interrupt_table(&self) -> Table {
        let rows = self.interrupts.iter().map(|line| {
            let stops = line.route.iter().chain([&line.owner]);
            vec![
                code(line.irq.map(|irq| irq.to_string()).unwrap_or_default()),
                text(&line.source),
                text(line.delivery.unwrap_or_default()),
                joined(stops.map(|name| party(name)), " → "),
                instructions(line.worst_latency),
            ]
        });
        Table {
            header: &["Line", "Source", "Delivery", "Route", "Worst latency"],
            rows: rows.collect(),
        }
    }

    pub fn stack_table(&self) -> Table {
        let rows = self.stacks.iter().map(|stack| {
            let deepest = match stack.deepest > stack.size {
                true => vec![Piece::Warning(stack.deepest.to_string())],
                false => code(stack.deepest),
            };
            vec![party(&stack.program), deepest, code(stack.size)]
        });
        Table {
            header: &["Program", "Deepest, in bytes", "Size"],
            rows: rows.collect(),
        }
    }

    pub fn unbounded_table(&self) -> Table {
        let row = |why: &String| vec![vec![Piece::Warning(why.clone())]];
        Table {
            header: &["Why"],
            rows: self.unbounded.iter().map(row).collect(),
        }
    }

    pub fn color_table(&self) -> Table {
        let mut next = 0;
        let rows = self.colors.chunk_by(|a, b| a == b).map(|run| {
            let numbers = list(next..next + run.len() as u64);
            next += run.len() as u64;
            let owners = if run[0].is_empty() {
                text("no partition")
            } else {
                parties(&run[0])
            };
            vec![code(numbers), owners]
        });
        Table {
            header: &["Colours", "Used by"],
            rows: rows.collect(),
        }
    }

    /// Septum's own channels, or all the rest.
    pub fn channel_table(&self, internal: bool) -> Table {
        let end = |end: &ChannelEnd| [party(&end.pd), text(" "), code(end.id)].concat();
        let may = |end: &ChannelEnd| match (end.notify, end.call) {
            (true, true) => text("notify, call"),
            (true, false) => text("notify"),
            (false, true) => text("call"),
            (false, false) => text("only listen"),
        };
        let row = |Channel {
                       ends: [a, b],
                       doorbell,
                       ..
                   }: &Channel| {
            vec![
                end(a),
                may(a),
                end(b),
                may(b),
                text(doorbell.as_deref().unwrap_or_default()),
            ]
        };
        let all = self.channels.iter();
        Table {
            header: &["End", "May", "End", "May", "Doorbell of"],
            rows: all.filter(|c| c.internal == internal).map(row).collect(),
        }
    }
}
