"""Sweeps: choosing trials, running them on this machine or on Slurm, and keeping track of them."""
