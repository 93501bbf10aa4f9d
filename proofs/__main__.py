"""The command line of `make prove`."""

from proofs.runner import main

main()
