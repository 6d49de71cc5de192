"""`python -m streams` is the `feedloom` command."""

from streams.cli.app import main

main()
