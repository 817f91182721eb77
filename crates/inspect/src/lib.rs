//! Looks at tables: profiles, suggested recipes, fills side by side, drift, and the report.
