"""Side-by-side timings against stated baselines."""
