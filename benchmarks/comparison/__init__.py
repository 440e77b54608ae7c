"""The parts of compare.py that run in OneHop's own environment. The peers' servers are in peers/."""
