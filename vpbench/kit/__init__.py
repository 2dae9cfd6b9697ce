"""For the authors of plugins and protocols: a new package, a test of the contract, a schema."""
