//! Stream sockets: virtio 1.2, section 5.10.

use heapless::{Deque, Vec};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::device::{Device, Memory};
use super::queue::{BUFFER, COUNT};
use crate::tree::Tree;

const RECEIVE: usize = 0;
const TRANSMIT: usize = 1;
const EVENTS: usize = 2;

const STREAM: u16 = 1;
const REQUEST: u16 = 1;
const RESPONSE: u16 = 2;
const RESET: u16 = 3;
const SHUTDOWN: u16 = 4;
const DATA: u16 = 5;
const CREDIT_UPDATE: u16 = 6;
const CREDIT_REQUEST: u16 = 7;

// The flags of a shutdown: what its sender does no more.
const RECEIVES_NO_MORE: u32 = 1;
const SENDS_NO_MORE: u32 = 2;

/// The most connections, and the most ports that are listened on.
const MOST: usize = 4;
/// The bytes that a connection can hold for its reader.
const WINDOW: usize = 2048;

static MEMORY: Memory<3> = Memory::new();

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
struct Header {
    /// The source's, and then the destination's.
    contexts: [u64; 2],
    ports: [u32; 2],
    length: u32,
    kind: u16,
    operation: u16,
    flags: u32,
    /// The size of the sender's buffer, and the bytes that it has read from that.
    window: u32,
    consumed: u32,
}

/// A connection. It lasts until it is [closed](Sockets::close).
#[derive(Debug)]
pub struct Socket(usize);

/// The other end has refused, finished or gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Closed;

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Connecting,
    /// It has been made to this guest, and waits for [`Sockets::accept`].
    Offered,
    Open,
    /// This guest has closed it, and has yet to say so.
    Closing,
}

#[derive(Default)]
struct Connection {
    state: State,
    port: u32,
    peer: (u64, u32),
    /// What the peer does no more.
    ended: u32,
    /// The operation that the peer has yet to be sent.
    owed: Option<u16>,
    input: Deque<u8, WINDOW>,
    /// The bytes that have been read here, and that number as the peer has it.
    consumed: u32,
    announced: u32,
    /// The bytes that have been sent, and the number up to which the peer has room.
    sent: u32,
    limit: u32,
}

/// The guest's sockets in its `<vsock>`. `accept`, `connect`, `send`, `receive` and `acknowledge`
/// also deal with what has come.
pub struct Sockets {
    device: Device<3>,
    /// Its context identifier.
    pub context: u64,
    listening: Vec<u32, MOST>,
    connections: [Option<Connection>; MOST],
    next_port: u32,
}

impl Connection {
    /// The header of its next packet, which tells the peer of the room here.
    fn header(&mut self, context: u64, operation: u16) -> Header {
        self.announced = self.consumed;
        Header {
            contexts: [context, self.peer.0],
            ports: [self.port, self.peer.1],
            kind: STREAM,
            operation,
            window: WINDOW as u32,
            consumed: self.consumed,
            ..Header::default()
        }
    }

    fn hear(&mut self, header: Header, data: &[u8]) {
        const ALL: u32 = RECEIVES_NO_MORE | SENDS_NO_MORE;
        self.limit = header.consumed.wrapping_add(header.window);
        match header.operation {
            RESPONSE if self.state == State::Connecting => self.state = State::Open,
            // A peer that oversteps its credit is cut off.
            DATA if data.iter().any(|&byte| self.input.push_back(byte).is_err()) => {
                (self.ended, self.owed) = (ALL, Some(RESET));
            }
            SHUTDOWN => {
                self.ended |= header.flags & ALL;
                self.owed = (self.ended == ALL).then_some(RESET).or(self.owed);
            }
            RESET => (self.ended, self.owed) = (ALL, None),
            CREDIT_REQUEST => self.owed = self.owed.or(Some(CREDIT_UPDATE)),
            _ => {}
        }
    }
}

impl Sockets {
    /// Starts the device. Only the first call can succeed.
    pub fn find(tree: Tree) -> Option<Self> {
        let mut device = Device::open(tree, 19, 0, &MEMORY)?;
        device.queues[RECEIVE].offer_all();
        device.queues[EVENTS].offer_all();
        Some(Self {
            context: device.address(),
            device,
            listening: Vec::new(),
            connections: Default::default(),
            next_port: 1 << 16,
        })
    }

    /// The line on which it interrupts.
    pub fn line(&self) -> u32 {
        self.device.line
    }

    /// Lowers that, and has it raised when a packet next comes or has gone. Try each socket afterwards.
    pub fn acknowledge(&mut self) {
        self.poll();
        self.device.acknowledge();
    }

    /// Takes connections to a port from now on. Says whether there was room for one more.
    pub fn listen(&mut self, port: u32) -> bool {
        self.listening.push(port).is_ok()
    }

    /// A connection that has been made to a port.
    pub fn accept(&mut self, port: u32) -> Option<Socket> {
        self.poll();
        let is_offered = |it: &Connection| it.state == State::Offered && it.port == port;
        let at = (self.connections.iter()).position(|it| it.as_ref().is_some_and(is_offered))?;
        self.connections[at].as_mut()?.state = State::Open;
        Some(Socket(at))
    }

    /// Begins a connection, unless there are too many. Until it is made, nothing can be sent.
    pub fn connect(&mut self, context: u64, port: u32) -> Option<Socket> {
        self.next_port = self.next_port.wrapping_add(1).max(1 << 16);
        let socket = self.add(self.next_port, (context, port), State::Connecting, REQUEST);
        self.poll();
        socket.map(Socket)
    }

    /// Sends as many bytes as there is room for, and gives their number.
    pub fn send(&mut self, socket: &Socket, bytes: &[u8]) -> Result<usize, Closed> {
        self.poll();
        let (context, queue) = (self.context, &mut self.device.queues[TRANSMIT]);
        let connection = self.connections[socket.0].as_mut();
        let connection =
            (connection.filter(|it| it.ended & RECEIVES_NO_MORE == 0)).ok_or(Closed)?;
        let credit = (connection.limit.wrapping_sub(connection.sent) as i32).max(0) as usize;
        let length = bytes.len().min(credit).min(BUFFER - size_of::<Header>());
        if length == 0 || connection.owed.is_some() || !queue.has_room() {
            return Ok(0);
        }
        let mut header = connection.header(context, DATA);
        header.length = length as u32;
        connection.sent = connection.sent.wrapping_add(header.length);
        queue.send(header.as_bytes(), &bytes[..length]);
        Ok(length)
    }

    /// Takes as many bytes as have come and fit, and gives their number. [`Closed`] follows the last.
    pub fn receive(&mut self, socket: &Socket, buffer: &mut [u8]) -> Result<usize, Closed> {
        self.poll();
        let connection = self.connections[socket.0].as_mut().ok_or(Closed)?;
        if connection.input.is_empty() && connection.ended & SENDS_NO_MORE != 0 {
            return Err(Closed);
        }
        let length = buffer.len().min(connection.input.len());
        buffer[..length].fill_with(|| connection.input.pop_front().unwrap_or_default());
        connection.consumed = connection.consumed.wrapping_add(length as u32);
        let unannounced = connection.consumed.wrapping_sub(connection.announced) as usize;
        if unannounced >= WINDOW / 2 && connection.ended & SENDS_NO_MORE == 0 {
            connection.owed = connection.owed.or(Some(CREDIT_UPDATE));
            self.pay();
        }
        Ok(length)
    }

    /// Ends a connection. The other end still gets what has been sent.
    pub fn close(&mut self, socket: Socket) {
        if let Some(connection) = &mut self.connections[socket.0] {
            (connection.state, connection.owed) = (State::Closing, Some(RESET));
        }
        self.pay();
    }

    /// Deals with the packets that have come, up to one queueful. A guest that makes no other call must
    /// make this one now and then, or its connections are reset.
    pub fn poll(&mut self) {
        let buffer = &mut [0; BUFFER];
        // The only event says that the back end has forgotten every connection.
        if self.device.queues[EVENTS].receive(buffer).is_some() {
            let reset = Header {
                operation: RESET,
                ..Header::default()
            };
            (self.connections.iter_mut().flatten()).for_each(|it| it.hear(reset, &[]));
        }
        for _ in 0..COUNT {
            let Some(packet) = self.device.queues[RECEIVE].receive(buffer) else {
                break;
            };
            if let Ok((header, data)) = Header::read_from_prefix(packet) {
                self.hear(header, &data[..data.len().min(header.length as usize)]);
            }
        }
        self.pay();
    }

    fn add(&mut self, port: u32, peer: (u64, u32), state: State, owed: u16) -> Option<usize> {
        let at = self.connections.iter().position(Option::is_none)?;
        self.connections[at] = Some(Connection {
            state,
            port,
            peer,
            owed: Some(owed),
            ..Connection::default()
        });
        Some(at)
    }

    fn hear(&mut self, header: Header, data: &[u8]) {
        let ([context, _], [its_port, port]) = (header.contexts, header.ports);
        let peer = (context, its_port);
        let is_it = |it: &Connection| (it.port, it.peer) == (port, peer);
        let known = (self.connections.iter()).position(|it| it.as_ref().is_some_and(is_it));
        let is_welcome = header.operation == REQUEST && self.listening.contains(&port);
        let new = || is_welcome.then(|| self.add(port, peer, State::Offered, RESPONSE))?;
        match known
            .or_else(new)
            .and_then(|at| self.connections[at].as_mut())
        {
            Some(connection) if connection.state != State::Closing => connection.hear(header, data),
            None if header.operation != RESET => {
                let refusal = Header {
                    contexts: [self.context, context],
                    ports: [port, its_port],
                    kind: STREAM,
                    operation: RESET,
                    ..Header::default()
                };
                self.device.queues[TRANSMIT].send(refusal.as_bytes(), &[]);
            }
            _ => {}
        }
    }

    /// Sends what is owed, as far as there is room.
    fn pay(&mut self) {
        let queue = &mut self.device.queues[TRANSMIT];
        for place in &mut self.connections {
            if let Some(connection) = place
                && let Some(operation) = connection.owed.take_if(|_| queue.has_room())
            {
                queue.send(connection.header(self.context, operation).as_bytes(), &[]);
            }
            place.take_if(|it| it.state == State::Closing && it.owed.is_none());
        }
    }
}
