//! Links the guest with the runtime's script.

#[path = "../../guests/runtime/link.rs"]
mod link;

fn main() {
    link::guests();
}
