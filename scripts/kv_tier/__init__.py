"""Holds `aiobench kv` against vLLM's file system KV tier, with no GPU."""
