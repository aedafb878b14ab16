"""Entity ids that last from run to run. docs/nightly.md states the rules, and docs/architecture.md the words."""
