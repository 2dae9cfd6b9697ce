"""The built-in attackers, with their speaker encoders."""
