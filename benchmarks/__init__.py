"""`make bench`: measures whole-process time and peak memory of rsr and of peer libraries in one run."""
