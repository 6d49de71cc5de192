"""The tuner as a service, and what operators can ask of it."""
