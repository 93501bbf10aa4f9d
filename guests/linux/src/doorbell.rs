//! A doorbell, through version 2 of the GPIO character device (`linux/gpio.h`).

use crate::system::{Errno, File};

const RUNG: u32 = 0;
const RING: u32 = 1;

const GPIO: usize = 0xb4;
const GET_CHIPINFO: usize = 0x01;
const GET_LINE: usize = 0x07;
const LINE_SET_VALUES: usize = 0x0f;

const FLAG_INPUT: u64 = 1 << 2;
const FLAG_OUTPUT: u64 = 1 << 3;
const FLAG_EDGE_RISING: u64 = 1 << 4;
const LINE_EVENT_SIZE: usize = 48;

/// `struct gpiochip_info`.
#[derive(Default)]
#[repr(C)]
struct ChipInfo {
    name: [u8; 32],
    label: [u8; 32],
    lines: u32,
}

/// `struct gpio_v2_line_request`.
#[repr(C)]
struct LineRequest {
    offsets: [u32; 64],
    consumer: [u8; 32],
    flags: u64,
    attributes: [u64; 33],
    num_lines: u32,
    event_buffer_size: u32,
    padding: [u32; 5],
    fd: u32,
}

/// The GPIO chip that is a doorbell.
pub struct Doorbell(File);

/// A doorbell whose rings are being recorded.
pub struct Listener(File);

impl Doorbell {
    /// The chip whose registers are at `address`. Linux labels it `ADDRESS.NODE`, which unlike the
    /// lines' names is never cut short.
    pub fn open(address: usize) -> Option<Self> {
        File::open(format_args!("/dev"), false)
            .ok()?
            .find_entry(|name| {
                name.strip_prefix("gpiochip")?;
                let chip = File::open(format_args!("/dev/{name}"), true).ok()?;
                let mut info = ChipInfo::default();
                // SAFETY: this is the ioctl's structure.
                unsafe { chip.ioctl(2, GPIO, GET_CHIPINFO, &mut info) }.ok()?;
                let (digits, _) = str::from_utf8(&info.label).ok()?.split_once('.')?;
                (usize::from_str_radix(digits, 16) == Ok(address)).then_some(Self(chip))
            })
    }

    fn line(&self, offset: u32, flags: u64) -> Result<File, Errno> {
        let mut request = LineRequest {
            offsets: [offset; 64],
            consumer: [0; 32],
            flags,
            attributes: [0; 33],
            num_lines: 1,
            event_buffer_size: 0,
            padding: [0; 5],
            fd: 0,
        };
        // SAFETY: this is the ioctl's structure.
        unsafe { self.0.ioctl(3, GPIO, GET_LINE, &mut request) }?;
        Ok(File(request.fd as usize))
    }

    /// Rings once. The line starts low: the driver writes a first value twice.
    pub fn ring(&self) -> Result<(), Errno> {
        let line = self.line(RING, FLAG_OUTPUT)?;
        [1u64, 0].into_iter().try_for_each(|level| {
            // SAFETY: `struct gpio_v2_line_values` is the levels, then a mask.
            unsafe { line.ioctl(3, GPIO, LINE_SET_VALUES, &mut [level, 1]) }
        })
    }

    /// Starts to record rings.
    pub fn listen(&self) -> Result<Listener, Errno> {
        self.line(RUNG, FLAG_INPUT | FLAG_EDGE_RISING).map(Listener)
    }
}

impl Listener {
    /// Sleeps until another member has rung.
    pub fn wait(&self) -> Result<(), Errno> {
        self.0.read(&mut [0; LINE_EVENT_SIZE]).map(drop)
    }
}
