"""Everything that touches the world: Kafka, Redis, files and the command line."""
