//! What the idle loop offers over shared devices. It polls them, so they never interrupt the servo.

use core::fmt::Write;
use core::net::Ipv4Addr;

use heapless::String;
use septum_guest::timer;
use septum_guest::tree::Tree;
use septum_guest::virtio::{Card, Sockets};
use septum_telemetry::Telemetry;
use smoltcp::iface::{Config, Interface, SocketSet};
use smoltcp::phy::{self, DeviceCapabilities};
use smoltcp::time::Instant;
use smoltcp::wire::{EthernetAddress, IpCidr};

/// The vsock port on which each connection gets one report.
const TELEMETRY_PORT: u32 = 1000;
/// Its address in a /24, unless its command line has `ip=ADDRESS`.
const USUAL_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 20);
/// The most frames that it looks at in each period.
const FRAMES: usize = 16;

pub struct Services {
    sockets: Option<Sockets>,
    network: Option<(Wire, Interface)>,
}

/// The card, as smoltcp wants it.
struct Wire {
    card: Card,
    buffer: [u8; Card::BUFFER],
}

struct Incoming<'a>(&'a [u8]);
struct Outgoing<'a>(&'a mut Card);

impl phy::Device for Wire {
    type RxToken<'a> = Incoming<'a>;
    type TxToken<'a> = Outgoing<'a>;

    fn receive(&mut self, _: Instant) -> Option<(Incoming<'_>, Outgoing<'_>)> {
        let frame = self.card.receive(&mut self.buffer)?;
        Some((Incoming(frame), Outgoing(&mut self.card)))
    }

    fn transmit(&mut self, _: Instant) -> Option<Outgoing<'_>> {
        Some(Outgoing(&mut self.card))
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        capabilities.max_transmission_unit = 1514;
        capabilities
    }
}

impl phy::RxToken for Incoming<'_> {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(self.0)
    }
}

impl phy::TxToken for Outgoing<'_> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, length: usize, write: F) -> R {
        let frame = &mut [0; Card::BUFFER][..length];
        let result = write(frame);
        self.0.send(frame);
        result
    }
}

fn now() -> Instant {
    Instant::from_micros((timer::nanoseconds(timer::now()) / 1000) as i64)
}

fn join(tree: Tree, card: Card) -> (Wire, Interface) {
    let mut words = tree.arguments().split_whitespace();
    let given = words.find_map(|word| word.strip_prefix("ip="));
    let address = given.map_or(Ok(USUAL_ADDRESS), str::parse);
    let address = address.expect("`ip=` needs an address, such as 10.0.2.20");
    let config = Config::new(EthernetAddress(card.address).into());
    let buffer = [0; Card::BUFFER];
    let mut wire = Wire { card, buffer };
    let mut interface = Interface::new(config, &mut wire, now());
    interface.update_ip_addrs(|all| all.extend([IpCidr::new(address.into(), 24)]));
    (wire, interface)
}

impl Services {
    pub fn find(tree: Tree) -> Self {
        let mut sockets = Sockets::find(tree);
        (sockets.iter_mut()).for_each(|sockets| _ = sockets.listen(TELEMETRY_PORT));
        let network = Card::find(tree).map(|card| join(tree, card));
        Self { sockets, network }
    }

    /// Answers pings, and each new connection.
    pub fn serve(&mut self, telemetry: &Telemetry) {
        if let Some((wire, interface)) = &mut self.network {
            let (time, none) = (now(), &mut SocketSet::new(&mut [][..]));
            (0..FRAMES).for_each(|_| _ = interface.poll_ingress_single(time, wire, none));
        }
        if let Some(sockets) = &mut self.sockets
            && let Some(socket) = sockets.accept(TELEMETRY_PORT)
        {
            let mut line = String::<256>::new();
            let _ = writeln!(line, "{telemetry}");
            let _ = sockets.send(&socket, line.as_bytes());
            sockets.close(socket);
        }
    }
}
