"""What the adversarial anonymizers share."""
