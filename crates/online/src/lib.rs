//! Serves fitted files: per-entity state, the versioned store and the HTTP service.
