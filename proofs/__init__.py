"""Proofs about the release binaries. docs/proofs.md says what each shows."""
