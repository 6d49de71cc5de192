"""A seeded population that reads a local community feed, for trying rankers without live traffic."""
