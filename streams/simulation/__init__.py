"""The simulated population against real servers, and the demo built on it."""
