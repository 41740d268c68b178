"""Holds `swap` and `tune` against real DeepSpeed. `scripts/real_job.sh` runs it."""
