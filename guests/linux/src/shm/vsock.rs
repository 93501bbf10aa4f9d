//! `septum-vsock`: joins a stream socket to standard input and output, which busybox's `nc` cannot.

use septum_linux::system::{self, Errno, File, STDERR, STDOUT};

const USAGE: &str = "\
usage: septum-vsock listen PORT       wait for one connection
       septum-vsock connect CID PORT  make one
Either then sends its input, and prints what comes until the other end has finished.";

/// `struct sockaddr_vm`.
fn address(context: u32, port: u32) -> [u32; 4] {
    [system::AF_VSOCK as u32, port, context, 0]
}

fn pour(from: &File, to: &File, buffer: &mut [u8]) -> Result<bool, Errno> {
    let bytes = from.read(buffer)?;
    to.write_all(bytes).map(|()| !bytes.is_empty())
}

fn talk(socket: File) -> Result<(), Errno> {
    let (input, output, buffer) = (File(0), File(STDOUT), &mut [0; 0x1_0000]);
    let mut has_input = true;
    loop {
        let [is_heard, is_typed] = system::poll([Some(&socket), has_input.then_some(&input)])?;
        if is_heard && !pour(&socket, &output, buffer)? {
            // The other end may only have finished sending.
            while has_input
                && !input.is_terminal()
                && socket.is_heard()
                && pour(&input, &socket, buffer)?
            {}
            return Ok(());
        } else if is_typed && !pour(&input, &socket, buffer)? {
            has_input = false;
            socket.finish_sending()?;
        }
    }
}

pub fn main(arguments: crate::Arguments) -> usize {
    let number = |at: usize| arguments[at]?.parse().ok();
    let socket = match (arguments, number(1), number(2)) {
        ([Some("listen"), _, None, ..], Some(port), _) => File::accept(address(u32::MAX, port)),
        ([Some("connect"), _, _, None, _], Some(to), Some(port)) => {
            File::connect(address(to, port))
        }
        _ => {
            system::print_line(STDERR, format_args!("{USAGE}"));
            return 2;
        }
    };
    let Err(Errno(errno)) = socket.and_then(talk) else {
        return 0;
    };
    match errno {
        19 | 97 => system::print_line(
            STDERR,
            format_args!("septum-vsock: this guest is in no <vsock>"),
        ),
        32 | 104 | 107 => {
            system::print_line(STDERR, format_args!("septum-vsock: refused, or reset"))
        }
        110 => system::print_line(STDERR, format_args!("septum-vsock: no answer")),
        _ => system::print_line(STDERR, format_args!("septum-vsock: error {errno}")),
    }
    1
}
