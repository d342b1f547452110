"""Bootstrap data for Flatcar and other systems that boot with Ignition, in its version 3."""
