"""The register of entities, and the one way in which rows are matched with it. docs/architecture.md draws it."""
