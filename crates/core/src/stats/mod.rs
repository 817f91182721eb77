//! Statistics whose results never depend on how the rows were split.
