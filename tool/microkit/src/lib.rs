//! Plain Microkit systems: reading, checking, writing, and the SDK.
