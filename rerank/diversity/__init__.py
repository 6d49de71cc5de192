"""Greedy diverse selection: DPP, MMR and SSD on one loop."""
