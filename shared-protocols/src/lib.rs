//! Every message, ring and table that crosses a boundary.
