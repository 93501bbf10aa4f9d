"""A symbolic executor for the P-code that pypcode lifts. It knows nothing of Septum."""
