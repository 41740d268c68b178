//! arm64 with pages of 64K, and huge pages of 512M.
