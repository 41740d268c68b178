//! Tensors in GPU memory, and the two ways to them: through the host's buffer, or with cuFile.

pub(super) mod slice;
pub(super) mod staged;
pub(super) mod tensor;
pub(super) mod uploader;
