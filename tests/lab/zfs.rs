//! OpenZFS: its cache, its alignment and its queue depth.
