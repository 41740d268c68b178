//! What becomes of requests in the NVMe driver: polling, splitting and errors.
